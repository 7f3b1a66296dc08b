"""Copies of a scan's own noise, for a wild bootstrap.

What a smooth kinetic curve cannot explain is noise. Turning its sign at random, frame by frame
and block by block, gives new noise of the same size and nearly the same spatial correlation.
"""

from dataclasses import replace

import numpy as np

from cifa.core.scan import Scan
from cifa.factors.phases import BolusPhases
from cifa.spatial.grid import binned, group_means

DRAWS = 20
_T95 = 2.09  # Student's, for so many draws
_BLOCK_MM = 32.0
_SMOOTH_RATES = np.array([0.01, 0.04, 0.15, 0.6])


def noise_extractor(typical: np.ndarray, phases: BolusPhases) -> np.ndarray:
    """The (frames, frames) matrix that turns curves like `typical` into their noise.

    The first pass is too sharp to judge, and gets none.
    """
    frames, settled = phases.frames, np.flatnonzero(phases.settled)
    extractor = np.zeros((len(frames), len(frames)), dtype=np.float32)
    if len(settled) < 4:
        return extractor
    root = np.sqrt(frames.weights(typical))[settled]
    smooth = np.vstack([typical, frames.convolve(typical, _SMOOTH_RATES)])[: len(settled) // 2]
    basis = np.linalg.qr((smooth[:, settled] * root).T)[0]
    rough = np.eye(len(settled)) - basis @ basis.T
    # The smooth curve takes up some of each frame's noise, which this puts back.
    restored = rough / np.sqrt(np.diag(rough).clip(0.05))
    extractor[np.ix_(settled, settled)] = root[:, None] * restored / root
    return extractor


def block_numbers(scan: Scan) -> np.ndarray:
    """For each row of `scan`, the number of the block whose noise shares one sign."""
    return binned(replace(scan, curves=scan.curves[:, :1]), _BLOCK_MM).rows


def random_signs(blocks: int, frames: int, seed: int = 0) -> np.ndarray:
    """(DRAWS, `blocks`, `frames`), each 1 or -1. The same `seed` gives the same signs."""
    return np.random.default_rng(seed).choice(np.array([-1, 1], "f4"), (DRAWS, blocks, frames))


def redrawn_sum(parts: np.ndarray, phases: BolusPhases) -> np.ndarray:
    """(1 + DRAWS, frames): the sum of the (blocks, frames) `parts`, then that with new noise."""
    total = parts.sum(axis=0)
    draws = random_signs(len(parts), len(total), seed=1) * (parts @ noise_extractor(total, phases))
    return total + np.vstack([0 * total, draws.sum(axis=1)])


def region_curves(scan: Scan, region: np.ndarray) -> np.ndarray:
    """(1 + DRAWS, frames): the mean curve of `region`, a bool per row, then with new noise."""
    blocks = block_numbers(scan)
    count = int(blocks.max()) + 1
    means = group_means(scan.curves[region], blocks[region], count)
    parts = means * (np.bincount(blocks[region], minlength=count) / region.sum())[:, None]
    return redrawn_sum(parts, BolusPhases.of(parts.sum(axis=0), scan.frames))


def interval(estimate: float, changes: np.ndarray) -> tuple[float, float]:
    """95% limits of `estimate`, from the (DRAWS,) `changes` that redrawn noise makes to it."""
    reach = _T95 * float(np.sqrt(np.mean(changes**2)))
    return estimate - reach, estimate + reach
