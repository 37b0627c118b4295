"""Instructions on the lanes' flags, and on the stack that nests `v_if`."""

from __future__ import annotations

import numpy as np

from ttprobe_wolfpine.server.fixes.vector.instruction import Instruction
from ttprobe_wolfpine.server.fixes.vector.lanes import EVERY_LANE, NO_LANE, Lanes
from ttprobe_wolfpine.server.fixes.vector.words import Mask, is_less

_STACK_DEPTH = 8
_AGAINST_ZERO: dict[int, np.ufunc] = {0: np.less, 2: np.not_equal, 4: np.greater_equal, 6: np.equal}
_TRUTH_TABLES = dict(enumerate((0xA, 0x5, 0x8, 0xE, 0x4, 0xD, 0x2, 0xB, 0x1, 0x7, 0x6, 0x9), 1))
"""By mode: bit `2 * old + other` is the new flag."""


def _everywhere(flag: int) -> Mask:
    return EVERY_LANE if flag else NO_LANE


def _combine(mode: int, old: Mask, other: tuple[Mask, bool]) -> tuple[Mask, bool]:
    if mode >= 14:
        return _everywhere(mode == 14), True
    return _TRUTH_TABLES[mode] >> 2 * old + other[0] & 1 != 0, other[1]


def check(lanes: Lanes, op: Instruction) -> None:
    if op.mode & 8 or not lanes.uses_flags:
        lanes.set_flags(NO_LANE)
    elif op.mode & 1:
        lanes.set_flags(_everywhere(op.imm12 & 1))
    else:
        lanes.set_flags(_AGAINST_ZERO[op.mode](lanes.registers[op.vc].view(np.int32), 0))


def compare(lanes: Lanes, op: Instruction) -> None:
    greater = is_less(lanes.registers[op.vc], lanes.registers[op.vd])
    holds = greater if op.name == "SFPGT" else ~greater
    if op.mode & 8:
        lanes.write_result(op, -holds.astype(np.int32))
    if op.mode & 1:
        lanes.set_flags(holds)
    if op.mode & 2 and lanes.stack:
        flags, uses_flags = lanes.stack[-1]
        lanes.stack[-1] = (flags | holds if op.mode & 4 else flags & holds), uses_flags


def enable(lanes: Lanes, op: Instruction) -> None:
    uses_flags = op.imm12 & 1 if op.mode & 2 else lanes.uses_flags ^ op.mode & 1
    lanes.set_condition(_everywhere(op.imm12 & 2 if op.mode & 8 else True), bool(uses_flags))


def otherwise(lanes: Lanes, op: Instruction) -> None:
    outer, outer_uses_flags = lanes.stack[-1] if lanes.stack else (EVERY_LANE, True)
    in_use = outer_uses_flags and lanes.uses_flags
    lanes.set_condition(outer & ~lanes.flags if in_use else NO_LANE, lanes.uses_flags)


def push(lanes: Lanes, op: Instruction) -> None:
    if op.mode == 0:
        if len(lanes.stack) == _STACK_DEPTH:
            raise NotImplementedError(f"SFPPUSHC with conditions nested more than {_STACK_DEPTH} deep")
        lanes.stack.append((lanes.flags, lanes.uses_flags))
    elif not lanes.stack:
        raise NotImplementedError(f"SFPPUSHC with mode {op.mode} and an empty stack")
    elif op.mode == 13:
        lanes.stack[-1] = ~lanes.flags, lanes.uses_flags
        lanes.set_condition(*lanes.stack[-1])
    else:
        lanes.stack[-1] = _combine(op.mode, lanes.stack[-1][0], (lanes.flags, lanes.uses_flags))


def pop(lanes: Lanes, op: Instruction) -> None:
    if op.mode == 0:
        if not lanes.stack:
            raise NotImplementedError("SFPPOPC with an empty stack")
        lanes.set_condition(*lanes.stack.pop())
    elif op.mode == 13:
        lanes.set_condition(~lanes.flags, lanes.uses_flags)
    else:
        top = lanes.stack[-1] if lanes.stack else (NO_LANE, False)
        lanes.set_condition(*_combine(op.mode, lanes.flags, top))
