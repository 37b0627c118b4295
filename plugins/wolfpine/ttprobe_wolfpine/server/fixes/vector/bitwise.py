"""Instructions on integers, and on the fields of floats."""

from __future__ import annotations

from typing import Any

import numpy as np

from ttprobe_wolfpine.server.fixes.vector.instruction import Instruction
from ttprobe_wolfpine.server.fixes.vector.lanes import Lanes
from ttprobe_wolfpine.server.fixes.vector.words import (
    ALL_BITS,
    EXPONENT,
    MAGNITUDE,
    MANTISSA,
    SIGN,
    Mask,
    Words,
)

_IMMEDIATE = 1
_LOGIC: dict[str, np.ufunc] = {"SFPAND": np.bitwise_and, "SFPOR": np.bitwise_or, "SFPXOR": np.bitwise_xor}


def _finish(lanes: Lanes, op: Instruction, result: Words, flags: Mask | None) -> None:
    """Writes the result and any flags, which the mode's top bit then inverts."""
    lanes.write_result(op, result)
    if op.vd < 8 and op.mode & 8:
        lanes.set_flags(~(lanes.flags if flags is None else flags))
    elif op.vd < 8 and flags is not None:
        lanes.set_flags(flags)


def add(lanes: Lanes, op: Instruction) -> None:
    c, d = lanes.registers[op.vc], lanes.registers[op.vd]
    result = c + (op.imm12 & ALL_BITS) if op.mode & _IMMEDIATE else c - d if op.mode & 2 else c + d
    _finish(lanes, op, result, None if op.mode & 4 else result >= SIGN)


def leading_zeros(lanes: Lanes, op: Instruction) -> None:
    value = lanes.registers[op.vc] & (MAGNITUDE if op.mode & 4 else ALL_BITS)
    _finish(lanes, op, 32 - np.frexp(value)[1], value != 0 if op.mode & 2 else None)


def exponent(lanes: Lanes, op: Instruction) -> None:
    result = (lanes.registers[op.vc] >> 23 & 0xFF) - (0 if op.mode & 1 else 127)
    _finish(lanes, op, result, result >= SIGN if op.mode & 2 else None)


def mantissa(lanes: Lanes, op: Instruction) -> None:
    lanes.write_result(op, lanes.registers[op.vc] & MANTISSA | (0 if op.mode else 1 << 23))


def _replace_field(lanes: Lanes, op: Instruction, field: int, source: Any) -> None:
    lanes.write_result(op, lanes.registers[op.vc] & (ALL_BITS ^ field) | source & field)


def set_sign(lanes: Lanes, op: Instruction) -> None:
    _replace_field(lanes, op, SIGN, op.imm12 << 31 if op.mode else lanes.registers[op.vd])


def set_mantissa(lanes: Lanes, op: Instruction) -> None:
    _replace_field(lanes, op, MANTISSA, op.imm12 << 11 if op.mode else lanes.registers[op.vd])


def set_exponent(lanes: Lanes, op: Instruction) -> None:
    source = op.imm12 if op.mode & _IMMEDIATE else lanes.registers[op.vd]
    _replace_field(lanes, op, EXPONENT, source if op.mode == 2 else source << 23)


def scale(lanes: Lanes, op: Instruction) -> None:
    """SFPDIVP2 sets the exponent, or adds to it with wrap-around. Adding spares infinities and NaNs."""
    given, old = op.imm12 << 23 & EXPONENT, lanes.registers[op.vc] & EXPONENT
    _replace_field(lanes, op, EXPONENT, np.where(old == EXPONENT, old, old + given) if op.mode else given)


def absolute(lanes: Lanes, op: Instruction) -> None:
    value = lanes.registers[op.vc]
    if op.mode == 1:
        is_negative_nan = value > SIGN | EXPONENT
        lanes.write_result(op, np.where(is_negative_nan, value, value & MAGNITUDE))
    else:
        lanes.write_result(op, np.abs(value.view(np.int32)))


def logic(lanes: Lanes, op: Instruction) -> None:
    other = lanes.registers[op.vb if op.mode else op.vd]
    lanes.write_result(op, _LOGIC[op.name](other, lanes.registers[op.vc]))


def invert(lanes: Lanes, op: Instruction) -> None:
    lanes.write_result(op, ~lanes.registers[op.vc])


def shifted(value: Words, amount: int | Words) -> Words:
    """Left for a positive amount and right for a negative one, by its size modulo 32."""
    if isinstance(amount, int):
        return value << (amount & 31) if amount >= 0 else value >> (-amount & 31)
    return np.where(amount < SIGN, value << (amount & 31), value >> (-amount & 31))


def shift(lanes: Lanes, op: Instruction) -> None:
    value = lanes.registers[op.vc if op.mode & 5 == 5 else op.vd]
    amount = op.imm12 if op.mode & _IMMEDIATE else lanes.registers[op.vc]
    lanes.write_result(op, shifted(value.view(np.int32) if op.mode & 2 else value, amount))
