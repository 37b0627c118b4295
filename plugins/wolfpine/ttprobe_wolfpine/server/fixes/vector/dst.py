"""SFPLOAD and SFPSTORE: the even or the odd columns of four rows of Dst, to or from a register."""

from __future__ import annotations

from typing import Any

import numpy as np

from ttprobe_wolfpine.server.fixes.vector import formats
from ttprobe_wolfpine.server.fixes.vector.instruction import Instruction
from ttprobe_wolfpine.server.fixes.vector.lanes import (
    BLOCK_LOAD,
    BLOCK_STORE,
    COLUMN,
    FP16_HAS_INFINITY,
    LOAD_INDEX,
    LOAD_ODD_COLUMNS,
    NO_LANE,
    ROW,
    STORE_ODD_COLUMNS,
    TRACK_INDEX,
    Lanes,
)
from ttprobe_wolfpine.server.fixes.vector.words import EXPONENT, SIGN, Mask

_HELD_AS_BF16 = {0, 4, 5, 6, 7, 8, 9, 15}
"""FP32, TF32, BF16, the block formats with 8-bit exponents, INT32 and INT16."""
_KEPT_BY_LOAD = {formats.LOW_HALF: 0xFFFF_0000, formats.HIGH_HALF: 0xFFFF}
_TO_LOW_HALVES = 8
"""A 32-bit value has its low half this many rows below its high half."""


def _default_mode(backend: Any, thread: int, state: int) -> int:
    if backend.getConfigValue(state, "ALU_ACC_CTRL_SFPU_Fp32_enabled"):
        return formats.FP32
    if backend.getThreadConfigValue(thread, "SFPU_DEST_FMT_Enable"):
        source = backend.getThreadConfigValue(thread, "SFPU_DEST_FMT_Base")
    elif backend.getConfigValue(state, "ALU_FORMAT_SPEC_REG_SrcB_override"):
        source = backend.getConfigValue(state, "ALU_FORMAT_SPEC_REG_SrcB_val")
    else:
        source = backend.getConfigValue(state, "ALU_FORMAT_SPEC_REG1_SrcB")
    return formats.BF16 if source in _HELD_AS_BF16 else formats.FP16


def locate(backend: Any, thread: int, op: Instruction) -> tuple[int, int]:
    """The mode and the address that an instruction comes to. This also advances the thread's counters."""
    state = backend.getThreadConfigValue(thread, "CFG_STATE_ID_StateID")
    counters = backend.getRWC(thread)
    address = (
        op.imm16
        + counters.Dst
        + backend.getThreadConfigValue(thread, "DEST_TARGET_REG_CFG_MATH_Offset")
        + backend.getConfigValue(state, "DEST_REGW_BASE_Base")
        + backend.getConfigValue(state, "DEST_SP_BASE_Base") % 4
    )
    counters.applyPartialAddrMod(thread, op.imm16 >> 13)
    return op.mode or _default_mode(backend, thread, state), address % 1024


def _parts(lanes: Lanes, address: int, blocked: int, forced_odd: int) -> list[tuple[int, Mask]]:
    """The lanes that take part, by whether they reach even (0) or odd (1) columns."""
    where = lanes.enabled & ~lanes.options[blocked] if blocked in lanes.options else lanes.enabled
    if address & 2 or forced_odd not in lanes.options:
        return [(address >> 1 & 1, where)]
    return [(0, where & ~lanes.options[forced_odd]), (1, where & lanes.options[forced_odd])]


def _rows(dst: Any, address: int, bits: int) -> tuple[slice, slice]:
    """Where the values are, or their high halves, and where low halves would be."""
    first = (dst.adj32 if bits == 32 else dst.adj16)(address & ~3)
    return slice(first, first + 4), slice(first + _TO_LOW_HALVES, first + _TO_LOW_HALVES + 4)


def load(lanes: Lanes, dst: Any, register: int, mode: int, address: int) -> None:
    bits, convert = formats.LOADS[mode]
    rows, low_rows = _rows(dst, address, bits)
    for odd, where in _parts(lanes, address, BLOCK_LOAD, LOAD_ODD_COLUMNS):
        held = dst.dstBits[rows, odd::2]
        if bits == 32:
            held = held << 16 | dst.dstBits[low_rows, odd::2]
        value = convert(held * dst.dstRowValid[rows, None])
        if mode in _KEPT_BY_LOAD:
            value |= lanes.registers[register] & _KEPT_BY_LOAD[mode]
        elif mode == formats.FP16:
            infinite = lanes.options.get(FP16_HAS_INFINITY, NO_LANE) & (value << 1 == 0x47FF_E000 << 1)
            value = np.where(infinite, value & SIGN | EXPONENT, value)
        lanes.write(register, value, where)
        if LOAD_INDEX in lanes.options and register < 4:
            indexed = where & lanes.options[LOAD_INDEX] & lanes.options.get(TRACK_INDEX, NO_LANE)
            lanes.write(register + 4, 16 * (ROW + (address & ~3)) + 2 * COLUMN + odd, indexed)


def store(lanes: Lanes, dst: Any, register: int, mode: int, address: int) -> None:
    bits, convert = formats.STORES[mode]
    rows, low_rows = _rows(dst, address, bits)
    value = convert(lanes.registers[register])
    for odd, where in _parts(lanes, address, BLOCK_STORE, STORE_ODD_COLUMNS):
        np.copyto(dst.dstBits[rows, odd::2], value >> 16 if bits == 32 else value, "unsafe", where)
        if bits == 32:
            np.copyto(dst.dstBits[low_rows, odd::2], value & 0xFFFF, "unsafe", where)
        dst.dstRowValid[rows] |= where.any(1)
