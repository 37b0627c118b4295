"""What becomes of one value on its way from Dst to L1: a first conversion, ReLU, a threshold, a second.

Between the steps a float of any width stands at the top of 32 bits, so that one comparison serves them all.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ttprobe_wolfpine.server.fixes.packer.formats import BLOCK_BITS, INTEGERS, SHORT_EXPONENT, Bits, Format

_SIGN = 0x80000000
_MAGNITUDE = 0x7FFFFFFF
_INFINITY = 0x7F800000
_LEAST_NORMAL = 1 << 23
_LEAST_SHORT_NORMAL = 1 << 26
_BIAS_GAP = 127 - 15 << 23
_MANTISSA_BITS = {Format.TF32: 10, Format.BF16: 7, Format.BFP8_B: 6}


class Conversion(NamedTuple):
    reads_32_bits: bool
    middle: Format
    output: Format
    is_raw: bool
    is_unsigned: bool
    rounds_to_tf32: bool
    is_e4m3: bool
    relu_mode: int
    relu_limit: int
    least_exponent: int

    def refusal(self, detail: str = "") -> NotImplementedError:
        route = f"{32 if self.reads_32_bits else 16}-bit Dst through {self.middle.name} to {self.output.name}"
        return NotImplementedError(f"PACR with {detail}{route}")

    @property
    def dst_has_short_exponent(self) -> bool:
        return self.middle in SHORT_EXPONENT and not (self.middle == Format.FP16 and self.rounds_to_tf32)

    @property
    def minus_infinity(self) -> int:
        """As Dst holds it."""
        if self.middle in INTEGERS:
            raise self.refusal("an edge mask of minus infinity, from ")
        return (0xFFFF if self.dst_has_short_exponent else 0x80FF) << 16 * self.reads_32_bits


@functools.lru_cache(64)
def converter(how: Conversion) -> Callable[[Bits], Bits]:
    """From Dst's bits to L1's. For a block format it gives a sign, 8 bits of exponent and 7 of mantissa."""
    kind = "<u2" if how.output in BLOCK_BITS else f"<u{how.output.size}"
    convert = _integers if how.middle in INTEGERS else _floats
    if how.reads_32_bits:
        return lambda held: convert(how, held).astype(kind)
    table: Bits = convert(how, np.arange(1 << 16, dtype=np.int64) << 16).astype(kind)
    return table.take


def _in_usual_order(held: Bits, exponent_bits: int = 8) -> Bits:
    """In a value's upper 16 bits, Dst keeps the exponent after the mantissa."""
    exponents = (1 << exponent_bits) - 1 << 16
    mantissas = 0x7FFF0000 ^ exponents
    ordered = (held & exponents) << 15 - exponent_bits | (held & mantissas) >> exponent_bits
    return np.asarray(held & 0x8000FFFF | ordered)


def _integers(how: Conversion, held: Bits) -> Bits:
    if how.output != how.middle:
        raise how.refusal()
    if how.relu_mode > 1:
        raise how.refusal("a ReLU threshold, from ")
    if how.middle == Format.INT16:
        values = held >> 16
    elif how.middle == Format.INT8:
        values = _bytes(how, _in_usual_order(held))
    elif how.reads_32_bits:
        values = _in_usual_order(held)
    else:
        raise how.refusal()
    if how.relu_mode and not (how.middle == Format.INT8 and how.is_unsigned):
        return np.where(values >> 8 * how.middle.size - 1, 0, values)
    return values


def _bytes(how: Conversion, values: Bits) -> Bits:
    signs = values >> 24 & 0x80
    if not how.reads_32_bits:
        if how.is_unsigned or not how.is_raw:
            raise how.refusal()
        return signs
    if how.is_unsigned:
        return values & 0xFF if how.is_raw else np.where(signs, 0, np.minimum(values, 0xFF))
    magnitudes = values & 0x7F if how.is_raw else np.minimum(values & _MAGNITUDE, 0x7F)
    return np.asarray(signs | magnitudes)


def _floats(how: Conversion, held: Bits) -> Bits:
    if how.dst_has_short_exponent:
        values = _relu(how, _read_short(how, _in_usual_order(held, 5)))
    elif how.middle != Format.FP16:
        values = _relu(how, _read_long(how, _in_usual_order(held)))
    elif how.is_raw:
        raise how.refusal("no rounding, from ")
    elif how.reads_32_bits:
        values = _shorten(_relu(how, _round(_in_usual_order(held), 10)))
    else:
        values = _relu(how, _shorten(_in_usual_order(held)))
    if how.least_exponent:
        values = _zero_below(values, how.least_exponent << (26 if how.middle in SHORT_EXPONENT else 23))
    return _write(how, values)


