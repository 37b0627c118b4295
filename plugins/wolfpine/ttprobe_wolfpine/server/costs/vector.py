"""The vector unit holds an instruction for a cycle if the one before it has not finished.

The rules are those of SFPMAD.md, SFPSWAP.md and SFPSHFT2.md in the ISA documentation for Blackhole.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from framework.pe.tensix.util import TensixInstructionDecoder

from ttprobe_wolfpine.server.fixes.vector.instruction import Instruction
from ttprobe_wolfpine.server.fixes.vector.unit import BlackholeVectorUnit
from ttprobe_wolfpine.server.patching import around

_WHOLE_UNIT = 1 << 16
_ALL_REGISTERS = 0xFF
_THREE_OPERANDS = ("SFPMAD", "SFPADD", "SFPMUL", "SFPMUL24")
_IN_PLACE = ("SFPADDI", "SFPMULI")
_TABLES = ("SFPLUT", "SFPLUTFP32")
_NO_OPERAND = ("SFPLOAD", "SFPLOADI", "SFPENCC", "SFPCOMPC", "SFPPUSHC", "SFPPOPC", "SFPCONFIG")
_TWO_OPERANDS = ("SFPAND", "SFPOR", "SFPXOR", "SFPGT", "SFPLE", "SFPSWAP")
_TWO_UNLESS_IMMEDIATE = ("SFPIADD", "SFPSETSGN", "SFPSETEXP", "SFPSETMAN", "SFPSHFT")


class _Use(NamedTuple):
    """Masks of registers, and of the unit as a whole."""

    needs: int
    holds: int
    """In the following cycle."""


def _registers_read(op: Instruction) -> int:
    if op.name in _THREE_OPERANDS:
        return 1 << op.va | 1 << op.vb | 1 << op.vc
    if op.name in (*_IN_PLACE, "SFPSTORE"):
        return 1 << op.vd
    if op.name in (*_TABLES, "SFPTRANSP"):
        return _ALL_REGISTERS
    if op.name in _TWO_OPERANDS or (op.name in _TWO_UNLESS_IMMEDIATE and not op.mode & 1):
        return 1 << op.vc | 1 << op.vd
    return 0 if op.name in _NO_OPERAND else 1 << op.vc


@functools.lru_cache(1 << 14)
def _use(word: int) -> _Use:
    op = Instruction.decode(TensixInstructionDecoder.getInstructionInfo(word)["name"], word)
    if op.name == "SFPNOP":
        return _Use(0, 0)
    needs = _registers_read(op) | _WHOLE_UNIT
    if op.name == "SFPSWAP" or (op.name == "SFPSHFT2" and op.mode in (2, 3, 4)):
        return _Use(needs, _WHOLE_UNIT)
    return _Use(needs, 1 << op.vd if op.name in (*_THREE_OPERANDS, *_IN_PLACE, *_TABLES) else 0)


def apply() -> None:
    BlackholeVectorUnit.held = (0, 0)

    @around(BlackholeVectorUnit, "issueInstruction")
    def issue(original: Any, unit: Any, word: int, thread: int) -> Any:
        (cycle, held), use, now = unit.held, _use(word), unit.backend.now()
        if cycle == now and held & use.needs:
            return unit._refuse("unit_busy")
        if is_accepted := original(unit, word, thread):
            unit.held = (now + 1, use.holds)
        return is_accepted
