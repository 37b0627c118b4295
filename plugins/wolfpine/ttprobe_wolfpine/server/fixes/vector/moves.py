"""Instructions that move words between registers and lanes."""

from __future__ import annotations

import numpy as np

from ttprobe_wolfpine.server.fixes.vector.bitwise import shifted
from ttprobe_wolfpine.server.fixes.vector.instruction import Instruction
from ttprobe_wolfpine.server.fixes.vector.lanes import (
    COLUMN,
    EVERY_LANE,
    REVERSE_SWAP,
    ROW,
    TRACK_INDEX,
    Lanes,
)
from ttprobe_wolfpine.server.fixes.vector.words import SIGN, Mask, half_to_float, is_less

_LARGER_TO_VD = {
    mode: np.isin(ROW, rows)
    for mode, rows in enumerate(
        ([], [2, 3], [1, 3], [1, 2], [1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2], [0, 1, 2, 3]), 1
    )
}
"""By the mode of SFPSWAP. In the other lanes, VD gets the smaller word."""
_LEFT_NEIGHBOUR = (np.arange(8) - 1) % 8


def load_immediate(lanes: Lanes, op: Instruction) -> None:
    if op.mode == 8:
        lanes.write(op.vd, lanes.registers[op.vd] & 0xFFFF | op.imm16 << 16)
    elif op.mode == 10:
        lanes.write(op.vd, lanes.registers[op.vd] & 0xFFFF_0000 | op.imm16)
    elif op.mode == 4:
        lanes.write(op.vd, op.imm16 | 0xFFFF_0000 if op.imm16 & 0x8000 else op.imm16)
    else:
        lanes.write(op.vd, (op.imm16 << 16, half_to_float(op.imm16), op.imm16)[op.mode])


def move(lanes: Lanes, op: Instruction) -> None:
    if not op.mode & 8:
        value = lanes.registers[op.vc]
        lanes.write_result(op, value ^ SIGN if op.mode & 1 else value, EVERY_LANE if op.mode == 2 else None)
    elif op.vc in (9, 15) and op.mode == 8:
        lanes.write_result(op, lanes.draw() if op.vc == 9 else lanes.config_words())
    else:
        raise NotImplementedError(f"SFPMOV with mode {op.mode} and special source {op.vc}")


def _exchange(lanes: Lanes, first: int, second: int, where: Mask, writable: int = 8) -> None:
    kept = lanes.registers[first].copy()
    if first < writable:
        lanes.write(first, lanes.registers[second], where)
    if second < writable:
        lanes.write(second, kept, where)


def swap(lanes: Lanes, op: Instruction) -> None:
    where = lanes.enabled
    if op.mode:
        # Equal words are swapped too where VD gets the larger, which decides the order of tied indices.
        misplaced = is_less(lanes.registers[op.vc], lanes.registers[op.vd]) ^ _LARGER_TO_VD[op.mode]
        where = where & (misplaced ^ lanes.options.get(REVERSE_SWAP, False))
    if TRACK_INDEX in lanes.options:
        tracked = where & lanes.options[TRACK_INDEX]
        _exchange(lanes, op.vc, op.vd, tracked, writable=4)
        _exchange(lanes, 4 + op.vc % 4, 4 + op.vd % 4, tracked)
        where = where ^ tracked
    _exchange(lanes, op.vc, op.vd, where)


def transpose(lanes: Lanes, op: Instruction) -> None:
    """In each group of four registers, register and row trade places."""
    groups = lanes.registers[:8].reshape(2, 4, 4, 8)
    np.copyto(groups, groups.swapaxes(1, 2).copy(), where=lanes.enabled)


def shuffle(lanes: Lanes, op: Instruction) -> None:
    """SFPSHFT2 shifts bits, lanes within their row, or registers 1 to 3 down by one."""
    registers = lanes.registers
    if op.mode >= 5:
        lanes.write_result(op, shifted(registers[op.vb], registers[op.vc] if op.mode == 5 else op.imm12))
        return
    rotated = registers[op.vc].take(_LEFT_NEIGHBOUR, 1)
    if op.mode >= 3:
        lanes.write_result(op, rotated if op.mode == 3 else rotated * (COLUMN != 0))
        return
    incoming = (registers[9], np.roll(registers[0], -1, 0) * (ROW != 3), rotated)[op.mode]
    np.copyto(registers[:4], np.array((*registers[1:4], incoming)), where=lanes.enabled)
