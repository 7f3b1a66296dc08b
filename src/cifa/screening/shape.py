"""Whether the image shows a head at all, and one of a head's size."""

import numpy as np
from scipy import ndimage

from cifa.core.errors import InputError
from cifa.screening.evidence import Evidence, Finding, shared_variance

_LEAST_PATTERN = 0.5  # of the variance; a head's is about 0.9, and that of noise about 0
_LEAST_CONTRAST = 0.02  # grey matter, white matter and fluid differ by far more
_SHORTEST_MM = 120.0  # a one-year-old's brain is longer
# The top of the head, down to the ears. Less would be only a narrow cap of one that is too large.
_WIDEST_CROWN_MM, _CROWN_MM = 260.0, 120.0


def structure(evidence: Evidence) -> Finding | None:
    """A head has an outline, and tissues that differ."""
    mean, measured = evidence.mean, evidence.mean != 0
    fix = "Check that this is the reconstructed scan of a head."
    if not evidence.bright.any():
        raise InputError(f"The image shows no activity. {fix}")
    thick = np.ones([3 if length > 4 else 1 for length in mean.shape], bool)
    inside = ndimage.binary_erosion(evidence.bright, thick, iterations=2)
    if shared_variance(mean, measured) < _LEAST_PATTERN * mean[measured].var():
        raise InputError(f"The image holds only noise, or is uniform: it shows no head. {fix}")
    # Grey and white matter can match over a whole scan, but not both early and late.
    frames = evidence.settled if len(evidence.settled) else np.arange(len(evidence.kept))
    images = evidence.images(np.array_split(frames, min(len(frames), 3)))
    if inside.sum() > 50 and all(
        shared_variance(image, inside) ** 0.5 < _LEAST_CONTRAST * image[inside].mean()
        for image in images
    ):
        raise InputError(f"The image is uniform, as a cylinder is: it shows no brain. {fix}")
    return None


def size(evidence: Evidence) -> Finding | None:
    """By the header's voxel size, the head is neither a doll's nor a giant's."""
    voxel_mm = evidence.scan.voxel_mm
    stated = f"By its voxel size, {' x '.join(f'{mm:.3g}' for mm in voxel_mm)} mm,"
    fix = "Correct the voxel size in the image's header"
    points = np.argwhere(evidence.bright) * evidence.block_mm
    if (longest := _extent_mm(points).max()) < _SHORTEST_MM:
        text = f"{stated} the head is only {longest:.0f} mm long. {fix}"
        text += ", or for an animal or a phantom set `skip_checks: [size]`."
        # Converters that lose the geometry write voxels of 1 mm. Other sizes were meant.
        if np.allclose(voxel_mm, 1):
            raise InputError(text)
        return Finding(text, is_doubt=True)
    crown = points[points[:, 2] >= points[:, 2].max() - _CROWN_MM]
    if (widest := _extent_mm(crown).max()) > _WIDEST_CROWN_MM:
        text = f"{stated} the head is {widest:.0f} mm across. {fix}, or check that it is a head."
        return Finding(text, is_doubt=True)
    return None


def _extent_mm(points: np.ndarray) -> np.ndarray:
    """Along each axis, of the ellipsoid with the same spread, which stray blocks hardly move."""
    return 2 * np.sqrt(5) * points.std(axis=0)
