"""The voxels that give the tissue factors, and their R-clusters.

R-clustering takes extremes. Among all of a brain's raw voxels those are vessels and noise, which is
why the paper's operator chose a subset.
"""

import numpy as np

from cifa.factors.clustering import Voxels, r_clusters
from cifa.factors.head import Head
from cifa.factors.roles import bolus_ratio
from cifa.spatial.grid import smooth

SMOOTHING = 0.24  # of the brain's radius: 14 mm in an adult
_VESSEL = 1.25  # a first pass this many times as high as the median voxel's


def tissue_voxels(head: Head) -> Voxels:
    """The smoothed curves of `head.coarse_brain`, less those of vessels."""
    brain = head.coarse_brain
    curves = smooth(brain.scan, SMOOTHING * brain.radius_mm)
    blood = bolus_ratio(curves, head.phases)
    return Voxels(curves, np.flatnonzero(blood <= _VESSEL * abs(np.median(blood))))


def tissue_clusters(head: Head, voxels: Voxels, count: int, size: int) -> np.ndarray:
    """(`count`, frames) curves of unit length, each of `size` voxels, the quickest first."""
    # Far from the mean lie quick and slow voxels alike, which together would look like the mean.
    retained = head.phases.retained(voxels.curves[voxels.rows])
    slowest = voxels.curves[voxels.rows[retained >= np.quantile(retained, 0.95)]].mean(axis=0)
    curves = r_clusters(voxels, count, size, slowest).curves.clip(0)
    return curves[np.argsort(head.phases.retained(curves))]
