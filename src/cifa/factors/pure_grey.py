"""The DVR of pure grey matter, from the PET alone: Logan's slope of the unmixed curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cifa.core.errors import NotApplicable, UsageError
from cifa.core.scan import Scan
from cifa.core.tracers import preset
from cifa.factors.noise import interval
from cifa.factors.ridges import tissue_curves
from cifa.factors.unmixing import Unmixed, suits, unmix
from cifa.kinetics.checks import require_early_start
from cifa.kinetics.fit import Fit
from cifa.kinetics.logan import logan
from cifa.kinetics.models import MODELS
from cifa.spatial.grid import binned
from cifa.spatial.image import positions
from cifa.spatial.labels import members
from cifa.spatial.mni import register_to_mni
from cifa.spatial.template import load_template
from cifa.spatial.warp import Warp

LOBES = ("frontal", "parietal", "temporal", "occipital", "cingulate")
_GRID_MM = 2.5  # finer voxels add noise and no detail
# Noise also moves the ridges, which are not redrawn. Measured on six people's simulated scans.
_WITH_RIDGES = 1.15


@dataclass(frozen=True)
class GreyFit:
    """One region's pure grey matter."""

    dvr: float
    low: float  # the 95% interval for noise
    high: float
    grey_share: float  # of the voxels on the region's ridges
    flow: float  # relative to the cerebellum's
    misfit: float  # the root mean square residual, as a share of the activity
    doubt: str  # empty if the fit is plausible


def dvr_grey(
    scan: Scan,
    target: Sequence[str] = ("cortex",),
    start_min: float | None = None,
    end_min: float | None = None,
    k2prime: float | None = None,
    warp: Warp | None = None,
) -> dict[str, GreyFit]:
    """The pure grey matter of `target` and of each lobe in view, in a dynamic amyloid `scan`.

    `target` lists cortical labels or composites of the template. Logan's `start_min`, `end_min`
    and `k2prime` (per minute) follow the tracer if None. `warp` saves registering the scan again.
    `scan.curves` is (voxels, frames), and each result is a few unitless numbers.
    """
    tracer, regions = preset(scan.tracer), {"target": cortical_labels(target)}
    if not (suits(tracer) and tracer.theta):
        raise NotApplicable(
            f"The DVR of pure grey matter is for amyloid tracers with a preset, not {tracer.name}."
        )
    if not regions["target"]:
        raise UsageError(f"`target` is {target!r}. List parts of the cortex, such as ['frontal'].")
    require_early_start("The DVR of pure grey matter", scan.frames)
    regions |= {lobe: cortical_labels([lobe]) for lobe in LOBES}
    coarse = binned(scan, _GRID_MM).scan
    mni = (warp or register_to_mni(scan)).to_mni(positions(coarse.support, coarse.affine))
    tissues = tissue_curves(coarse, mni, regions)
    if "target" not in tissues.cortex:
        raise NotApplicable("The DVR of pure grey matter needs 3 mL or more of the target in view.")
    given = {"start_min": start_min, "end_min": end_min, "k2prime": k2prime}
    window = MODELS["logan"].resolved(tracer, **{k: v for k, v in given.items() if v is not None})
    model = partial(logan, frames=scan.frames, **window)
    others = tissues.cerebellum, tissues.white
    return {
        name: _grey_fit(unmix(ridge, *others, white_side, scan.frames, tracer.theta), model)
        for name, (ridge, white_side) in tissues.cortex.items()
    }


def cortical_labels(regions: Sequence[str]) -> list[str]:
    """The template's labels of those `regions`, or none unless all are parts of its cortex."""
    names = load_template().names
    parts, cortex = [members(one, names) for one in regions], members("cerebral_cortex", names)
    labels = [label for part in parts for label in part]
    return labels if all(parts) and set(labels) <= set(cortex) else []


def _grey_fit(found: Unmixed, model: Callable[[np.ndarray, np.ndarray], Fit]) -> GreyFit:
    dvr, *redrawn = (float(model(*pair).dvr) for pair in zip(found.grey, found.reference))
    return GreyFit(
        dvr,
        *interval(dvr, _WITH_RIDGES * (np.array(redrawn) - dvr)),
        grey_share=found.share,
        flow=found.flow,
        misfit=found.misfit,
        doubt=found.fault and f"`dvr_grey` {found.fault}",
    )
