"""An output as the device held it, and its two-dimensional form."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Window = tuple[Any, Any]
"""The rows and the columns of a matrix, as slices or indices."""

FACE = 16
# A chunk's float64 temporaries stay in the processor's cache.
_CHUNK = 16_384
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Shards:
    """A shard's height and width in the 2D form, and each shard's (x, y) core in row-major order."""

    shape: tuple[int, int]
    cores: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Piece:
    """What one chip holds of a tensor. Chips are counted along the rows of their mesh."""

    chip: int
    window: tuple[slice, ...]
    values: Array
    others: tuple[int, ...] = ()
    """The chips whose partial sums were added to its own."""


@dataclass(frozen=True, eq=False)
class Spread:
    """How a tensor of that `shape` lies on a mesh: its parts, each as its replicas."""

    mesh: tuple[int, int]
    shape: tuple[int, ...]
    parts: list[list[Piece]]
    adds_up: bool = False
    """Whether the chips' values, which were not added, would add up to the reference."""

    @property
    def is_summed(self) -> bool:
        return bool(self.parts[0][0].others)


@dataclass(frozen=True, eq=False)
class Output:
    """`values` holds the device's values exactly; `dtype` names their format on the device."""

    values: Array
    dtype: str
    shards: Shards | None = None
    spread: Spread | None = None
    """On a mesh. `values` then has the first replica of each part."""
    tiled: bool = False
    """Whether the device padded its last two dimensions to whole tiles."""


def bits_differ(left: Array, right: Array) -> Array:
    """Zeros of opposite sign differ; all NaNs are alike."""
    differs: Array = np.asarray(left != right)
    if left.dtype.kind == right.dtype.kind == "f":
        differs |= np.signbit(left) != np.signbit(right)
        differs &= ~(np.isnan(left) & np.isnan(right))
    return differs


def without_leading_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    while shape and shape[0] == 1:
        shape = shape[1:]
    return shape


def as_matrix(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1] if values.ndim else 1)


def band_starts(shape: tuple[int, ...], height: int) -> Array:
    """The first row of each band of tiles or faces in the 2D form. Each matrix of a batch starts a band."""
    rows = math.prod(shape[:-1])
    each = shape[-2] if len(shape) > 1 and shape[-2] >= FACE else rows
    starts: Array = (np.arange(0, rows, each)[:, None] + np.arange(0, each, height)).ravel()
    return starts


def index_of(flat: int, shape: tuple[int, ...]) -> list[int]:
    return [int(i) for i in np.unravel_index(flat, shape or (1,))]


def evenly(count: int, most: int) -> Array:
    """At most `most` rising indices below `count`, jittered so that no period of the data is missed."""
    if count <= most:
        return np.arange(count)
    edges = np.arange(most + 1) * count // most
    picks: Array = edges[:-1] + (np.arange(most) * _GOLDEN_RATIO % 1 * np.diff(edges)).astype(np.int64)
    return picks


def dot(a: Array, b: Array) -> float:
    # Not BLAS, whose threads cost far more than the sum on a busy machine.
    return float(np.einsum("i,i->", a.ravel(), b.ravel()))


def chunks(shape: tuple[int, ...]) -> Iterator[Window]:
    """Cover a matrix with small windows, none of which splits a block of shared exponent."""
    rows, columns = shape
    height = max(1, _CHUNK // columns)
    for left in range(0, columns, _CHUNK):
        for top in range(0, rows, height):
            yield slice(top, top + height), slice(left, left + _CHUNK)
