"""Tells when a RISC-V only polls memory, and puts it at a fixed place in that loop."""

from __future__ import annotations

from ttprobe_wolfpine.server.riscv import decoding
from ttprobe_wolfpine.server.riscv.decoding import DECODED, MASK, SINK
from ttprobe_wolfpine.server.riscv.processor import LOCAL_RAM, Processor

_MOST_STEPS = 100

State = tuple[int, tuple[int, ...]]
"""The program counter and the registers."""


def start_of_wait(processor: Processor) -> State | None:
    """The state at the lowest address of its loop, if it would go round for ever and change nothing."""
    seen: dict[State, int] = {}
    state: State | None = (processor.pc, (*processor.x[:SINK], 0))
    while state and len(seen) < _MOST_STEPS:
        if state in seen:
            return min(list(seen)[seen[state] :])
        seen[state] = len(seen)
        state = _step(processor, *state)
    return None


def _step(processor: Processor, pc: int, x: tuple[int, ...]) -> State | None:
    """None for an instruction that does more than compute or read plain memory."""
    kind, rd, rs1, rs2, immediate, detail = DECODED[int.from_bytes(processor.l1[pc : pc + 4], "little")]
    following, value = pc + 4, 0
    if kind == decoding.CONSTANT:
        value = detail(x[rs1], immediate)
    elif kind in (decoding.REGISTERS, decoding.MULTIPLY):
        value = detail(x[rs1], x[rs2])
    elif kind == decoding.BRANCH:
        following = pc + immediate if detail(x[rs1], x[rs2]) else following
    elif kind == decoding.JUMP:
        following, value = pc + immediate, following
    elif kind == decoding.LOAD:
        address, size = x[rs1] + immediate & MASK, 1 << (detail & 3)
        memory, offset = (
            (processor.l1, address) if address < LOCAL_RAM else (processor.local, address - LOCAL_RAM)
        )
        if offset + size > len(memory):
            return None
        value = int.from_bytes(memory[offset : offset + size], "little", signed=detail < 4) & MASK
    elif kind != decoding.FENCE:
        return None
    return following, x if rd == SINK else (*x[:rd], value, *x[rd + 1 :])
