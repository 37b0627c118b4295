"""What a fixed sample of an output tells: the typical value, and errors that run through all of it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ttprobe._measure.verdict.number_formats import BLOCK, NumberFormat
from ttprobe._measure.verdict.output import Array

_SIDE = 256
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class Survey:
    out: Array
    ref: Array
    """The sample, as finite float64 matrices."""
    typical: float
    """The upper quartile of the reference's non-zero magnitudes, or more if their tail is heavy."""
    truncated: bool = False
    """Whether the packer's truncation fits the output better than the host's rounding."""
    scale: float = 0.0
    """The gain less 1; 0 where noise explains it."""
    offset: float = 0.0
    """The mean error over the typical value; 0 where noise explains it."""
    noise: float = 0.0
    """The median relative error of the values above the typical one."""
    scatter: float = 0.0
    """The relative L2 error that the gain leaves."""
    variation: float = math.inf
    """The reference's standard deviation over the size of its mean."""
    live: int = 0
    """How many of the reference's values are not zero."""
    weighty: float = 1.0
    """How many of them carry its L2 norm."""


def survey(actual: Array, expected: Array, form: NumberFormat | None) -> Survey:
    out, ref = _sample(actual, expected)
    size = np.abs(ref)
    typical = _typical(size)
    if form is None:
        return Survey(out, ref, max(typical, 1.0))
    # The device flushes float32's subnormals to zero, so nothing smaller counts as typical.
    typical = max(typical, 16 * min(form.smallest_normal, 2.0**-126))
    step = form.step(ref)
    if form.shared_exponent:
        # A little noise can lift a block into the next exponent, which then rounds all of it more coarsely.
        step = np.maximum(step, form.step(out))
    # Each value weighs at most as much as a typical one, so an outlier neither hides nor fakes a fault.
    unit = np.maximum(np.maximum(size, typical), step)
    model = form.round(ref, step)
    truncated = False
    if form.packed_from_bits:
        cut = form.round(ref, step, truncate=True)
        truncated = bool(np.abs((out - cut) / unit).sum() < np.abs((out - model) / unit).sum())
        model = cut if truncated else model

    error, signal, stored = ((values / unit).ravel() for values in (out - model, ref, model))
    large = size.ravel() >= typical
    scale = beyond_noise(error, signal, dot(signal, stored))
    if form.packed_from_bits:
        # Overall, a gain of 1.2 before truncation looks like rounding, and 0.85 before rounding like
        # truncation. Large and small values, fitted apart, tell which it is.
        scale = max(scale, beyond_noise(error, signal * large, dot(signal * large, stored)), key=abs)
        scale = max(scale, beyond_noise(error, signal * ~large, dot(signal * ~large, signal)), key=abs)
    offset = beyond_noise(error, np.ones_like(error), error.size)
    resolved = large & (size >= 32 * step).ravel()
    noise = _quantile(np.abs(error[resolved]), 0.5)
    rest, energy = error - scale * signal, dot(signal, signal)
    return Survey(
        *(out, ref, typical, truncated, scale, offset, noise),
        scatter=math.sqrt(dot(rest, rest) / energy) if energy else 0.0,
        variation=_variation(ref.ravel() / typical),
        live=np.count_nonzero(size),
        weighty=carriers(size),
    )


def carriers(sizes: Array) -> float:
    """How many equal values would share the sum of squares as evenly as these do."""
    if not 0 < (largest := float(sizes.max())) < math.inf:
        return 1.0
    squares = np.square(sizes.ravel() / largest, dtype=np.float64)
    return float(squares.sum()) ** 2 / dot(squares, squares)


def _variation(values: Array) -> float:
    mean = float(values.sum()) / values.size
    values -= mean
    variation = math.sqrt(dot(values, values) / values.size) / abs(mean) if mean else math.inf
    return variation if variation >= 0 else math.inf  # NaN, of an overflow