def _read_long(how: Conversion, values: Bits) -> Bits:
    """The first conversion, of FP32 or BF16."""
    middle = how.middle
    if how.rounds_to_tf32 and not how.is_raw:
        if middle == Format.FP32 or (middle, how.output) == (Format.BF16, Format.FP16):
            middle = Format.TF32
        elif middle != Format.TF32:
            raise how.refusal("rounding to TF32, from ")
    if middle in (Format.BF16, Format.BFP8_B) and how.is_raw:
        return values & 0xFFFF0000
    if middle in _MANTISSA_BITS and not how.is_raw:
        values = values if how.reads_32_bits else _zero_below(values, _LEAST_NORMAL)
        return _round(values, _MANTISSA_BITS[middle])
    if middle in (Format.FP32, Format.TF32) and how.reads_32_bits:
        return values
    raise how.refusal()


def _read_short(how: Conversion, values: Bits) -> Bits:
    """The first conversion, of FP16."""
    if how.reads_32_bits:
        raise how.refusal()
    truncations = {Format.FP16: 0xFFFF0000, Format.BFP8_A: 0xFFF80000, Format.FP8: 0xFF000000}
    if how.is_raw and how.middle in truncations:
        return values & truncations[how.middle]
    if how.middle == Format.BFP8_A:
        values = _signed_like(values, np.minimum((values & _MAGNITUDE) + (1 << 19), _MAGNITUDE) >> 20 << 20)
    elif how.middle != Format.FP16:
        raise how.refusal()
    return _zero_below(values, _LEAST_SHORT_NORMAL)


def _round(values: Bits, mantissa_bits: int) -> Bits:
    """To the nearest, with ties away from zero. NaN becomes infinity, and a denormal or -0 becomes 0."""
    step = 1 << 23 - mantissa_bits
    magnitudes = np.minimum(values & _MAGNITUDE, _INFINITY) + step // 2 & -step
    return np.where(magnitudes < _LEAST_NORMAL, 0, _signed_like(values, magnitudes))


def _signed_like(values: Bits, magnitudes: Bits) -> Bits:
    return np.asarray(values & _SIGN | magnitudes)


def _zero_below(values: Bits, least: int) -> Bits:
    return np.where(values & _MAGNITUDE < least, 0, values)


def _relu(how: Conversion, values: Bits) -> Bits:
    if not how.relu_mode:
        return values
    limit = 0 if how.relu_mode == 1 else how.relu_limit << 16
    if limit & _SIGN:
        raise NotImplementedError("PACR with a negative ReLU threshold")
    values = np.where(values & _SIGN, 0, values)
    if how.relu_mode == 3:
        return np.where(values >= limit + (1 << 13), limit, values)  # compared to TF32's precision only
    return np.where(values > limit, values, 0)


def _shorten(values: Bits) -> Bits:
    """To FP16, truncating and saturating."""
    magnitudes = np.clip((values & _MAGNITUDE) - _BIAS_GAP << 3, 0, _MAGNITUDE) >> 16 << 16
    return _signed_like(values, magnitudes)


def _lengthen(values: Bits) -> Bits:
    """From FP16 to FP32. A denormal's exponent stays zero."""
    magnitudes = values & _MAGNITUDE
    return _signed_like(values, (magnitudes >> 3) + np.where(magnitudes < _LEAST_SHORT_NORMAL, 0, _BIAS_GAP))


def _write(how: Conversion, values: Bits) -> Bits:
    """The second conversion."""
    output, is_short = how.output, how.middle in SHORT_EXPONENT
    if output in SHORT_EXPONENT:
        return _write_short(how, values if is_short else _shorten(values))
    if is_short:
        values = _lengthen(values)
    if output == Format.FP32 or (output == Format.TF32 and how.middle != Format.FP32):
        return values
    if output != Format.BF16 and output not in BLOCK_BITS:
        raise how.refusal()
    if how.middle not in (Format.BF16, Format.BFP8_B):
        values = _zero_below(values, _LEAST_NORMAL)
    return values >> 16


def _write_short(how: Conversion, values: Bits) -> Bits:
    if how.output == Format.FP16:
        return values >> 16
    if how.output == Format.FP8 and how.is_e4m3:
        magnitudes = ((values & _MAGNITUDE) >> 23) - (15 - 7 << 3)
        return _signed_like(values, np.where(magnitudes < 8, 0, np.minimum(magnitudes, 0x7F)) << 24) >> 24
    if how.middle != how.output:
        values = _zero_below(values, _LEAST_SHORT_NORMAL)
    if how.output == Format.FP8:
        return values >> 24
    return _signed_like(values, (values & _MAGNITUDE) >> 3) >> 16
