"""RISC-V instructions that wolfpine gets wrong or lacks. It would pass over one that it lacks in silence."""

from __future__ import annotations

from typing import Any

from framework.pe.rv.isa.i_isa import RV_I_ISA
from framework.pe.rv.rv32 import RV32I

from ttprobe_wolfpine.server.patching import around

_R_TYPE, _I_TYPE = 0xFE00707F, 0xFFF0707F
_DIVISIONS, _DIVISION = 0xFE00407F, 0x02004033
_PACK, _BREV8 = 0x08004033, 0x68705013
_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _operands(registers: Any, word: int) -> tuple[Any, Any]:
    return registers[word >> 15 & 31], registers[word >> 20 & 31]


def _divide(registers: Any, memory: Any, snoop: Any, word: int) -> bool:
    """Quotients round towards zero, so a remainder has the dividend's sign. Nothing traps."""
    if word & _DIVISIONS != _DIVISION:
        return False
    a, b = (value.read_uint() if word >> 12 & 1 else value.read_int() for value in _operands(registers, word))
    quotient = abs(a) // abs(b) * (-1 if a * b < 0 else 1) if b else -1
    result = a - quotient * b if word >> 13 & 1 else quotient
    registers[word >> 7 & 31].write((result & 0xFFFFFFFF).to_bytes(4, "little"))
    return True


def _last_resort(registers: Any, memory: Any, snoop: Any, word: int) -> bool:
    """The two instructions of Zbkb that Blackhole has."""
    a, b = (value.read() for value in _operands(registers, word))
    if word & _R_TYPE == _PACK:
        registers[word >> 7 & 31].write(a[:2] + b[:2])
    elif word & _I_TYPE == _BREV8:
        registers[word >> 7 & 31].write(a.translate(_REVERSED))
    else:
        raise NotImplementedError(f"the RISC-V instruction {word:#010x} at {registers['pc'].read_uint():#x}")
    return True


def _jump_and_link(word: int, registers: Any, memory: Any, snoop: Any) -> bool:
    """The target is read first, since a far call links into the register that holds it."""
    target = registers[word >> 15 & 31].read_uint() + (word >> 20 ^ 0x800) - 0x800 & 0xFFFFFFFE
    registers[word >> 7 & 31].write((registers["pc"].read_uint() + 4).to_bytes(4, "little"))
    registers["nextpc"].write(target.to_bytes(4, "little"))
    return True


def apply() -> None:
    RV_I_ISA.handle_i_jalr = staticmethod(_jump_and_link)

    @around(RV32I, "__init__")
    def extend(original: Any, core: Any, *args: Any, **kwargs: Any) -> None:
        original(core, *args, **kwargs)
        base, *extensions = core._isa_runs
        core._isa_runs = [base, _divide, *extensions, _last_resort]
