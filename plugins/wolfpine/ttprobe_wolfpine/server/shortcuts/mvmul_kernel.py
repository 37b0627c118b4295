"""The compiled part of `multiplying` and `bursts`: the matrix unit's arithmetic and its rows of Dst."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import njit

from ttprobe_wolfpine.server.fixes.matrix import floats
from ttprobe_wolfpine.server.fixes.matrix.dst import Rows
from ttprobe_wolfpine.server.fixes.matrix.formats import Formats

_Function = TypeVar("_Function")
_compile: Callable[[_Function], _Function] = njit(cache=True, error_model="numpy")
_SCALES = floats.SCALES


@_compile
def _decode(bits: Any, significands: Any, values: Any, scales: Any) -> None:
    for row in range(len(bits)):
        for column in range(16):
            scales[row, column] = _SCALES[bits[row, column] & 255]
            values[row, column] = significands[bits[row, column] >> 8 & 2047] * scales[row, column]


@_compile
def _multiply(a: Any, scale_a: Any, b: Any, scale_b: Any, rebias: float, sums: Any, largest: Any) -> None:
    """The innermost loop is of a fixed length, so that the one around it becomes vector instructions."""
    for row in range(len(b)):
        for lane in range(2):
            for column in range(16):
                scale, total = 1.0, 0.0
                for k in range(8):
                    product = scale_a[8 * lane + k, column] * scale_b[row, 8 * lane + k]
                    scale = product if product > scale else scale
                step = 1 / scale
                for k in range(8):
                    total += np.rint(a[8 * lane + k, column] * b[row, 8 * lane + k] * step)
                sums[lane, row, column] = total
                largest[lane, row, column] = scale * rebias if scale * rebias > 1 else 0.0


@_compile
def _dot(a: Any, b: Any, of_a: Any, of_b: Any, rebias: float) -> Any:
    sums, largest = np.empty((2, len(b), 16)), np.empty((2, len(b), 16))
    in_a, in_b = np.empty((2, 16, 16)), np.empty((2, len(b), 16))
    _decode(a, of_a, in_a[0], in_a[1])
    _decode(b, of_b, in_b[0], in_b[1])
    _multiply(in_a[0], in_a[1], in_b[0], in_b[1], rebias, sums, largest)
    return sums, largest


@_compile
def _accumulate(
    sums: Any, scale: Any, dst: Any, wide: bool, exponent_bits: int, kept: int, largest: int
) -> Any:
    """As `floats.accumulate`, with shifts in place of its tables."""
    size, mantissa_bits = dst.size, 15 - exponent_bits
    old, result = dst.reshape(size), np.empty(size, np.uint32)
    first, first_scale = sums[0].reshape(size), scale[0].reshape(size)
    second, second_scale, seconds = sums[-1].reshape(size), scale[-1].reshape(size), len(sums) - 1.0
    for index in range(size):
        word = np.int64(old[index]) << (0 if wide else 16)
        exponent = word >> 16 & (1 << exponent_bits) - 1
        own_scale = np.int64(exponent + 1023 << 52).view(np.float64)
        mantissa = (word >> 16 & 0x7FFF) >> exponent_bits << 23 - mantissa_bits | 1 << 23 | word & 0xFFFF
        value = np.float64(np.int32(mantissa)) * own_scale * (-floats.AWAY if word >> 31 else floats.AWAY)
        shared = first_scale[index] if first_scale[index] > own_scale else own_scale
        shared = second_scale[index] if second_scale[index] > shared else shared
        step, narrowing = 1 / shared, 1.0 if wide else 1 / 8192
        count = np.rint(value * narrowing * step) if exponent else 0.0
        term = np.floor(first[index] * first_scale[index] * step * 8192 + 0.5)
        count += np.floor(term * narrowing + 0.5)
        term = np.floor(second[index] * second_scale[index] * step * 8192 + 0.5)
        count += np.floor(term * narrowing + 0.5) * seconds
        bits: Any = np.float64(abs(count) * shared).view(np.int64)
        bits = bits + (1 << 51 - kept) - (1023 + (23 if wide else 10) << 52) >> 52 - kept
        bits = 0 if bits < 1 << kept else min(bits, largest) << (0 if wide else 16) | int(count < 0) << 31
        magnitude = bits >> 16 & 0x7FFF
        stored = bits >> 16 & 0x8000 | magnitude << exponent_bits & 0x7FFF | magnitude >> mantissa_bits
        result[index] = stored << 16 | bits & 0xFFFF if wide else stored
    return result.reshape(dst.shape)


@_compile
def _read(bits: Any, valid: Any, numbers: Any, wide: bool, cleared: int) -> Any:
    values = np.empty((len(numbers), 16), np.uint32)
    for index, row in enumerate(numbers):
        for column in range(16):
            value = bits[row, column] << 16 | bits[row + 8, column] if wide else bits[row, column]
            values[index, column] = value if valid[row] else cleared
    return values


@_compile
def _write(bits: Any, valid: Any, numbers: Any, wide: bool, values: Any) -> None:
    for index, row in enumerate(numbers):
        valid[row] = True
        for column in range(16):
            bits[row, column] = values[index, column] >> 16 if wide else values[index, column]
    for index, row in enumerate(numbers if wide else numbers[:0]):
        for column in range(16):
            bits[row + 8, column] = values[index, column] & 0xFFFF


@_compile
def multiply_run(
    a: Any, b: Any, bits: Any, valid: Any, steps: Any, start: int, stop: int, tables: Any, result: Any
) -> None:
    """Those steps of a burst. The last two arguments are from `arithmetic_of`."""
    sums, largest = np.empty((2, 8, 16)), np.empty((2, 8, 16))
    in_a, in_b = np.empty((2, 16, 16)), np.empty((2, 8, 16))
    wide, decoded = result[0] > 0, -1
    for step in steps[start:stop]:
        row_a, row_b, phase = step[0], step[1], step[2]
        if decoded != row_a + (phase & 1):
            _decode(a[row_a : row_a + 16], tables[phase & 1], in_a[0], in_a[1])
            decoded = row_a + (phase & 1)
        _decode(b[row_b : row_b + 8], tables[2 + (phase >> 1)], in_b[0], in_b[1])
        _multiply(in_a[0], in_a[1], in_b[0], in_b[1], tables[4, phase], sums, largest)
        old = _read(bits, valid, step[3:], wide, 0)
        _write(
            bits,
            valid,
            step[3:],
            wide,
            _accumulate(sums, largest, old, wide, result[1], result[2], result[3]),
        )


@functools.lru_cache(256)
def arithmetic_of(kind: Formats) -> tuple[Any, Any]:
    return _tables(kind._replace(dst_base=0)), np.array([kind.wide, *floats.result_format(kind)])


@functools.cache
def _tables(kind: Formats) -> Any:
    """SrcA's significands in its two phases, SrcB's, and each phase's factor."""
    sources = ((kind.a, "A"), (kind.b, "B"))
    rows = [floats.significands(style, source, low) for style, source in sources for low in (0, 1)]
    return np.array([*rows, np.resize([floats.rebias(kind, phase) for phase in range(4)], len(rows[0]))])


_plain_write = Rows.write


def read(rows: Rows, cleared: int = 0) -> Any:
    return _read(rows._bits, rows._valid, rows.numbers, rows._low is not None, cleared)


def write(rows: Rows, values: Any, flag: bool = True) -> None:
    if flag and values.dtype == np.uint32 and values.shape == (len(rows.numbers), 16):
        _write(rows._bits, rows._valid, rows.numbers, rows._low is not None, values)
    else:
        _plain_write(rows, values, flag)


def dot(a: Any, b: Any, kind: Formats, phase: int) -> Any:
    of_a, of_b = floats.significands(kind.a, "A", phase & 1), floats.significands(kind.b, "B", phase >> 1)
    return _dot(a, b, of_a, of_b, floats.rebias(kind, phase))


def accumulate(terms: floats.Terms, dst: Any, kind: Formats) -> Any:
    sums, scale = terms
    if sums.shape[1:] != dst.shape:  # one row of SrcB stands for all
        sums, scale = (np.repeat(each, len(dst), 1) for each in terms)
    return _accumulate(sums, scale, dst, kind.wide, *floats.result_format(kind))
