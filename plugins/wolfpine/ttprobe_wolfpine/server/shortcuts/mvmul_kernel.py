"""The compiled part of `multiplying`. Importing numba is slow, so this waits for the first MVMUL."""

from __future__ import annotations

from typing import Any

import numpy as np
from framework.pe.tensix.backends.fpu_jit_kernel import mvmul_fused
from numba import njit


def _mvmul(
    a: Any,
    b: Any,
    widen: Any,
    bits: Any,
    valid: Any,
    rows: Any,
    load: Any,
    store: Any,
    phase: int,
    wide: bool,
) -> None:
    """A 32-bit value has its upper half in one row of `bits`, and its lower half eight rows on."""
    left, right = np.empty((16, 16), np.int64), np.empty((16, len(b)), np.int64)
    sums = np.zeros((len(rows), 16), np.int64)
    for column in range(16):
        for row in range(16):
            left[row, column] = widen[a[row, column] & 0x7FFFF]
        for row in range(len(b)):
            right[column, row] = widen[b[row, column] & 0x7FFFF]
        for index, row in enumerate(rows):
            if valid[row]:
                sums[index, column] = load[bits[row, column] & 0xFFFF] | (
                    bits[row + 8, column] & 0xFFFF if wide else 0
                )
    exponent = -127 - 5 * (phase & 1) - 7 * (phase >> 1 & 1)
    sums = mvmul_fused(left, right, sums, phase, exponent, wide, False)
    for index, row in enumerate(rows):
        valid[row] = True
        for column in range(16):
            bits[row, column] = store[sums[index, column] >> 16 & 0xFFFF]
            if wide:
                bits[row + 8, column] = sums[index, column] & 0xFFFF


mvmul = njit(cache=True)(_mvmul)
