"""The purest curves that a PET image shows of cortex, cerebellum and white matter.

The template says which structure a voxel belongs to, but not where this person's gyri run. The
early frames show that: grey matter stands out in them as ridges of high flow, with or without
amyloid.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from cifa.core.errors import NotApplicable
from cifa.core.frames import Frames
from cifa.core.scan import Scan
from cifa.factors.noise import block_numbers, redrawn_sum
from cifa.factors.phases import FIRST_PASS_S, BolusPhases
from cifa.factors.weighting import frame_sum
from cifa.spatial.grid import group_means, smooth
from cifa.spatial.image import Image
from cifa.spatial.template import load_template

FLOW_UNTIL_S = 360.0  # after the tracer's arrival
_SURROUND_MM = 12.0  # a ridge is what stands above a blur this wide
_DEEP_WHITE = 0.9  # the template's share of white matter in that surround
_CLEAR = 0.05  # cerebellum with more cortex in its surround may catch its amyloid
_UNDILUTED = 0.85  # of the upper quartile. Dimmer white matter lies beside a wide ventricle.
# Measured on six people's blurred segmentations. A ridge feels only part of its wider surround.
_WHITE_SIDE, _TEMPLATE_TRUST = 0.5, 0.75
_LEAST_ML = 3.0


class Ridge(NamedTuple):
    curves: np.ndarray
    white_side: float  # white matter's share of all that is not grey in these voxels


class Tissues(NamedTuple):
    """Curves are (1 + draws, frames): a mean curve, and then that curve under redrawn noise."""

    cortex: dict[str, Ridge]  # without the regions that are out of view
    cerebellum: np.ndarray
    white: np.ndarray


def flow_frames(frames: Frames, arrival_s: float = 0.0) -> np.ndarray:
    """The indices of the `frames` that show flow, if the tracer arrives at `arrival_s`."""
    since = frames.mid - arrival_s
    found = np.flatnonzero((since > FIRST_PASS_S) & (since < FLOW_UNTIL_S))
    if len(found) < 2:
        raise NotApplicable(
            f"The DVR of pure grey matter tells flow from binding by the first "
            f"{FLOW_UNTIL_S / 60:g} min, and needs 2 or more frames there after the bolus."
        )
    return found


def tissue_curves(scan: Scan, mni: np.ndarray, regions: Mapping[str, list[str]]) -> Tissues:
    """`mni` is the (3, rows) places in MNI space, and `regions` lists labels of the template."""
    template, least = load_template(), _LEAST_ML * 1000 / scan.voxel_mm.prod()

    def placed(mask: np.ndarray) -> np.ndarray:
        return Image(mask, template.affine).nearest(mni)

    cerebellum = placed(template.mask("cerebellar_grey") & (_surround().cortex < _CLEAR))
    white = _undiluted(scan, placed(_surround().white > _DEEP_WHITE))
    for name, rows in {"cerebellum": cerebellum, "deep white matter": white}.items():
        if rows.sum() < least:
            raise NotApplicable(f"The DVR of pure grey matter needs the {name} in view.")
    phases = BolusPhases.of(scan.curves[cerebellum].mean(axis=0, dtype=float), scan.frames)
    early = flow_frames(scan.frames, phases.arrival_s)
    halves = early[::2], early[1::2]
    heights, blocks = _ridge_heights(scan, halves), block_numbers(scan)
    # A frame that helped to choose the voxels would be high by its own noise. So each half of the
    # early frames takes the other's weights, and the remaining frames take both.
    turns = np.full((2, len(scan.frames)), 0.5)
    turns[:, halves[0]], turns[:, halves[1]] = [[0], [1]], [[1], [0]]

    def mean_curve(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        shares = weights[rows] / weights[rows].sum(axis=0, dtype=float)
        terms = scan.curves[rows] * np.einsum("nh,hk->nk", shares, turns)
        counts = np.bincount(blocks[rows], minlength=blocks.max() + 1)
        return redrawn_sum(group_means(terms, blocks[rows], len(counts)) * counts[:, None], phases)

    weights = heights.clip(0) ** 2
    cortex = {
        name: Ridge(mean_curve(rows, weights), _white_side(labels))
        for name, labels in regions.items()
        if (rows := placed(template.mask(*labels))).sum() >= least
    }
    return Tissues(
        cortex, mean_curve(cerebellum, weights), mean_curve(white, np.ones_like(weights))
    )


def _ridge_heights(scan: Scan, halves: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """(rows, 2): how far each voxel stands above its surround, in each half of the frames."""
    seconds = scan.frames.duration
    images = np.column_stack([frame_sum(scan.curves[:, half], seconds[half]) for half in halves])
    return (images - smooth(replace(scan, curves=images), _SURROUND_MM)).astype(float)


def _undiluted(scan: Scan, rows: np.ndarray) -> np.ndarray:
    if rows.any():
        total = replace(scan, curves=frame_sum(scan.curves, scan.frames.duration)[:, None])
        level = smooth(total, _SURROUND_MM / 2)[rows, 0]  # so that noise does not choose
        rows[rows] = level >= _UNDILUTED * np.quantile(level, 0.75)
    return rows


def _white_side(labels: list[str]) -> float:
    """A half, but more where the template has more white matter around, as by the callosum."""
    template, (grey, white, _) = load_template(), _surround()

    def around(mask: np.ndarray) -> float:
        return float(white[mask].sum() / (1 - grey[mask]).sum())

    excess = around(template.mask(*labels)) - around(template.mask("cortex"))
    return _WHITE_SIDE + _TEMPLATE_TRUST * excess


class _Surround(NamedTuple):
    """Blurred shares on the template's grid."""

    grey: np.ndarray
    white: np.ndarray
    cortex: np.ndarray


@cache
def _surround() -> _Surround:
    template = load_template()
    shares = template.grey, template.white, template.mask("cerebral_cortex")
    return _Surround(*(Image(one, template.affine).blurred(_SURROUND_MM).data for one in shares))
