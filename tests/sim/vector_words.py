"""Vector instructions by name."""

import numpy as np

from sim.units import Units

_NAMES = """
LOAD LOADI STORE LUT MULI ADDI DIVP2 EXEXP EXMAN IADD SHFT SETCC MOV ABS AND OR NOT LZ SETEXP SETMAN
MAD ADD MUL PUSHC POPC SETSGN ENCC COMPC TRANSP XOR STOCHRND NOP CAST CONFIG SWAP LOADMACRO SHFT2
LUTFP32 LE GT MUL24 ARECIP
"""
_OPCODES = {name: opcode for opcode, name in enumerate(_NAMES.split(), 0x70)}

ZERO, ONE, LANE_TIMES_TWO = 9, 10, 15
SIGN, INF, NAN, TRUE = 0x8000_0000, 0x7F80_0000, 0x7FC0_0000, 0xFFFF_FFFF
LANES = np.arange(32)


def f32(value):
    return int(np.float32(value).view(np.uint32))


def op(name, vd=0, mode=0, vc=0, vb=0, va=0, imm=0):
    return _OPCODES[name] << 24 | va << 16 | (vb | imm & 0xFFF) << 12 | vc << 8 | vd << 4 | mode


def wide(name, vd, mode, imm=0):
    """Instructions with a 16-bit immediate or an address."""
    if name in ("CONFIG", "ADDI", "MULI"):
        return _OPCODES[name] << 24 | imm << 8 | vd << 4 | mode
    return _OPCODES[name] << 24 | vd << 20 | mode << 16 | imm


def put(register, word):
    return [wide("LOADI", register, 8, word >> 16 & 0xFFFF), wide("LOADI", register, 10, word & 0xFFFF)]


def holding(arch="blackhole", **registers):
    """Units whose vector registers hold those words, as in `holding(r1=5)`."""
    units = Units(arch=arch)
    for name, words in registers.items():
        units.lregs[int(name[1:])] = np.asarray(words, np.int64) & TRUE
    return units
