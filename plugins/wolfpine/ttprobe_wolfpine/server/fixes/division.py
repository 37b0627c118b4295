"""RISC-V division by zero does not trap: the quotient is all ones, and the remainder is the dividend."""

from __future__ import annotations

from typing import Any

from framework.pe.rv.isa.m_isa import RV_M_ISA


def apply() -> None:
    original = RV_M_ISA.run

    def run(registers: Any, memory: Any, snoop: Any, instruction: Any = None) -> Any:
        try:
            return original(registers, memory, snoop, instruction)
        except ZeroDivisionError:
            is_remainder = instruction >> 13 & 1
            value = registers[instruction >> 15 & 31].read_uint() if is_remainder else 0xFFFFFFFF
            registers[instruction >> 7 & 31].write(value.to_bytes(4, "little"))
            return True

    RV_M_ISA.run = staticmethod(run)
