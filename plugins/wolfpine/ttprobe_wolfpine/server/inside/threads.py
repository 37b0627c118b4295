"""A Tensix thread runs behind its RISC-V. This keeps, with each instruction, the place that it came from."""

from __future__ import annotations

from typing import Any

from framework.pe.tensix.frontend import TensixFrontend
from framework.pe.tensix.util import TensixInstructionDecoder

from ttprobe_wolfpine.server.riscv.processor import Place

UNPACK, MATH, PACK = range(3)
_NOWHERE: Place = (0, ())
_SOURCES_FREE, _SOURCES_VALID = (5, 6), (7, 8)
"""Conditions of STALLWAIT."""


class Thread:
    """It takes over the methods by which its frontend fills and empties its three queues."""

    def __init__(self, frontend: TensixFrontend, processor: Any) -> None:
        self._frontend, self._processor = frontend, processor
        self.places: tuple[list[Place], ...] = [], [], []
        self._expanding = self._replaying = _NOWHERE
        self.issued = 0
        self.latest: dict[int, Place] = {}
        """By opcode."""
        self.last = _NOWHERE
        for stage in ("mop", "replay", "wait_gate"):
            setattr(frontend, f"push_{stage}_instruction", getattr(self, f"_push_{stage}"))
            setattr(frontend, f"pop_{stage}_instruction", getattr(self, f"_pop_{stage}"))

    def next_place(self) -> Place | None:
        macros, replays, gate = self.places
        return gate[0] if gate else replays[0] if replays else macros[0] if macros else None

    def is_executing(self) -> bool:
        backend = self._frontend.backend
        own = (backend.unpacker_units, (backend.matrix_unit, backend.vector_unit), (backend.packer_unit,))
        return any(unit.busy_until is not None for unit in own[self._frontend.thread_id])

    def awaited(self) -> int | None:
        """The thread that holds this one up, if one does."""
        frontend = self._frontend
        gate, number = frontend.wait_gate, frontend.thread_id
        if gate.latch_wait and (wait := gate.latchedWaitInstruction):
            if wait.isSemaphoreMode():
                if not (found := gate._latched_semaphore_reason()):
                    return None
                return MATH if number != MATH else PACK if found[1] == 1 else UNPACK
            for conditions, holder in ((_SOURCES_FREE, MATH), (_SOURCES_VALID, UNPACK)):
                unmet = (
                    wait.getConditionCheck(n) and not gate._check_blackhole_condition(n) for n in conditions
                )
                if holder != number and any(unmet):
                    return holder
        if number == UNPACK:
            units = frontend.backend.unpacker_units
            is_held = (units[0].blocked or units[1].blocked) and units[0].busy_until is units[
                1
            ].busy_until is None
            return MATH if is_held else None
        if number == MATH and frontend.wait_gate_instruction_fifo:
            name = TensixInstructionDecoder.getInstructionInfo(frontend.wait_gate_instruction_fifo[0])["name"]
            return UNPACK if gate.whichSrcBankBlocksFPUInstruction(name) else None
        return None

    def skip(self, count: int) -> None:
        """So many instructions of one opcode have issued."""
        gate, places = self._frontend.wait_gate_instruction_fifo, self.places[2]
        self.last = self.latest[gate[0] >> 24] = places[count - 1]
        self.issued += count
        del gate[:count], places[:count]

    def _push_mop(self, instruction: int) -> None:
        self._frontend.mop_instruction_fifo.append(instruction)
        self.places[0].append((self._processor.pc, self._processor.callers))

    def _push_replay(self, instruction: int) -> None:
        self._frontend.replay_instruction_fifo.append(instruction)
        self.places[1].append(self._expanding)

    def _push_wait_gate(self, instruction: int) -> None:
        self._frontend.wait_gate_instruction_fifo.append(instruction)
        self.places[2].append(self._replaying)

    def _pop_mop(self) -> Any:
        if not self.places[0]:
            return None
        self._expanding = self.places[0].pop(0)
        return self._frontend.mop_instruction_fifo.pop(0)

    def _pop_replay(self) -> Any:
        if not self.places[1]:
            return None
        self._replaying = self.places[1].pop(0)
        return self._frontend.replay_instruction_fifo.pop(0)

    def _pop_wait_gate(self) -> Any:
        instruction = self._frontend.wait_gate_instruction_fifo.pop(0)
        self.last = self.latest[instruction >> 24] = self.places[2].pop(0)
        self.issued += 1
        return instruction
