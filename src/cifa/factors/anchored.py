"""The default method: every factor is measured in the image, so that the fit cannot drift."""

from dataclasses import replace

import numpy as np

from cifa.core.tracers import preset
from cifa.factors.alternation import alternate, factor_scales
from cifa.factors.anchor import TissueCurve, TissueFinder
from cifa.factors.clustering import Voxels, prefiltered
from cifa.factors.fractions import BASELINE
from cifa.factors.head import Head
from cifa.factors.options import FactorOptions
from cifa.factors.quality import anchor_doubts, convergence_doubts
from cifa.factors.results import FirstPass
from cifa.factors.roles import is_blood, is_tied, order_by_role
from cifa.factors.solver import sweep
from cifa.factors.theta import estimate_theta, tissue_pair
from cifa.factors.unmixing import suits, unmix
from cifa.factors.vessels import Vessels, inferred_input

_NO_VESSEL = (
    "No vessel shows the bolus, so the blood factors follow the rise of the tissue curve and are "
    "no input function."
)
_ONE_VESSEL = (
    "Only one kind of vessel could be found, so the vein factor is the artery factor with a delay."
)
_PLAIN = "F_S/F_Q is taken against the anchor alone, so it feels cortical flow and white matter"
_USUAL_LAG_MIN = 0.1
_LEAST_WHITE_ML = 8.0
_WHITE_SIDE = 0.55  # of these ridges, measured on six people's blurred segmentations


def first_pass(head: Head, plan: FirstPass, options: FactorOptions) -> FirstPass:
    """The nonspecific and the specific factor, from the brain, filled into `plan`."""
    finder = TissueFinder(head)
    plan = replace(plan, clusters=finder.clusters)
    if plan.no_binding_reason:
        return plan
    anchor, grey, white = finder.tissues()
    grey_weights = head.fine(head.wide_brain, grey.weights) * head.brain
    fit = replace(
        plan,
        theta=(theta := plan.theta or estimate_theta(head)),
        anchor=head.fine(head.wide_brain, anchor.weights),
        grey=grey_weights >= np.average(grey_weights, weights=grey_weights) / 2,
        anchor_curves=anchor.curves,
        grey_curves=grey.curves,
        doubts=plan.doubts + anchor_doubts(head, anchor, grey),
    )
    if suits(preset(head.scan.tracer)):
        fit = _with_unmixed_pairs(head, fit, theta, anchor, grey, white)
    if (pairs := fit.tissue_pairs) is None:
        pairs = np.array([tissue_pair(q, head.scan.frames, theta) for q in anchor.curves.clip(0)])
    factors = plan.factors.copy()
    factors[is_tied(plan.roles)] = pairs[0]
    return replace(fit, factors=factors, tissue_pairs=pairs)


def _with_unmixed_pairs(
    head: Head,
    fit: FirstPass,
    theta: float,
    anchor: TissueCurve,
    grey: TissueCurve,
    white: TissueCurve,
) -> FirstPass:
    """The specific factor is the cortex's bound tracer, and all else in it is nonspecific."""
    if white.weights.sum() * head.grid.scan.voxel_mm.prod() < 1000 * _LEAST_WHITE_ML:
        return replace(fit, notes=(*fit.notes, f"{_PLAIN}: too little white matter is in view."))
    found = unmix(grey.curves, anchor.curves, white.curves, _WHITE_SIDE, head.scan.frames, theta)
    if found.fault:
        return replace(fit, doubts=(*fit.doubts, f"{_PLAIN}. Unmixing {found.fault}"))
    nonspecific = grey.curves - np.outer(BASELINE + found.binding, found.bound)
    pairs = np.stack(np.broadcast_arrays(nonspecific, found.bound), axis=1)
    return replace(fit, tissue_pairs=pairs.clip(0), is_unmixed=True)


def second_pass(
    head: Head, first: FirstPass, vessels: Vessels | None, options: FactorOptions
) -> FirstPass:
    """The blood factors and any further tissues, from the head, and then every factor's scale."""
    patch = head.coarse_head
    voxels = prefiltered(patch.whole.curves, patch.rows, options)
    factors, blood, tied = first.factors.copy(), is_blood(first.roles), is_tied(first.roles)
    curves, notes = _blood_curves(head, vessels, int(blood.sum()))
    factors[blood] = curves
    groups = np.where(tied, -1, np.arange(len(factors)))
    doubts = first.doubts
    if (free := ~blood & ~tied).any():
        others = _beyond_brain(head, voxels) if tied.any() else voxels
        start = _with_further_tissues(others, factors, free, first)
        start *= factor_scales(others, start, first.weights, groups)[:, None]
        fit = alternate(others, start, free, options.tolerance)
        roles = np.array(first.roles)[free].tolist()
        factors[free] = fit.factors[free][order_by_role(fit.factors[free], roles, head.phases)]
        doubts += convergence_doubts(fit)
    scales = factor_scales(voxels, factors, first.weights, groups)
    if tied.any() and free.any():
        # In the brain no further tissue takes a share off the others.
        scales[~free] = factor_scales(voxels, factors[~free], first.weights, groups[~free])
    if vessels is not None and blood.any():
        # These are concentrations already, so their coefficients are blood volumes.
        scales[blood] = max(scales[blood].max(), 1)
    factors *= scales[:, None]
    return replace(first, factors=factors, doubts=doubts, notes=first.notes + notes)


def _blood_curves(
    head: Head, vessels: Vessels | None, count: int
) -> tuple[np.ndarray, tuple[str, ...]]:
    if vessels is None:
        curves, notes = inferred_input(head.mean_curve, head.phases)[None], [_NO_VESSEL]
    else:
        curves, notes = vessels.curves, [_ONE_VESSEL] * (len(vessels.curves) < count)
    if len(curves) < count:
        delayed = head.scan.frames.convolve(curves, 1 / _USUAL_LAG_MIN) / _USUAL_LAG_MIN
        curves = np.vstack([curves, delayed])
    return curves[:count], tuple(notes)


def _beyond_brain(head: Head, voxels: Voxels) -> Voxels:
    """All the voxels where the image holds nothing but the brain."""
    rows = voxels.rows[~head.coarse_brain.rows[voxels.rows]]
    return Voxels(voxels.curves, rows) if len(rows) else voxels


def _with_further_tissues(
    voxels: Voxels, factors: np.ndarray, free: np.ndarray, first: FirstPass
) -> np.ndarray:
    """Start each from the voxels that the factors so far explain least."""
    factors, curves = factors.copy(), voxels.curves[voxels.rows]
    size = max(first.cluster_size, len(curves) // 50)
    for j in np.flatnonzero(free):
        ample = 100 * factors
        left = curves - np.einsum(
            "nj,jk->nk", sweep(curves, ample, first.weights).coefficients, ample
        )
        worst = np.argsort(-np.einsum("nk,nk,k->n", left, left, first.weights))[:size]
        factors[j] = curves[worst].mean(axis=0, dtype=float).clip(0)
    return factors
