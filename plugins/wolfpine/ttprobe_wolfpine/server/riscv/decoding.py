"""Turns an instruction word into the few fields that the interpreter needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

MASK = 0xFFFFFFFF
SINK = 32
"""What is written to x0 lands in this register, which nothing reads."""

CONSTANT, REGISTERS, LOAD, BRANCH, STORE, TENSIX, JUMP, JUMP_TO, ADD_PC, MULTIPLY, DIVIDE, FENCE, OTHER = (
    range(13)
)

Function = Callable[[int, int], int]


class Decoded(NamedTuple):
    kind: int
    rd: int = SINK
    rs1: int = 0
    rs2: int = 0
    immediate: int = 0
    detail: Any = None
    """The function of an operation or a comparison, or the width field of a load or a store."""


def signed(value: int, bits: int = 32) -> int:
    half = 1 << bits - 1
    return (value & 2 * half - 1 ^ half) - half


def _quotient(a: int, b: int) -> int:
    """Towards zero. Division by zero does not trap: it gives all ones, and the dividend as remainder."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else -1


_OPERATIONS: dict[tuple[int, int], Function] = {  # by funct7 and funct3
    (0x00, 0): lambda a, b: a + b & MASK,
    (0x20, 0): lambda a, b: a - b & MASK,
    (0x00, 1): lambda a, b: a << (b & 31) & MASK,
    (0x00, 2): lambda a, b: int(a ^ 0x80000000 < b ^ 0x80000000),
    (0x00, 3): lambda a, b: int(a < b),
    (0x00, 4): int.__xor__,
    (0x00, 5): lambda a, b: a >> (b & 31),
    (0x20, 5): lambda a, b: signed(a) >> (b & 31) & MASK,
    (0x00, 6): int.__or__,
    (0x00, 7): int.__and__,
    (0x01, 0): lambda a, b: a * b & MASK,
    (0x01, 1): lambda a, b: signed(a) * signed(b) >> 32 & MASK,
    (0x01, 2): lambda a, b: signed(a) * b >> 32 & MASK,
    (0x01, 3): lambda a, b: a * b >> 32,
    (0x01, 4): lambda a, b: _quotient(signed(a), signed(b)) & MASK,
    (0x01, 5): lambda a, b: _quotient(a, b) & MASK,
    (0x01, 6): lambda a, b: a - b * _quotient(signed(a), signed(b)) & MASK,
    (0x01, 7): lambda a, b: a - b * _quotient(a, b),
    (0x10, 2): lambda a, b: (a << 1) + b & MASK,
    (0x10, 4): lambda a, b: (a << 2) + b & MASK,
    (0x10, 6): lambda a, b: (a << 3) + b & MASK,
    (0x20, 4): lambda a, b: a ^ b ^ MASK,
    (0x20, 6): lambda a, b: a | b ^ MASK,
    (0x20, 7): lambda a, b: a & ~b,
    (0x05, 4): lambda a, b: min(a, b, key=signed),
    (0x05, 5): min,
    (0x05, 6): lambda a, b: max(a, b, key=signed),
    (0x05, 7): max,
    (0x04, 4): lambda a, b: a & 0xFFFF | b << 16 & MASK,
}
SUMS, DIFFERENCE = (_OPERATIONS[0x00, 0], int.__or__), _OPERATIONS[0x20, 0]
SCALED_SUMS = tuple(_OPERATIONS[0x10, funct3] for funct3 in (2, 4, 6))
_UNARY: dict[int, Function] = {  # by the word without its registers
    0x60001013: lambda a, _: 32 - a.bit_length(),  # clz
    0x60101013: lambda a, _: (a & -a).bit_length() - 1 if a else 32,  # ctz
    0x60201013: lambda a, _: a.bit_count(),  # cpop
    0x60401013: lambda a, _: signed(a, 8) & MASK,  # sext.b
    0x60501013: lambda a, _: signed(a, 16) & MASK,  # sext.h
    0x68705013: lambda a, _: int.from_bytes(int(f"{a:032b}"[::-1], 2).to_bytes(4, "big"), "little"),  # brev8
}
_COMPARISONS: dict[int, Function] = {
    0: int.__eq__,
    1: int.__ne__,
    4: lambda a, b: a ^ 0x80000000 < b ^ 0x80000000,
    5: lambda a, b: a ^ 0x80000000 >= b ^ 0x80000000,
    6: int.__lt__,
    7: int.__ge__,
}


def decode(word: int) -> Decoded:
    """What is rare is `OTHER`, and is left to wolfpine's own interpreter."""
    if word & 3 != 3:  # a Tensix instruction, rotated left by two bits
        return Decoded(TENSIX, detail=(word >> 2 | word << 30) & MASK)
    opcode, funct3, funct7 = word & 0x7F, word >> 12 & 7, word >> 25
    rd, rs1, rs2, immediate = word >> 7 & 31 or SINK, word >> 15 & 31, word >> 20 & 31, signed(word) >> 20
    if function := _UNARY.get(word & 0xFFF0707F):
        return Decoded(CONSTANT, rd, rs1, detail=function)
    if opcode == 0x13:
        is_shift = funct3 in (1, 5)
        if not is_shift or funct7 == 0 or (funct7, funct3) == (0x20, 5):
            return Decoded(CONSTANT, rd, rs1, 0, immediate & MASK, _OPERATIONS[funct7 * is_shift, funct3])
    if opcode == 0x33 and (function := _OPERATIONS.get((funct7, funct3))):
        kind = REGISTERS if funct7 != 1 else MULTIPLY if funct3 < 4 else DIVIDE
        return Decoded(kind, rd, rs1, rs2, funct3, function)
    if opcode == 0x03 and funct3 in (0, 1, 2, 4, 5):
        return Decoded(LOAD, rd, rs1, 0, immediate, funct3)
    if opcode == 0x23 and funct3 < 3:
        return Decoded(STORE, SINK, rs1, rs2, immediate & ~31 | word >> 7 & 31, funct3)
    if opcode == 0x63 and funct3 in _COMPARISONS:
        offset = word >> 31 << 12 | word << 4 & 0x800 | word >> 20 & 0x7E0 | word >> 7 & 0x1E
        return Decoded(BRANCH, SINK, rs1, rs2, signed(offset, 13), _COMPARISONS[funct3])
    if opcode == 0x6F:
        offset = word >> 31 << 20 | word & 0xFF000 | word >> 9 & 0x800 | word >> 20 & 0x7FE
        return Decoded(JUMP, rd, immediate=signed(offset, 21))
    if opcode == 0x67:
        return Decoded(JUMP_TO, rd, rs1, 0, immediate)
    if opcode == 0x37:
        return Decoded(CONSTANT, rd, 0, 0, word & 0xFFFFF000, int.__or__)
    if opcode == 0x17:
        return Decoded(ADD_PC, rd, immediate=word & 0xFFFFF000)
    if opcode == 0x0F:
        return Decoded(FENCE)
    if opcode in (0x33, 0x2F):
        return Decoded(OTHER, rd, rs1, rs2)
    return Decoded(OTHER, rd, rs1) if opcode == 0x13 else Decoded(OTHER, rs1=rs1 * (opcode in (0x07, 0x27)))


class _Cache(dict[int, tuple[Any, ...]]):
    def __missing__(self, word: int) -> tuple[Any, ...]:
        self[word] = fields = tuple(decode(word))  # a plain tuple unpacks faster
        return fields


DECODED = _Cache()
