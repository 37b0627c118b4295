"""32-bit words, one for each lane, and the ways in which the unit reads them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Words = NDArray[Any]
"""Four rows of eight lanes, as uint32."""
Mask = NDArray[np.bool_]

SIGN = 0x8000_0000
MAGNITUDE = 0x7FFF_FFFF
EXPONENT = 0x7F80_0000
MANTISSA = 0x007F_FFFF
ALL_BITS = 0xFFFF_FFFF


def filled(word: int) -> Words:
    return np.full((4, 8), word, np.uint32)


def float_bits(value: float) -> int:
    return int(np.float32(value).view(np.uint32))


def is_less(left: Words, right: Words) -> Mask:
    """Compares sign and magnitude, which also orders floats: -NaN < -inf < -0 < 0 < inf < NaN."""
    left, right = left.view(np.int32), right.view(np.int32)
    both_negative = (left & right) >> 31
    less: Mask = left ^ both_negative < right ^ both_negative
    return less


def half_to_float(half: Any) -> Any:
    """Widens FP16, taking every exponent for an ordinary one."""
    return (half & 0x8000) << 16 | ((half & 0x7FFF) << 13) + (112 << 23)
