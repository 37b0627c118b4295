"""Instructions that round and convert. Their integers are a sign and a magnitude."""

from __future__ import annotations

from typing import Any

import numpy as np

from ttprobe_wolfpine.server.fixes.vector import bitwise
from ttprobe_wolfpine.server.fixes.vector.instruction import Instruction
from ttprobe_wolfpine.server.fixes.vector.lanes import Lanes
from ttprobe_wolfpine.server.fixes.vector.words import EXPONENT, MAGNITUDE, MANTISSA, SIGN, Words

_LARGEST = {2: 255, 3: 127, 4: 255, 5: 127, 6: 65535, 7: 32767}
"""By the mode of a rounding to an integer. Odd modes keep the sign."""


def _shorten(value: Words, dropped: int, threshold: Any) -> Words:
    """Drops low bits of the mantissa. Zeros and denormals become +0, and NaNs infinities."""
    step, exponent = 1 << dropped, value & EXPONENT
    rounded = value + (step - (threshold >> 23 - dropped)) >> dropped << dropped
    return np.where(exponent == EXPONENT, value & (SIGN | EXPONENT), rounded * (exponent != 0))


def round_off(lanes: Lanes, op: Instruction) -> None:
    """SFP_STOCH_RND rounds away from zero when the first 23 bits that it drops reach a threshold."""
    direction, kind = op.word >> 21 & 3, op.mode & 7
    if direction == 3:
        raise NotImplementedError("SFP_STOCH_RND with rounding mode 3")
    if direction == 1:
        threshold: Any = lanes.draw() & MANTISSA
    else:
        threshold = MANTISSA if direction == 2 else 1 << 22
        lanes.skip_draw()
    value = lanes.registers[op.vc]
    if kind < 2:
        lanes.write_result(op, _shorten(value, 16 if kind else 13, threshold))
        return
    if kind in (4, 5):
        places = op.word >> 16 & 31 if op.mode & 8 else lanes.registers[op.vb] & 31
        fixed_point = (value & MAGNITUDE).astype(np.int64) << 23 >> places
        rounded = fixed_point + (1 << 23) - threshold >> 23
    else:
        size = np.minimum(value & MAGNITUDE, 0x4780_0000).view(np.float32)  # 65536, also for NaN
        fixed_point = (size * np.float32(1 << 23)).astype(np.int64)
        rounded = (fixed_point + (1 << 23) - threshold >> 23) * (size >= 0.5)
    rounded = np.minimum(rounded, _LARGEST[kind])
    lanes.write_result(op, rounded | (value & SIGN) * (rounded != 0) if kind % 2 else rounded)


def cast(lanes: Lanes, op: Instruction) -> None:
    value = lanes.registers[op.vc]
    sign, size = value & SIGN, value & MAGNITUDE
    if op.mode == 0:
        lanes.write_result(op, sign | size.astype(np.float32).view(np.uint32))
    elif op.mode == 1:
        # A float64 holds the integer exactly, and its low 29 bits are those that a float32 lacks.
        exact = size.astype(np.float64).view(np.int64)
        rounds_up = exact >> 22 & 0x7F > lanes.draw() >> 10 & 0x7F
        truncated = (exact >> 29 << 29).view(np.float64).astype(np.float32).view(np.uint32)
        lanes.write_result(op, sign | truncated + rounds_up)
    elif op.mode == 2:  # meant as a conversion, but silicon takes the absolute value
        bitwise.absolute(lanes, op)
    else:  # to or from two's complement
        lanes.write_result(op, sign | np.abs(value.view(np.int32)).view(np.uint32))