def line_factors(lines: Array, typical: float) -> Array:
    """How many times larger than the whole tensor's each row's typical value is; 1 unless clearly so."""
    size = np.abs(_finite(lines[:, spread(lines.shape[1], _SIDE)]))
    size.sort(axis=1)
    count = np.count_nonzero(size, axis=1)
    quartile = size[np.arange(len(size)), size.shape[1] - np.maximum(count, 1) + 3 * (count - 1).clip(0) // 4]
    factor = quartile / typical
    # The quartile of a short row scatters, and one value alone may be the outlier.
    return np.where((count > 1) & (factor > 1 + 3 / np.sqrt(count.clip(1))), factor, 1.0)


def spread(count: int, most: int) -> Array:
    """At most `most` rising indices below `count`, jittered so that no period of the data is missed."""
    if count <= most:
        return np.arange(count)
    edges = np.arange(most + 1) * count // most
    picks: Array = edges[:-1] + (np.arange(most) * _GOLDEN % 1 * np.diff(edges)).astype(np.int64)
    return picks


def dot(a: Array, b: Array) -> float:
    # Not BLAS, whose threads cost far more than the sum on a busy machine.
    return float(np.einsum("i,i->", a, b))


def _sample(actual: Array, expected: Array) -> tuple[Array, Array]:
    if expected.size > _SIDE**2:
        height, width = expected.shape
        starts = np.arange(0, width, BLOCK)
        most_blocks = max(_SIDE, _SIDE**2 // height) // BLOCK
        most_rows = _SIDE**2 // min(width, most_blocks * BLOCK)
        rows = spread(height, most_rows)
        window = np.ix_(rows, _block_columns(starts, most_blocks, width))
        if np.count_nonzero(_finite(expected[window])) < 1024:
            # A sparse reference: look where its values are.
            live = (expected != 0) & np.isfinite(expected)
            if (live_rows := np.flatnonzero(live.any(axis=1))).size:
                rows = live_rows[spread(live_rows.size, most_rows)]
                starts = starts[np.logical_or.reduceat(live[rows].any(axis=0), starts)]
                window = np.ix_(rows, _block_columns(starts, most_blocks, width))
        actual, expected = actual[window], expected[window]
    out, ref = actual.astype(np.float64), _finite(expected)
    # Non-finite values are another check's business.
    usable = np.isfinite(out) & np.isfinite(expected)
    return (out, ref) if usable.all() else (np.where(usable, out, ref), ref)


def _block_columns(starts: Array, most: int, width: int) -> Array:
    columns: Array = (starts[spread(starts.size, most), None] + np.arange(BLOCK)).ravel()
    inside: Array = columns[columns < width]
    return inside


def _finite(values: Array) -> Array:
    values = values.astype(np.float64, order="C")
    values[~np.isfinite(values)] = 0
    return values


def _typical(size: Array) -> float:
    live = size[size > 0]
    # A peak that most rows and most columns reach is no outlier.
    peaks = [_quantile(size.max(axis=axis), 0.5) for axis in (0, 1)]
    # After GELU or a sigmoid most values are squashed, yet errors are as large as the rest make them.
    ceiling = min((peak for peak, length in zip(peaks, size.shape, strict=True) if length >= 8), default=0.0)
    upper_tail = min(_quantile(live, 0.95), ceiling)
    # After a sharp softmax, what lies far below the peaks is noise.
    return max(_quantile(live, 0.75), upper_tail / 2, min(peaks) / 100)


def _quantile(scratch: Array, share: float) -> float:
    if not scratch.size:
        return 0.0
    rank = int(share * (scratch.size - 1))
    scratch.partition(rank)
    return float(scratch[rank])


def beyond_noise(error: Array, signal: Array, energy: float, errors: float = 3) -> float:
    """How much of `signal` is in `error`, or 0 if that is under so many standard errors."""
    if not energy > 0:
        return 0.0
    fit = dot(error, signal) / energy
    scatter = (error - fit * signal) * signal
    return fit if abs(fit) * energy >= errors * math.sqrt(dot(scatter, scatter)) else 0.0
