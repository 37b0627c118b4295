"""How L1 adds what the packer sends to what it holds, in each format."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttprobe_wolfpine.server.fixes.packer.conversion import Conversion
from ttprobe_wolfpine.server.fixes.packer.formats import BLOCK_BITS, Bits, Format

Adder = Callable[[bytes, bytes], bytes]


def adder(how: Conversion) -> Adder:
    """From the bytes that L1 holds and those that arrive, to their sum."""
    if how.output in BLOCK_BITS:
        raise NotImplementedError(f"PACR with L1 accumulation in {how.output.name}, which is undefined")
    add, kind = {
        Format.BF16: (_add_bf16, "<u2"),
        Format.FP16: (_add_fp16, "<u2"),
        Format.INT32: (_add_signed, "<u4"),
        Format.INT8: (_add_unsigned if how.is_unsigned else _add_signed, "u1"),
    }.get(how.output, (_add_fp32, "<u4"))  # L1 takes the bytes of any other format for FP32

    def add_bytes(held: bytes, arriving: bytes) -> bytes:
        with np.errstate(over="ignore", invalid="ignore"):
            return add(np.frombuffer(held, kind), np.frombuffer(arriving, kind)).astype(kind).tobytes()

    return add_bytes


def _without_denormals(bits: Bits) -> Bits:
    return np.where(bits & 0x7F800000, bits, bits & 0x80000000)


def _fp32_bits(sums: NDArray[Any]) -> Bits:
    return np.where(np.isnan(sums), 0x7FC00000, _without_denormals(sums.astype(np.float32).view(np.uint32)))


def _round_to_even(bits: Bits, dropped: int) -> Bits:
    rounded: Bits = bits + (bits >> dropped & 1) + ((1 << dropped - 1) - 1) >> dropped
    return rounded


@functools.cache
def _numbers(mantissa_bits: int, bias: int) -> NDArray[np.float64]:
    """Each 16-bit pattern's value, with denormals as zero and the largest exponent as any other."""
    exponents, mantissas = np.divmod(np.arange(1 << 15, dtype=np.int32), 1 << mantissa_bits)
    magnitudes = np.where(exponents, np.ldexp(1 + mantissas / (1 << mantissa_bits), exponents - bias), 0)
    return np.concatenate([magnitudes, -magnitudes])


@functools.cache
def _bf16_terms() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The values of held and of arriving patterns. A NaN is finite, and one in L1 outweighs any other."""
    arriving = _numbers(7, 127).copy()
    arriving[[0x7F80, 0xFF80]] = np.inf, -np.inf
    return np.where(np.abs(arriving) > 2.0**128, arriving * 4, arriving), arriving


def _add_fp32(held: Bits, arriving: Bits) -> Bits:
    first, second = (_without_denormals(bits).view(np.float32) for bits in (held, arriving))
    return _fp32_bits(first + second)


def _add_bf16(held: Bits, arriving: Bits) -> Bits:
    first, second = _bf16_terms()
    return _round_to_even(_fp32_bits(first.take(held) + second.take(arriving)), 16)


def _add_fp16(held: Bits, arriving: Bits) -> Bits:
    numbers, largest = _numbers(10, 15), 0x7FFF
    sums = numbers.take(held) + numbers.take(arriving)
    sizes = np.abs(sums)
    rounded = _round_to_even((sizes * 2.0 ** (15 - 127)).astype(np.float32).view(np.uint32), 13)
    # The adder saturates when large terms cancel, and when a sum is far too small to hold.
    saturates = np.where(sizes == 0, held & largest >= 30 << 10, sizes < 2.0**-15)
    magnitudes = np.select([saturates, sizes < 2.0**-14], [largest, 0], np.minimum(rounded, largest))
    return np.where(np.signbit(sums), magnitudes | 0x8000, magnitudes)


def _add_signed(held: Bits, arriving: Bits) -> Bits:
    """In sign and magnitude. The sum saturates, and a saturated term stays so."""
    sign = 1 << 8 * held.itemsize - 1
    terms = np.array([held, arriving], np.int64)
    sums = np.where(terms & sign, sign - terms, terms).sum(axis=0)
    result = np.minimum(np.abs(sums), sign - 1) | np.where(sums < 0, sign, 0)
    for term in terms:
        result = np.where(term % sign == sign - 1, term, result)
    return np.asarray(result)


def _add_unsigned(held: Bits, arriving: Bits) -> Bits:
    return np.asarray(np.minimum(held.astype(np.int64) + arriving, 0xFF))
