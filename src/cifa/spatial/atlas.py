"""The shipped atlas on a scan's grid, and a reference region that is safe without an MRI.

Nothing here looks at binding or washout, so the reference is independent of CIFA's anchor.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cifa.core.cache import kept
from cifa.core.scan import Scan, bounding_box
from cifa.core.tracers import preset
from cifa.spatial.grid import smooth, thinned, widened
from cifa.spatial.head_model import brain_depth
from cifa.spatial.image import Image, positions
from cifa.spatial.labels import members
from cifa.spatial.mean_images import bolus_frames, delivery_image, mean_image
from cifa.spatial.regions import Parcellation
from cifa.spatial.template import FIRST_PARCEL, VOXEL_MM, load_template
from cifa.spatial.warp import Warp

_CORTEX_CLEARANCE_MM = 2.0
_MOST_WHITE = 0.37
_EDGE_CLEARANCE_MM = 5.0
# A vessel adds this share to the first pass. A limit in SDs would let a DVR follow the noise.
_VESSEL, _VESSEL_SMOOTHING_MM = 0.15, 10.0
UNLIKE = 0.3  # a voxel that differs from the fitted template by this share is another tissue
_RESOLUTION_MM = 8.0
_NOT_GREY = -0.1  # in an image of blood flow, cortex is not this much darker than expected
_DEEP_MM, _VENTRICLE = 20.0, -0.25
_SPREADS, _PER_VENTRICLE = 1.6, 1.2


def atlas_parcellation(scan: Scan, warp: Warp, mni: np.ndarray) -> Parcellation:
    """The atlas at the rows' (3, n) positions in MNI space, without cortex that lies on fluid."""
    template = load_template()
    labels = Image(template.labels, template.affine).nearest(mni)
    cortex = labels >= FIRST_PARCEL
    if cortex.any():
        excess = warp.excess(scan)
        fluid = cortex & (excess < _fluid_level(scan, excess, cortex, mni))
        if preset(scan.tracer).shows_tau:
            # Within their spill, a voxel's brightness tells of the meninges and not of its tissue.
            fluid[fluid] = brain_depth().at(mni[:, fluid]) >= _RESOLUTION_MM
        labels[fluid] = 0
    return Parcellation(labels, template.names)


def _fluid_level(scan: Scan, excess: np.ndarray, cortex: np.ndarray, mni: np.ndarray) -> float:
    """The excess under which the template's cortex is taken to cover a sulcus.

    In a late image, grey matter may be dark too. The cut then follows the image's own spread, and
    rises with atrophy, which shows as ventricles that are larger than the fitted template's.
    """
    if not scan.frames.starts_late:
        return _NOT_GREY
    deep = brain_depth().nearest(mni) > _DEEP_MM
    ventricles = float(np.mean(excess[deep] < _VENTRICLE)) if deep.any() else 0.0
    # The widest ventricles are hydrocephalus, which leaves the sulci narrow.
    return float(min(_PER_VENTRICLE * ventricles - _SPREADS * excess[cortex].std(), _NOT_GREY / 3))


def share_in_view(scan: Scan, warp: Warp, region: list[str]) -> float:
    """The share, from 0 to 1, of the atlas labels `region` that the scan measured."""
    template = load_template()
    points = warp.from_mni(positions(thinned(template.mask(*region), 2000), template.affine))
    return float(Image(scan.support, scan.affine).nearest(points).mean())


def cleared(
    scan: Scan, warp: Warp, rows: np.ndarray, region: list[str], mni: np.ndarray
) -> np.ndarray:
    """The rows, less any by the cortex, a sinus or the edge of the view, or unlike the rest.

    `rows` and the result are a bool per row. `region` names their atlas labels, and `mni` is every
    row's position, (3, n) in mm.
    """
    at, template = np.flatnonzero(rows), load_template()
    clear = rows & (np.abs(warp.excess(scan)) < UNLIKE)
    clear[at] &= ~_under_cortex().nearest(mni[:, at]) & ~_at_edge(scan, rows)
    if set(region) <= set(members("cerebellar_grey", template.names)):
        # Trimming only the outer rim would raise the share of white matter that spills in.
        white = Image(template.white, template.affine).blurred(_RESOLUTION_MM)
        clear[at] &= white.at(mni[:, at]) < _MOST_WHITE
    return clear & ~_vascular(scan, clear) if clear.any() else clear


@kept
def _under_cortex() -> Image:
    """The cerebellum along the tentorium, where the straight and transverse sinuses also run."""
    template = load_template()
    cortex, cerebellum = template.mask("cerebral_cortex"), template.mask("whole_cerebellum")
    near = ndimage.binary_dilation(cortex, iterations=round(_CORTEX_CLEARANCE_MM / VOXEL_MM))
    return Image(near & cerebellum, template.affine)


def _at_edge(scan: Scan, rows: np.ndarray) -> np.ndarray:
    """For each of the rows, whether something unmeasured lies close by."""
    reach = np.maximum(np.rint(_EDGE_CLEARANCE_MM / scan.voxel_mm).astype(int), 1)
    inside = scan.volume(rows)
    box = widened(bounding_box(inside), reach)
    clear = ndimage.minimum_filter(scan.support[box], 2 * reach + 1, mode="constant")
    return ~clear[inside[box]]


def _vascular(scan: Scan, rows: np.ndarray) -> np.ndarray:
    """Rows that stand out while the bolus passes, if the scan saw it."""
    result = np.zeros_like(rows)
    bolus = int(bolus_frames(scan).sum())
    if not 0 < bolus < len(scan.frames):
        return result
    part = replace(scan, curves=scan.curves[rows], support=scan.volume(rows))
    images = np.column_stack([mean_image(part, slice(bolus)), delivery_image(part)])
    early, later = smooth(replace(part, curves=images), _VESSEL_SMOOTHING_MM).T
    excess = early - later * early.mean() / later.mean()
    result[rows] = excess - np.median(excess) > _VESSEL * abs(early.mean())
    return result
