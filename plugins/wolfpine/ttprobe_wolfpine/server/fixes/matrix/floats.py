"""The matrix unit's floating-point arithmetic, to the bit (MatrixUnitArithmetic.md in the ISA documentation).

The unit adds integers that are aligned to a shared exponent. Here an exponent field `e` is the double
`2**e`, called a scale, so that aligning is a division. Every step is exact in a double.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ttprobe_wolfpine.server.fixes.matrix.formats import Formats, Style

AWAY = 1 + 2.0**-26
"""Too little to move an integer of 24 bits, but it makes `rint` round ties away from zero."""
_POWERS = 2.0 ** np.arange(256)
SCALES = np.where(_POWERS > 1, _POWERS, 0)
_PHASE_SCALES = (1.0, 2.0**-5, 2.0**-7, 2.0**-12)
_MULTIPLIER_BITS = {"A": ((6, 5, 0), (1, 5, 0)), "B": ((4, 7, 0), (0, 4, 3))}
"""For the high and the low phase: a significand's lowest bit used, how many, and the zeros after them."""

Terms = tuple[Any, Any]
"""Integers with ten bits after the point, and their scales."""


@functools.cache
def significands(style: Style, source: str, low: int | None) -> Any:
    """By sign and mantissa: what a multiplier takes in its high or low phase, or with None, an adder."""
    index = np.arange(2048)
    bits = index & style >> 8 | 1024
    if low is not None:
        lowest, count, zeros = _MULTIPLIER_BITS[source][low]
        bits = (bits >> lowest & (1 << count) - 1) << zeros
    return np.where(index & 1024, -bits, bits) * (AWAY if source == "A" or low is None else 1.0)


def _operands(a: Any, b: Any, kind: Formats, phase: int | None) -> tuple[Any, Any, Any, Any]:
    """The values and scales of both."""
    low_a, low_b = (None, None) if phase is None else (phase & 1, phase >> 1)
    scale_a, scale_b = SCALES.take(a & 255), (SCALES if kind.flush else _POWERS).take(b & 255)
    a = significands(kind.a, "A", low_a).take(a >> 8 & 2047) * scale_a
    return a, scale_a, significands(kind.b, "B", low_b).take(b >> 8 & 2047) * scale_b, scale_b


def rebias(kind: Formats, phase: int) -> float:
    """The factor from a product of two scales to one of Dst's."""
    bias = 127 if kind.a != Style.FP16 else 2 * 15 - 127 if kind.wide else 15
    return 2.0**-bias * _PHASE_SCALES[phase]


def _rebiased(scale: Any, kind: Formats, phase: int) -> Any:
    scale = scale * rebias(kind, phase)
    return np.where(scale > 1, scale, 0.0)


def dot(a: Any, b: Any, kind: Formats, phase: int) -> Terms:
    """`b @ a`, as two sums of eight products, each product rounded to the largest scale of its eight."""
    a, scale_a, b, scale_b = _operands(a, b, kind, phase)
    scale = (scale_a.reshape(2, 8, 1, 16) * scale_b.T.reshape(2, 8, -1, 1)).max(1, initial=1.0)
    products = a.reshape(2, 8, 1, 16) * b.T.reshape(2, 8, -1, 1)
    products /= scale[:, None]
    return np.rint(products, products).sum(1), _rebiased(scale, kind, phase)


def multiply(a: Any, b: Any, kind: Formats, phase: int) -> Terms:
    a, scale_a, b, scale_b = _operands(a, b, kind, phase)
    scale = np.maximum(scale_a * scale_b, 1.0)
    return np.rint(a * b / scale)[None], _rebiased(scale, kind, phase)[None]


def add(a: Any, b: Any, kind: Formats, phase: int) -> Terms:
    a, scale_a, value_b, scale_b = _operands(a, b, kind, None)
    if not kind.flush:
        value_b = np.where(b & kind.b.value, value_b, 0.0)
    scale = np.maximum(np.maximum(scale_a, scale_b), 1.0)
    sums = np.rint(a / scale) + np.rint(value_b / scale)
    if kind.a == Style.FP16 and kind.wide:
        scale = np.where(scale > 1, scale * 2.0 ** (127 - 15), 2.0 ** (127 - 2 * 15))
    elif not kind.flush:
        sums *= scale > 1
    return sums[None], (scale * _PHASE_SCALES[phase] if phase else scale)[None]


@functools.cache
def dst_tables(exponent_bits: int) -> tuple[Any, Any, Any, Any]:
    """By a value's upper half in Dst: its value, its lowest bit's and its scale; and that half by IEEE's."""
    half, mantissa_bits = np.arange(1 << 16), 15 - exponent_bits
    exponent, magnitude = half & (1 << exponent_bits) - 1, half & 0x7FFF
    step = np.where(half >> 15, -AWAY, AWAY) * SCALES[exponent]
    value = step * (magnitude >> exponent_bits << 23 - mantissa_bits | 1 << 23)
    stored = half & 0x8000 | magnitude << exponent_bits & 0x7FFF | magnitude >> mantissa_bits
    return value, step, _POWERS[exponent], stored


def result_format(kind: Formats) -> tuple[int, int, int]:
    """How many bits of exponent and of mantissa Dst keeps, and its largest magnitude."""
    return (8, 23, 0x7F800000) if kind.wide else (5, 10, 0x7FFF) if kind.a == Style.FP16 else (8, 7, 0x7F80)


def accumulate(terms: Terms, dst: Any, kind: Formats) -> Any:
    """Dst's new contents. There are no denormals and no NaNs, and a sum that is too large saturates."""
    exponent_bits, kept, largest = result_format(kind)
    values, steps, scales, stored = dst_tables(exponent_bits)
    upper = dst >> 16 if kind.wide else dst
    sums, scale = terms
    shared = np.maximum(scale.max(0), scales.take(upper))
    sums = np.floor(sums * scale / shared * 8192 + 0.5)
    if kind.wide:
        old, point = values.take(upper) + steps.take(upper) * (dst & 0xFFFF), 23
    else:
        sums, old, point = np.floor(sums / 8192 + 0.5), values.take(upper) / 8192, 10
    total = (sums.sum(0) + np.rint(old / shared)) * shared

    # In a double's own bits, rounding the mantissa carries into the exponent as it should.
    bits = np.abs(total).view(np.int64) + ((1 << 51 - kept) - (1023 + point << 52)) >> 52 - kept
    sign = (total < 0) * (1 << 31 if kind.wide else 1 << 15)
    bits = np.where(bits < 1 << kept, 0, np.minimum(bits, largest) | sign)
    return stored.take(bits >> 16) << 16 | bits & 0xFFFF if kind.wide else stored.take(bits)
