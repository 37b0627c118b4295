"""The compiled part of `multiplying`: the matrix unit's arithmetic and its rows of Dst, as loops."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit

from ttprobe_wolfpine.server.fixes.matrix import floats
from ttprobe_wolfpine.server.fixes.matrix.dst import Rows
from ttprobe_wolfpine.server.fixes.matrix.formats import Formats

_compile: Any = njit(cache=True, error_model="numpy")


def _dot(a: Any, b: Any, of_a: Any, of_b: Any, scales: Any, rebias: float) -> Any:
    sums, largest = np.zeros((2, len(b), 16)), np.ones((2, len(b), 16))
    value_a, scale_a = np.empty((16, 16)), np.empty((16, 16))
    for k in range(16):
        for column in range(16):
            scale_a[k, column] = scales[a[k, column] & 255]
            value_a[k, column] = of_a[a[k, column] >> 8 & 2047] * scale_a[k, column]
    for row in range(len(b)):
        for k in range(16):
            scale_b = scales[b[row, k] & 255]
            for column in range(16):
                largest[k >> 3, row, column] = max(largest[k >> 3, row, column], scale_a[k, column] * scale_b)
        for k in range(16):
            value_b = of_b[b[row, k] >> 8 & 2047] * scales[b[row, k] & 255]
            for column in range(16):
                sums[k >> 3, row, column] += np.rint(
                    value_a[k, column] * value_b / largest[k >> 3, row, column]
                )
        for lane in range(2):
            for column in range(16):
                scale = largest[lane, row, column] * rebias
                largest[lane, row, column] = scale if scale > 1 else 0.0
    return sums, largest


def _accumulate(sums: Any, scale: Any, dst: Any, tables: Any, wide: bool, kept: int, largest: int) -> Any:
    values, steps, scales, stored = tables
    result, total = np.empty(dst.shape, np.uint32), np.empty(1)
    total_bits = total.view(np.int64)
    for index in range(16 * len(dst)):
        row, column = index >> 4, index & 15
        upper = dst[row, column] >> (16 if wide else 0)
        shared = max(scale[0, row, column], scale[-1, row, column], scales[upper])
        old = values[upper] + steps[upper] * (dst[row, column] & 0xFFFF) if wide else values[upper] / 8192
        count = np.rint(old / shared)
        for lane in range(len(sums)):
            term = np.floor(sums[lane, row, column] * scale[lane, row, column] / shared * 8192 + 0.5)
            count += term if wide else np.floor(term / 8192 + 0.5)
        total[0] = abs(count) * shared
        bits = total_bits[0] + (1 << 51 - kept) - (1023 + (23 if wide else 10) << 52) >> 52 - kept
        bits = 0 if bits < 1 << kept else min(bits, largest) | int(count < 0) << (31 if wide else 15)
        result[row, column] = stored[bits >> 16] << 16 | bits & 0xFFFF if wide else stored[bits]
    return result


def _read(bits: Any, valid: Any, numbers: Any, wide: bool, cleared: int) -> Any:
    values = np.empty((len(numbers), 16), np.uint32)
    for index, row in enumerate(numbers):
        for column in range(16):
            value = bits[row, column] << 16 | bits[row + 8, column] if wide else bits[row, column]
            values[index, column] = value if valid[row] else cleared
    return values


def _write(bits: Any, valid: Any, numbers: Any, wide: bool, values: Any) -> None:
    for index, row in enumerate(numbers):
        valid[row] = True
        for column in range(16):
            bits[row, column] = values[index, column] >> 16 if wide else values[index, column]
    for index, row in enumerate(numbers if wide else numbers[:0]):
        for column in range(16):
            bits[row + 8, column] = values[index, column] & 0xFFFF


_compiled_dot, _compiled_accumulate = _compile(_dot), _compile(_accumulate)
_compiled_read, _compiled_write = _compile(_read), _compile(_write)
_plain_write = Rows.write


def read(rows: Rows, cleared: int = 0) -> Any:
    return _compiled_read(rows._bits, rows._valid, rows._numbers, rows._low is not None, cleared)


def write(rows: Rows, values: Any, flag: bool = True) -> None:
    if flag and values.dtype == np.uint32 and values.shape == (len(rows._numbers), 16):
        _compiled_write(rows._bits, rows._valid, rows._numbers, rows._low is not None, values)
    else:
        _plain_write(rows, values, flag)


def dot(a: Any, b: Any, kind: Formats, phase: int) -> Any:
    of_a, of_b = floats.significands(kind.a, "A", phase & 1), floats.significands(kind.b, "B", phase >> 1)
    return _compiled_dot(a, b, of_a, of_b, floats.SCALES, floats.rebias(kind, phase))


def accumulate(terms: floats.Terms, dst: Any, kind: Formats) -> Any:
    exponent_bits, kept, largest = floats.result_format(kind)
    return _compiled_accumulate(*terms, dst, floats.dst_tables(exponent_bits), kind.wide, kept, largest)
