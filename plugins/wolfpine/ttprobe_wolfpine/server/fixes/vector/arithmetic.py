"""Instructions that multiply, and those that look up tables."""

from __future__ import annotations

import numpy as np
from framework.pe.tensix.backends.vector import VectorUnit

from ttprobe_wolfpine.server.fixes.vector.fma import multiply_add
from ttprobe_wolfpine.server.fixes.vector.instruction import Instruction
from ttprobe_wolfpine.server.fixes.vector.lanes import COLUMN, ROW, Lanes
from ttprobe_wolfpine.server.fixes.vector.words import (
    EXPONENT,
    MAGNITUDE,
    MANTISSA,
    SIGN,
    Words,
    half_to_float,
)

_NEGATE_A, _NEGATE_C, _INDIRECT_A, _INDIRECT_D = 1, 2, 4, 8
_KEEP_SIGN = 4
_RECIPROCALS = np.array(VectorUnit.ARECIP_LUT, np.uint32) << 16
_STARTS = np.array([0.5, 1, 1.5, 2, 3], np.float32).view(np.uint32)
_WIDER_STARTS = np.array([0.5, 1, 1.5, 2, 4], np.float32).view(np.uint32)
"""Where each piece of a table begins, after the first. Tables of three pieces take them in pairs."""


def _each_from(lanes: Lanes, registers: Words) -> Words:
    """Each lane's word from a register of its own choice."""
    chosen: Words = lanes.registers[registers, ROW, COLUMN]
    return chosen


def _first_factor(lanes: Lanes, op: Instruction) -> Words:
    return _each_from(lanes, lanes.registers[7] & 15) if op.mode & _INDIRECT_A else lanes.registers[op.va]


def _deliver(lanes: Lanes, op: Instruction, result: Words) -> None:
    if op.mode & _INDIRECT_D:
        targets = lanes.registers[7] & 15
        for target in np.unique(targets[lanes.enabled]).tolist():
            lanes.write_result(op._replace(vd=target), result, lanes.enabled & (targets == target))
    else:
        lanes.write_result(op, result)


def mad(lanes: Lanes, op: Instruction) -> None:
    """SFPADD and SFPMUL are the same instruction, for which kernels name a constant one or zero."""
    a, b, c = _first_factor(lanes, op), lanes.registers[op.vb], lanes.registers[op.vc]
    a = a ^ SIGN if op.mode & _NEGATE_A else a
    _deliver(lanes, op, multiply_add(a, b, c ^ SIGN if op.mode & _NEGATE_C else c))


def mad_immediate(lanes: Lanes, op: Instruction) -> None:
    value, zero, one = lanes.registers[op.vd], lanes.registers[9], lanes.registers[10]
    value = value ^ SIGN if op.mode & _NEGATE_C else value
    b, c = (one, value) if op.name == "SFPADDI" else (value, zero)
    _deliver(lanes, op, multiply_add(zero | op.imm16 << 16, b, c))


def multiply_integers(lanes: Lanes, op: Instruction) -> None:
    if lanes.registers[op.vc].any(where=lanes.enabled):
        raise NotImplementedError("SFPMUL24 with a third operand that is not zero")
    product = (_first_factor(lanes, op) & MANTISSA).astype(np.int64) * (lanes.registers[op.vb] & MANTISSA)
    _deliver(lanes, op, product >> 23 if op.mode & 1 else product & MANTISSA)


def _byte_coefficient(byte: Words) -> Words:
    byte = byte & 0xFF
    return np.where(byte == 0xFF, 0, byte >> 7 << 31 | 127 - (byte >> 4 & 7) << 23 | (byte & 15) << 19)


def _half_coefficient(half: Words) -> Words:
    wide = half_to_float(half)
    return np.where(half & 0x7C00 == 0x7C00, wide & SIGN, wide)


def piecewise_linear(lanes: Lanes, op: Instruction) -> None:
    """SFPLUT and SFPLUTFP32: a slope and an offset, chosen by the size of register 3."""
    size = lanes.registers[3] & MAGNITUDE
    piece = (_WIDER_STARTS if op.mode & 1 else _STARTS).searchsorted(size, "right").astype(np.uint32)
    slope, offset = _each_from(lanes, piece // 2), _each_from(lanes, piece // 2 + 4)
    if op.name == "SFPLUT":
        slope, offset = _byte_coefficient(slope >> 8), _byte_coefficient(slope)
    elif op.mode & 10 == 10:
        slope, offset = _half_coefficient(slope >> 16), _half_coefficient(slope)
    elif op.mode & 2:
        half = piece % 2 * 16
        slope, offset = _half_coefficient(slope >> half), _half_coefficient(offset >> half)
    result = multiply_add(slope, size, offset)
    _deliver(lanes, op, result & MAGNITUDE | lanes.registers[3] & SIGN if op.mode & _KEEP_SIGN else result)


def reciprocal(lanes: Lanes, op: Instruction) -> None:
    value = lanes.registers[op.vc]
    exponent = value >> 23 & 0xFF
    result = 253 - exponent << 23 | _RECIPROCALS[value >> 16 & 0x7F]
    result[exponent == 0] = EXPONENT
    result[exponent >= 253] = 0
    if op.mode:
        lanes.write_result(op, np.where(lanes.registers[op.vb] >= SIGN, result, value))
    else:
        lanes.write_result(op, result | value & SIGN)
