"""The volumes of a page's slice viewer, packed small. `templates/viewer.js` shows them."""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cifa.report.mosaic import Scale
from cifa.report.slices import DisplayGrid

_MOST_BYTES = 1_100_000
_STEPS = 200  # at least, up to the top of a colour scale: three digits
_ZERO = 16_500  # the level of 0 among 65,535. Values reach 24 times that top, or further.


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    values: np.ndarray
    scale: Scale


@dataclass(frozen=True, eq=False)
class Region:
    name: str
    mask: np.ndarray
    colour: str
    shown: bool = True  # at first


def viewer(
    grid: DisplayGrid,
    layers: Sequence[Layer],
    regions: Sequence[Region] = (),
    start: Sequence[int] | None = None,
) -> dict[str, Any]:
    """Plain values for the page. Slices and columns are left out evenly if it would be large."""
    start = [length // 2 for length in grid.shape] if start is None else start
    volumes = [_levels(layer) for layer in layers]
    kept, packed = _fitted(grid, volumes + [region.mask.astype(np.uint8) for region in regions])
    return {
        "shape": [len(indices) for indices in kept],
        "size_mm": (grid.voxel_mm * grid.shape).tolist(),
        "positions": [[round(grid.position_mm(a, i), 1) for i in kept[a]] for a in range(3)],
        "start": [int(np.abs(kept[axis] - start[axis]).argmin()) for axis in range(3)],
        "planes": grid.planes,
        "layers": [_layer(*entry) for entry in zip(layers, packed)],
        "zero": _ZERO,
        "regions": [
            {"name": region.name, "colour": region.colour, "shown": region.shown, "voxels": voxels}
            for region, voxels in zip(regions, packed[len(layers) :])
        ],
    }


def _top(layer: Layer) -> float:
    return float(f"{layer.scale.high or 1:.2g}")


def _decimals(layer: Layer) -> int:
    return math.ceil(math.log10(_STEPS / _top(layer)) - 1e-9)


def _levels(layer: Layer) -> np.ndarray:
    """Each value in units of its last decimal, above `_ZERO`. NaN is 0."""
    levels = np.clip(np.rint(layer.values * 10.0 ** _decimals(layer)) + _ZERO, 1, 2**16 - 1)
    return np.nan_to_num(levels).astype(">u2")


def _layer(layer: Layer, voxels: str) -> dict[str, Any]:
    return {
        "name": layer.name,
        "unit": layer.scale.unit,
        "shown": [layer.scale.low, _top(layer)],
        "decimals": _decimals(layer),
        "scale_step": f"1e{math.floor(math.log10(_top(layer) / 5) + 1e-9)}",
        "palette": base64.b64encode(layer.scale.palette.tobytes()).decode(),
        "voxels": voxels,
    }


def _fitted(grid: DisplayGrid, volumes: list[np.ndarray]) -> tuple[list[np.ndarray], list[str]]:
    step_mm = grid.voxel_mm.min()
    while True:
        counts = np.ceil(grid.shape * np.minimum(1, grid.voxel_mm / step_mm)).astype(int)
        kept = [
            ((np.arange(n) + 0.5) * size / n).astype(int) for n, size in zip(counts, grid.shape)
        ]
        packed = [_packed(volume[kept[0]][:, kept[1]].take(kept[2], 2)) for volume in volumes]
        if (excess := sum(map(len, packed)) / _MOST_BYTES) <= 1:
            return kept, packed
        step_mm *= 1.05 * excess ** (1 / 2.5)


def _packed(volume: np.ndarray) -> str:
    """All the high bytes come first, since they hardly vary and so compress well."""
    planes = volume.ravel().view(np.uint8).reshape(volume.size, -1).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 1)).decode()
