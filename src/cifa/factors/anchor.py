"""The anchor: the purest body of well-perfused tissue that lets the tracer go quickly.

R-clustering finds the brain's quickest and slowest curves, and each voxel is fitted as a mix of the
two. The sum of the parts is its delivery, and the slow part's share its retention. Fluid does not
change retention, and the scale suits any tracer and scan length.

The cortex and the white matter, which F_S/F_Q needs, are found on the way.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cifa.core.threads import in_threads
from cifa.factors.clustering import Voxels, unit
from cifa.factors.head import Head
from cifa.factors.noise import block_numbers, noise_extractor, random_signs
from cifa.factors.subset import SMOOTHING, tissue_clusters, tissue_voxels
from cifa.factors.weighting import above, frame_sum, weighted_mean

# docs/validation.md varies each of these. The widths of filters are shares of the brain's radius:
# 5 and 35 mm in an adult.
_DETAIL, _BULK = 0.08, 0.6
_CLUSTER = 0.02  # of the brain. A few dozen smoothed voxels are one spot, and share its noise.
_BRIGHTEST = 1.5  # with more delivery than that, a voxel is a tumour or a sinus
_SOLID = 4  # the power of delivery by which a voxel counts
_PLACE = 0.12  # the share of the brain in which the anchor lies: about the cerebellum's
_ANCHOR_RIM = 0.63  # the anchor's least delivery, over that of its core
_BESIDE = 0.02  # with more of the anchor around it, a ridge may be the same tissue
_OUTLINE = 0.35  # the least share of brain around cortex, which lies up to 2 mm outside the mask
# The brain's core has this share of brain around it, and that share of the core is white.
_CORE, _WHITEST = 0.85, 0.15
_CLUSTER_STEPS = 20


class TissueCurve(NamedTuple):
    weights: np.ndarray  # from 0 to 1, per row of `head.wide_brain`
    # (1 + draws, frames): free of the bias of choosing on noisy data, then under redrawn noise
    curves: np.ndarray


@dataclass(frozen=True, eq=False)
class TissueFinder:
    """Each method's `curves` is (rows of `head.wide_brain`, frames), and results are per row."""

    head: Head

    @cached_property
    def clusters(self) -> np.ndarray:
        """(2, frames), by shape alone, so that bright amyloid does not displace white matter."""
        voxels = tissue_voxels(self.head)
        shapes = Voxels(unit(voxels.curves).astype(np.float32), voxels.rows)
        return tissue_clusters(self.head, shapes, 2, int(_CLUSTER * len(voxels.rows)))

    def tissues(self) -> list[TissueCurve]:
        """The anchor, the cortex and the white matter."""
        brain = self.head.wide_brain
        chosen = self.choose(brain.curves)
        found = np.array([weighted_mean(brain.curves, weights) for weights in chosen])
        noise = brain.curves @ noise_extractor(self.head.mean_curve, self.head.phases)
        blocks = block_numbers(brain.scan)

        def change(signs: np.ndarray) -> np.ndarray:
            curves = signs.take(blocks, axis=0) * noise + brain.curves
            return np.array([weighted_mean(curves, one) for one in self.choose(curves)]) - found

        signs = random_signs(blocks.max() + 1, noise.shape[1])
        changes = np.array(in_threads(change, signs))
        left_over = signs.mean(axis=0).take(blocks, axis=0) * noise
        shift = changes.mean(axis=0) - [weighted_mean(left_over, weights) for weights in chosen]
        # The bias is known only roughly, so two thirds of the shift count as an error too.
        doubt = np.multiply.outer((-1.0) ** np.arange(len(changes)), shift / 1.5)
        curves = found - shift + np.vstack([0 * found[None], changes - shift + doubt])
        return list(map(TissueCurve, chosen, curves.swapaxes(0, 1)))

    def choose(self, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weights from 0 to 1 for the anchor, the cortex and the white matter."""
        patch, (_, shell), bulk = self.head.wide_brain, self._core_and_shell, self._mm(_BULK)
        delivery, retention = self.delivery_and_retention(curves)
        is_brain = above(-delivery, -_BRIGHTEST)
        # Cortex without amyloid is quick too, but has slow white matter in every gyrus. The high
        # power leaves out what fluid dilutes, which would make the brain's rim look quick.
        solid = is_brain * delivery**_SOLID + 1e-12
        around = patch.blur(retention * solid, bulk) / patch.blur(solid, bulk)
        place = above(-around, -np.quantile(around, _PLACE), 0.005)
        anchor = place * is_brain * _lower_cluster(retention, place * solid)
        anchor *= above(delivery / np.average(delivery, 0, anchor * solid), _ANCHOR_RIM)
        # Cortex stands above its surround. The ridges in the core are the nuclei, and those
        # beside the anchor may be its own tissue.
        surround = patch.blur(delivery, self._mm(SMOOTHING))
        beside = patch.blur(place, bulk)
        away = 1.001 - above(beside / beside.max(), _BESIDE, 0.005)
        cortex = away * shell * (delivery - surround).clip(1e-4) ** 2
        return anchor, cortex / cortex.max(), self._white(curves)

    def delivery_and_retention(self, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By each smoothed curve's fit to the clusters. Grey matter's delivery is about 1."""
        patch, phases = self.head.wide_brain, self.head.phases
        ends = self.clusters / (self.clusters @ phases.delivery)[:, None]
        weighted = ends * phases.frames.weights(self.head.mean_curve) * phases.settled
        quick, slow = np.linalg.pinv(weighted @ ends.T, rcond=1e-9) @ weighted
        total, held = (
            patch.smooth(frame_sum(curves, one), self._mm(_DETAIL)) for one in (quick + slow, slow)
        )
        delivery = total.clip(1e-6 * np.abs(total).max())
        return delivery / np.quantile(delivery, 0.95), (held / delivery).clip(0, 1)

    def _white(self, curves: np.ndarray) -> np.ndarray:
        """Slow by its low flow, which amyloid is not, and not dimmed by a ventricle."""
        patch, phases, (core, _) = self.head.wide_brain, self.head.phases, self._core_and_shell
        early, later = (
            patch.blur(frame_sum(curves, phase), self._mm(SMOOTHING))[core]
            for phase in (phases.delivery, phases.washout)
        )
        slowness = later / early.clip(1e-6 * early.max())
        slow = above(slowness / np.quantile(slowness, 1 - _WHITEST), 1, 0.005)
        weights = np.zeros(len(core), np.float32)
        weights[core] = slow * above(later / np.average(later, 0, slow), 1, 0.02)
        return weights

    @cached_property
    def _core_and_shell(self) -> tuple[np.ndarray, np.ndarray]:
        """Which rows lie deep in the brain, and from 0 to 1 which lie in the rest of it."""
        patch = self.head.wide_brain
        brain = self.head.coarse_brain.rows[patch.rows]
        depth, enclosed = (patch.blur(brain, self._mm(width)) for width in (_BULK, SMOOTHING))
        depth /= depth.max()
        # Well-perfused marrow is a ridge too, but lies beyond the outline.
        return depth > _CORE, above(-depth, -_CORE) * above(enclosed / enclosed.max(), _OUTLINE)

    def _mm(self, share: float) -> float:
        return share * self.head.coarse_brain.radius_mm


def _lower_cluster(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From 0 to 1, how far each value belongs to the lower of two means."""
    used = weights > 1e-3 * weights.max()
    some, weights = values[used], weights[used]
    border = float(np.average(some, 0, weights))
    for _ in range(_CLUSTER_STEPS):
        upper = above(some, border)
        border = sum(float(np.average(some, 0, weights * one)) for one in (upper, 1 - upper)) / 2
    return 1 - above(values, border)
