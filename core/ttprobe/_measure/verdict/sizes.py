"""How large a reference's values are. An element's error is measured against its size."""

from __future__ import annotations

import math

import numpy as np

from ttprobe._contract.precision import Scale
from ttprobe._measure.verdict.number_formats import BLOCK, SMALLEST_NORMAL
from ttprobe._measure.verdict.output import Array, Window, evenly

_SIDE = 256
"""Of a sample: enough for a quantile to within a few percent."""
_FEWEST = 8
"""Fewer values may all have cancelled, and tell nothing of their line."""
_MASK_GAP = 16
"""A mask is at least this many times larger than every other value."""


class Sizes:
    def __init__(
        self, expected: Array, smallest: float = SMALLEST_NORMAL, *, block_axes: tuple[int, ...] = ()
    ) -> None:
        """Along `block_axes`, an operand's values shared exponents."""
        self.smallest, self.block_axes = smallest, block_axes
        self.sample = _sample(expected)
        """The rows and columns, in whole blocks, that the figures of the whole output come from."""
        values = finite(expected[self.sample])
        self.mask = _mask(values)
        """A value such as -1e9 that stands for infinity, and so says nothing of the others' size."""
        sizes = self._unmasked(values)
        self._quartile = _quantile(sizes[sizes > 0], 0.75)
        self.typical = max(self._quartile, _heavy_tail(sizes), BLOCK * smallest)
        self.variation = _variation(np.where(sizes > 0, values, 0) / self.typical)
        """The standard deviation over the size: of the whole, or within rows or columns if that is less."""
        self._rows, self._columns = (
            _largest_in_block(factors) if axis in block_axes else factors
            for axis, factors in enumerate(map(self._of_lines, (expected, expected.T)))
        )

    def usual(self, window: Window, scale: Scale) -> Array | float:
        """The least size of each element: a sum may cancel, and keeps the error of its terms."""
        if scale == "value":
            return self.smallest
        rows, columns = self._rows[window[0]].reshape(-1, 1), self._columns[window[1]]
        floor = self.typical if scale == "tensor" else self.smallest
        usual: Array = np.maximum(rows * (columns * self._quartile), floor)
        return usual

    def _unmasked(self, values: Array) -> Array:
        sizes: Array = np.abs(values)
        if self.mask:
            sizes[sizes > abs(self.mask) / 2] = 0
        return sizes

    def _of_lines(self, lines: Array) -> Array:
        """Each line's upper quartile over the tensor's."""
        sizes = self._unmasked(finite(lines[:, evenly(lines.shape[1], _SIDE)]))
        sizes.sort(axis=1)
        count = np.count_nonzero(sizes, axis=1)
        factors = sizes[np.arange(len(sizes)), -1 - count // 4] / (self._quartile or 1)
        return np.where(count >= _FEWEST, factors, np.maximum(factors, 1) if len(sizes.T) > 1 else 1)


def finite(values: Array) -> Array:
    """A float64 copy, with zeros for NaN and inf."""
    values = values.astype(np.float64, order="C")
    values[~np.isfinite(values)] = 0
    return values


def _largest_in_block(factors: Array) -> Array:
    largest: Array = np.maximum.reduceat(factors, np.arange(0, factors.size, BLOCK))
    return largest.repeat(BLOCK)[: factors.size]


def _sample(expected: Array) -> Window:
    """Of a sparse reference, it looks where the values are."""
    height, width = expected.shape
    rows, starts = np.arange(height), np.arange(0, width, BLOCK)
    if expected.size > _SIDE**2 and (live := expected != 0).any():
        rows = np.flatnonzero(live.any(axis=1))
        rows = rows[evenly(rows.size, max(_SIDE, _SIDE**2 // width))]
        starts = starts[np.logical_or.reduceat(live[rows].any(axis=0), starts)]
    starts = starts[evenly(starts.size, max(1, _SIDE**2 // BLOCK // rows.size))]
    columns = (starts[:, None] + np.arange(BLOCK)).ravel()
    return rows[:, None], columns[columns < width]


def _mask(values: Array) -> float | None:
    """The smallest of a group of huge values, most of them nearly equal, with a wide gap down to the rest."""
    sizes = np.sort(np.abs(values[values != 0]))
    for gap in np.flatnonzero(sizes[1:] > _MASK_GAP * sizes[:-1]):
        masked, middle = sizes[gap + 1 :], sizes[(gap + sizes.size) // 2]
        # What a cancellation leaves, as on the diagonal of a matrix of distances, is no value.
        if gap >= _FEWEST and sizes[gap] > 1e-6 and middle > 50 and middle < 2.1 * masked[0]:
            return float(masked[0])
    return None


def _heavy_tail(sizes: Array) -> float:
    """Where an activation has squashed most values, errors are as large as the rest make them."""
    # A peak that most rows and most columns reach is no outlier.
    peaks = [_quantile(sizes.max(axis=axis), 0.5) for axis in (0, 1)]
    long_enough = [peak for peak, length in zip(peaks, sizes.shape, strict=True) if length >= _FEWEST]
    return max(min(_quantile(sizes[sizes > 0], 0.95), *long_enough or [0]) / 2, min(peaks) / 100)


def _variation(values: Array) -> float:
    axes = [None, *(axis for axis in (0, 1) if values.shape[axis] >= BLOCK)]
    spreads = [math.sqrt(np.var(values, axis=axis).mean()) for axis in axes if values.all()]
    # Values that are equal in bfloat16 have no variation to lose.
    return min((spread for spread in spreads if spread > 2**-8), default=math.inf)


def _quantile(scratch: Array, share: float) -> float:
    if not scratch.size:
        return 0.0
    rank = int(share * (scratch.size - 1))
    scratch.partition(rank)
    return float(scratch[rank])
