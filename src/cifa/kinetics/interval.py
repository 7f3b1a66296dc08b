"""A 95% interval on a region's Logan DVR, from the noise that the image itself shows.

The scatter about Logan's line will not do: it has few points, it includes the line's own
curvature, and it misses the noise that the integrals share. Instead, the parts of a region differ
smoothly in time through their kinetics, and roughly through noise. The rough share gives the noise
of the region's curve, also where neighbouring voxels are correlated.
"""

from collections.abc import Callable

import numpy as np

from cifa.core.frames import Frames
from cifa.core.scan import Scan
from cifa.kinetics.fit import Fit
from cifa.spatial.grid import group_means

_SMOOTH_RATES = np.array([0.01, 0.04, 0.15])
_SETTLED_MIN = 8.0
_LEAST_FRAMES = 8
_Z95 = 1.96
# The error that a region's placement gives its mean, as a multiple of that mean's noise in the
# frames that placed it. Measured on six people's simulated scans. The cortex has the longer edge.
_TARGET_MOVES, _REFERENCE_MOVES = 3.3, 1.8


def dvr_interval(
    scan: Scan,
    target: np.ndarray,
    reference: np.ndarray,
    model: Callable[[np.ndarray, np.ndarray], Fit],
    placed_by_pet: bool = False,
) -> tuple[float, float]:
    """The limits for `model(target curve, reference curve).dvr`; the regions are bool per row.

    They cover the result of the same scan without noise, not the model's own error.
    `placed_by_pet` says that the regions came from this scan's registration to the template.
    """
    curve, curve_variance, curve_freedom = _curve_and_noise(scan, target)
    base, base_variance, base_freedom = _curve_and_noise(scan, reference)
    freedom = min(curve_freedom, base_freedom)
    if freedom < 3:
        return np.nan, np.nan
    dvr = float(model(curve, base).dvr)
    # Each frame moves by a small part of its noise, which gives the first-order effect.
    step = 1e-3
    moved_target = model(curve + step * np.diag(np.sqrt(curve_variance)), base).dvr
    moved_base = [model(curve, base + row).dvr for row in step * np.diag(np.sqrt(base_variance))]
    error = np.linalg.norm(np.r_[moved_target, moved_base] - dvr) / step
    if placed_by_pet:
        moved = _REFERENCE_MOVES * _early_noise(base, base_variance, scan.frames)
        moved = np.hypot(moved, _TARGET_MOVES * _early_noise(curve, curve_variance, scan.frames))
        error = np.hypot(error, dvr * moved)
    student = _Z95 + (_Z95**3 + _Z95) / (4 * freedom - 4)
    return dvr - student * error, dvr + student * error


def placement_error(scan: Scan, target: np.ndarray) -> float:
    """The SD, as a share of its DVR, from where noise put the template's `target`."""
    return _TARGET_MOVES * _early_noise(*_curve_and_noise(scan, target)[:2], scan.frames)


def _early_noise(curve: np.ndarray, variance: np.ndarray, frames: Frames) -> float:
    """The relative SD of the first minutes' mean, which decide the registration and the edges.

    A DVR's own noise comes from the late frames, so with fluorine-18 it is the smaller error.
    """
    seconds = frames.duration * (frames.start < frames.start[0] + 60 * _SETTLED_MIN)
    return float(np.sqrt(variance @ seconds**2) / abs(curve @ seconds))


def _curve_and_noise(scan: Scan, region: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """A region's mean curve, each frame's variance, and the degrees of freedom behind that."""
    frames, rows = scan.frames, np.flatnonzero(region)
    parts = _halved(np.flatnonzero(scan.support)[rows], scan, 6)
    shares = np.bincount(parts, minlength=64) / len(parts)
    sums = group_means(scan.curves[rows], parts, 64) * shares[:, None]
    mean = sums.sum(axis=0)
    deviation = frames.weights(mean, scan.half_life_s) ** -0.5
    first = min(int((frames.mid_min < _SETTLED_MIN).sum()), max(len(frames) - _LEAST_FRAMES, 0))
    smooth = np.vstack([mean, frames.convolve(mean, _SMOOTH_RATES)]) / deviation
    basis, _ = np.linalg.qr(smooth[:, first:].T, mode="complete")
    rough = ((sums - np.outer(shares, mean)) / deviation)[:, first:] @ basis[:, len(smooth) :]

    def variance_among(count: int) -> tuple[float, int]:
        sizes = shares.reshape(count, -1).sum(axis=1)
        squares = (rough.reshape(count, 64 // count, -1).sum(axis=1) ** 2).sum(axis=1)
        freedom = (np.count_nonzero(sizes) - 1) * rough.shape[1]
        return float(squares[sizes > 0] @ (1 / sizes[sizes > 0])) / max(freedom, 1), freedom

    (large, freedom), (small, _) = variance_among(8), variance_among(64)
    # Parts miss the noise that they share across their borders, and 64 have three times as many
    # borders as 8. Drawing that line out to no border costs over half of the freedom.
    return mean, max(1.5 * large - small / 2, large / 2) * deviation**2, freedom / 1.5**2


def _halved(cells: np.ndarray, scan: Scan, times: int) -> np.ndarray:
    """Each cell's part, after every part has been cut across its longest axis that many times."""
    world = scan.affine[:3, :3] @ np.array(np.unravel_index(cells, scan.shape))
    parts, each = np.zeros(len(cells), dtype=int), np.arange(len(cells))
    for _ in range(times):
        counts = np.bincount(parts).clip(1)
        offsets = [axis - (np.bincount(parts, axis) / counts)[parts] for axis in world]
        longest = np.argmax([np.bincount(parts, axis**2) for axis in offsets], axis=0)
        parts = 2 * parts + (np.array(offsets)[longest[parts], each] > 0)
    return parts
