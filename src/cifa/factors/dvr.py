"""A region's reference-free DVR, with its interval."""

from collections.abc import Callable

import numpy as np

from cifa.core.frames import Frames
from cifa.core.scan import Scan
from cifa.factors.noise import interval, region_curves
from cifa.kinetics.fit import Fit
from cifa.kinetics.interval import placement_error

_SHORTEST_PLOT_S = 1200.0
_EARLIEST_MIN = 15.0


def logan_start_min(frames: Frames, usual_min: float) -> float:
    """t* in minutes: `usual_min`, or less if the scan ends too soon for three frames and 20 min."""
    latest = min(frames.start[-3], frames.end[-1] - _SHORTEST_PLOT_S) / 60
    return float(min(usual_min, max(latest, _EARLIEST_MIN)))


def dvr_with_interval(
    scan: Scan,
    region: np.ndarray,
    anchor_curves: np.ndarray,
    model: Callable[[np.ndarray, np.ndarray], Fit],
    placed_by_pet: bool = False,
) -> tuple[float, float, float]:
    """`model(region's curve, anchor's curve).dvr` and its 95% limits.

    `region` is a bool per row of `scan`, and `anchor_curves` is (1 + draws, frames).
    `placed_by_pet` says that the region came from this scan's registration to the template.
    """
    pairs = zip(region_curves(scan, region), anchor_curves)
    dvr, *redrawn = (float(model(*pair).dvr) for pair in pairs)
    moved = dvr * placement_error(scan, region) if placed_by_pet else 0
    return dvr, *interval(dvr, np.hypot(np.array(redrawn) - dvr, moved))
