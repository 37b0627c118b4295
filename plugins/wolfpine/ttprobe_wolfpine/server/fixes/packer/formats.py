"""The formats that the packer's configuration can name."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from numpy.typing import NDArray

Bits = NDArray[Any]
"""Bit patterns, in an array of integers."""

ROW = 16
"""The values in a row of Dst. In a block format they share one exponent."""


class Format(IntEnum):
    FP32 = 0
    FP16 = 1
    BFP8_A = 2
    BFP4_A = 3
    TF32 = 4
    BF16 = 5
    BFP8_B = 6
    BFP4_B = 7
    INT32 = 8
    INT16 = 9
    FP8 = 10
    BFP2_A = 11
    RESERVED_12 = 12
    RESERVED_13 = 13
    INT8 = 14
    BFP2_B = 15

    @property
    def size(self) -> int:
        """The bytes of a value, as addresses count them."""
        return (4, 2, 1, 1)[self & 3]


BLOCK_BITS = {
    Format.BFP8_A: 8,
    Format.BFP8_B: 8,
    Format.BFP4_A: 4,
    Format.BFP4_B: 4,
    Format.BFP2_A: 2,
    Format.BFP2_B: 2,
}
INTEGERS = {Format.INT32, Format.INT16, Format.INT8}
SHORT_EXPONENT = {Format.FP16, Format.FP8, Format.BFP8_A, Format.BFP4_A, Format.BFP2_A}
"""These have five bits of exponent, and neither infinity nor NaN. The other floats have eight."""
