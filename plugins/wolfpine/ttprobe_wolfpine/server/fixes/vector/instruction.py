"""The fields of a vector instruction, under their names in the ISA documentation."""

from __future__ import annotations

from typing import NamedTuple

_VD_AT_TOP = ("SFPLOAD", "SFPLOADI", "SFPSTORE", "SFPLUT", "SFPLOADMACRO")


class Instruction(NamedTuple):
    """Fields overlap, and each instruction reads only those that it has."""

    name: str
    word: int
    mode: int
    vd: int
    vc: int
    vb: int
    va: int
    imm12: int
    """With its sign."""
    imm16: int

    @classmethod
    def decode(cls, name: str, word: int) -> Instruction:
        mode, vd, vc, vb, va, top = (word >> shift & 15 for shift in range(0, 24, 4))
        imm12 = (word >> 12 & 0x7FF) - (word >> 12 & 0x800)
        if name in _VD_AT_TOP:
            return cls(name, word, va, top, vc, vb, va, imm12, word & 0xFFFF)
        return cls(name, word, mode, vd, vc, vb, va, imm12, word >> 8 & 0xFFFF)
