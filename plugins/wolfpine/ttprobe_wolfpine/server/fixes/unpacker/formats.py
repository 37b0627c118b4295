"""Turns the values of each format in L1 into the bits that a Src or Dst register holds."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from framework.pe.tensix.backends.backend_base import DataFormat
from framework.pe.tensix.util import DataFormatConversions as Layouts
from numpy.typing import NDArray

Bits: TypeAlias = NDArray[np.integer[Any]]
Conversion: TypeAlias = Callable[[Bits], Bits]


class Format(NamedTuple):
    name: str
    bits: int
    shares_exponents: bool = False


FP32, FP16, TF32, BF16, INT32, UINT16, FP8, INT8 = 0, 1, 4, 5, 8, 9, 10, 14
_FORMATS = {
    FP32: Format("float32", 32),
    FP16: Format("float16", 16),
    TF32: Format("tf32", 32),
    BF16: Format("bfloat16", 16),
    INT32: Format("int32 or uint32", 32),
    UINT16: Format("uint16", 16),
    FP8: Format("float8", 8),
    INT8: Format("int8 or uint8", 8),
    2: Format("bfloat8_a", 8, True),
    3: Format("bfloat4_a", 4, True),
    11: Format("bfloat2_a", 2, True),
    6: Format("bfloat8_b", 8, True),
    7: Format("bfloat4_b", 4, True),
    15: Format("bfloat2_b", 2, True),
}
_WIDE_EXPONENT = 4
"""The bit of a format's code that gives it eight bits of exponent, not five."""


def format_of(code: int) -> Format:
    if code not in _FORMATS:
        raise NotImplementedError(f"UNPACR with the unknown data format {code}")
    return _FORMATS[code]


@functools.cache
def bank_format(code: int) -> DataFormat:
    """What a Src bank is said to hold. wolfpine has no name for float8, which is float16 once unpacked."""
    format_of(code)
    return DataFormat(FP16 if code == FP8 else code)


@functools.cache
def conversion(source: int, target: int, to_dst: bool, unsigned: bool, e4m3: bool) -> Conversion:
    """A value that shares an exponent is given as `exponent << 8 | sign << 7 | magnitude`."""
    bf16: Conversion = Layouts.BF16ToDstFormatBF16 if to_dst else Layouts.BF16ToSrcBF16
    fp16: Conversion = Layouts.FP16ToDstFormatFP16 if to_dst else Layouts.FP16ToSrcFP16
    pair = (source, target)
    if to_dst and pair in {(FP32, FP32), (FP32, TF32), (TF32, TF32), (INT32, INT32)}:
        return lambda values: Layouts.FP32ToDstFormatFP32(values)
    if pair == (FP32, TF32):
        return lambda values: Layouts.TF32ToSrcTF32(values >> 13)
    if pair == (FP32, BF16):
        return lambda values: bf16(Layouts.FP32ToBF16(values).astype(np.uint32))
    if pair == (FP32, FP16):
        return lambda values: fp16(_fp32_as_fp16(values))
    if source != target or format_of(source).bits == 32:
        raise NotImplementedError(
            f"UNPACR with {format_of(source).name} unpacked as {format_of(target).name}"
            f" into {'Dst' if to_dst else 'SrcA or SrcB'}, which is undefined"
        )

    every = np.arange(1 << 16, dtype=np.uint32)
    if source == BF16:
        table = bf16(every)
    elif source == FP16:
        table = fp16(every)
    elif source == UINT16:
        table = every if to_dst else Layouts.ShuffleBF16(every)
    elif source == INT8:
        table = fp16(_integer_as_fp16(every[:256], unsigned))
    elif source == FP8:
        table = fp16(_fp8_as_fp16(every[:256], e4m3))
    elif source & _WIDE_EXPONENT:
        table = bf16(_shared_as_bf16(every))
    else:
        return lambda values: fp16(_shared_as_fp16(values))
    return table.take


def _fp32_as_fp16(values: Bits) -> Bits:
    """Truncates. The lowest exponent keeps its fraction, and the highest is an ordinary one."""
    rebiased = (values >> 13 & 0x3FFFF).astype(np.int32) - (127 - 15 << 10)
    return np.asarray(values >> 16 & 0x8000 | rebiased.clip(0, 0x7FFF), np.uint32)


def _integer_as_fp16(values: Bits, unsigned: bool) -> Bits:
    """A sign and a magnitude, under an exponent that only tells them from zero."""
    magnitude = values & (0xFF if unsigned else 0x7F)
    return np.asarray((values ^ magnitude) << 8 | np.where(magnitude, 16 << 10, 0) | magnitude, np.uint32)


def _fp8_as_fp16(values: Bits, e4m3: bool) -> Bits:
    magnitude = values & 0x7F
    widened = (magnitude << 7) + np.where(magnitude >> 3, 15 - 7 << 10, 0) if e4m3 else magnitude << 8
    # The largest value has its new fraction bits set too.
    widened = np.where(magnitude == 0x7F, widened | 0xFF, widened)
    return ((values & 0x80) << 8 | widened).astype(np.uint32)


def _shared_as_bf16(values: Bits) -> Bits:
    """An exponent that falls below zero wraps, and minus zero stands for minus infinity."""
    sign, magnitude = (values & 0x80) << 8, values & 0x7F
    as_integer = magnitude.astype(np.float32).view(np.uint32) >> 16
    scaled = as_integer + ((values >> 8) + 256 - (127 + 6) << 7) & 0x7FFF  # six bits follow the point
    return np.where(magnitude, sign | scaled, np.where(sign, 0xFF80, 0)).astype(np.uint32)


def _shared_as_fp16(values: Bits) -> Bits:
    wide = _shared_as_bf16(values)
    if np.any((wide & 0x7000 != 0) & (values & 0x7F != 0)):
        raise NotImplementedError("UNPACR with a shared exponent beyond float16's range, which is undefined")
    return wide & 0x8000 | (wide & 0xFFF) << 3
