"""A Tensix thread's way from its RISC-V to a unit. It decides as wolfpine's does, but can sleep."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from framework.pe.tensix.backend import UNMODELLED_BLACKHOLE_INSTRUCTIONS
from framework.pe.tensix.frontend import CORE_PUSH_INFLIGHT_BOUND, WaitGate
from framework.pe.tensix.registers import SrcRegister
from framework.pe.tensix.util import TensixInstructionDecoder

from ttprobe_wolfpine.server.riscv.processor import NEVER, WHEN_WOKEN
from ttprobe_wolfpine.server.shortcuts import bursts
from ttprobe_wolfpine.server.shortcuts.stages import MATRIX, MISC, ONLY_THREADS, SYNC, UNPACKERS, VECTOR

_MOP, _MOP_CFG, _REPLAY = 1, 3, 4
_UNITS = ("MATH", "THCON", "SFPU", "TDMA", "SYNC", "XMOV", "CFG", "PACK", "UNPACK")
_UNFILLED = SrcRegister.SrcClient.Unpackers
_MOST_EXPANSIONS = 1024
_expansions: dict[tuple[int, ...], tuple[int, ...]] = {}


class _Opcode(NamedTuple):
    stage: int | None
    """None for one that wolfpine's backend must see to itself."""
    has_two_units: bool
    needs_a: bool
    needs_b: bool
    takes_mutex: bool


@functools.cache
def _opcode(number: int) -> _Opcode:
    info = TensixInstructionDecoder.getInstructionInfo(number << 24)
    name, unit = info["name"], info["ex_resource"]
    is_usual = unit in _UNITS and name not in UNMODELLED_BLACKHOLE_INSTRUCTIONS
    needs_a, needs_b = (unit == "MATH" and name in each for each in WaitGate.MATH_ALLOWED_CLIENT_INSTRUCTIONS)
    return _Opcode(
        _UNITS.index(unit) if is_usual else None, unit == "UNPACK", needs_a, needs_b, name == "ATGETM"
    )


@functools.cache
def _is_held(opcode: int, block_mask: int) -> bool:
    wait = WaitGate.LatchedInstruction("STALLWAIT", 0, block_mask)
    return bool(wait.doesInstructionMatchBlockMask(TensixInstructionDecoder.getInstructionInfo(opcode << 24)))


@functools.cache
def _is_known(opcode: int) -> bool:
    return bool(TensixInstructionDecoder.isInstructionRecognised(opcode << 24))


@functools.cache
def _bits(mask: int) -> list[int]:
    return [bit for bit in range(15) if mask >> bit & 1]


class Front:
    __slots__ = (
        *("_backend", "_pusher", "_tensix", "gate", "macros", "number"),
        *("replays", "shipped", "shipped_gate", "thread", "waits_for"),
    )

    def __init__(self, tensix: Any, shipped: Any, thread: Any) -> None:
        self._tensix, self._backend, self.shipped, self.thread = tensix, shipped.backend, shipped, thread
        self.number, self.shipped_gate = shipped.thread_id, shipped.wait_gate
        self.macros, self.replays = shipped.mop_instruction_fifo, shipped.replay_instruction_fifo
        self.gate = shipped.wait_gate_instruction_fifo
        self.waits_for = 0
        """The units whose tick could let it go on. Every tick includes `ONLY_THREADS`."""
        self._pusher: Any = None
        """A RISC-V that waits for room in the queues."""

    def pushing(self, processor: Any, plain: Callable[[int, int], bool]) -> Callable[[int, int], bool]:
        tensix, add = self._tensix, self.shipped.push_mop_instruction

        def push(word: int, size: int) -> bool:
            if not _is_known(word >> 24):
                return plain(word, size)
            if self._pusher is processor:
                self._pusher = None
            if (excess := self._excess()) >= 0:
                burst = tensix.burst
                room_at = burst.cycle_of(excess) if burst and burst.front is self else WHEN_WOKEN
                if room_at >= processor.next_issue:  # which is the next cycle
                    if not self._pusher:
                        self._pusher, processor.next_issue = processor, room_at
                    return False
            add(word)
            tensix.due, self.waits_for = 0, ONLY_THREADS
            return True

        return push

    def _excess(self) -> int:
        """One less than the instructions that must leave before there is room."""
        return int(len(self.macros) + len(self.replays) + len(self.gate) - CORE_PUSH_INFLIGHT_BOUND)

    def wake_pusher(self) -> None:
        if (pusher := self._pusher) and (self._tensix.burst or self._excess() < 0):
            self._pusher = None
            if pusher.next_issue != NEVER:
                pusher.next_issue = 0

    def tick(self, cycle: int) -> None:
        if self.macros or self.replays:
            self._expand(cycle)
            if self._pusher:
                self.wake_pusher()
            self.waits_for = self._tick_gate(cycle)
            if self.macros or self.replays:
                self._tensix.soon |= ONLY_THREADS
                self.waits_for = ONLY_THREADS
        else:
            self.waits_for = self._tick_gate(cycle)

    def _tick_gate(self, cycle: int) -> int:
        gate = self.shipped_gate
        if gate.mutex_stall or gate.backend_enforced_stall:
            return ONLY_THREADS
        if wait := gate.latchedWaitInstruction:
            if gate.latch_wait:
                if not self._is_met(wait):
                    return SYNC if wait.opcode == "SEMWAIT" else ONLY_THREADS
                gate.latch_wait, gate.latchedWaitInstruction = False, None
            elif self.gate and _is_held(self.gate[0] >> 24, wait.block_mask):
                gate.latch_wait = True
            elif self._is_met(wait):
                gate.latchedWaitInstruction = None
                return self.issue(cycle, may_burst=True)
            else:
                return self.issue(cycle, may_burst=False) | ONLY_THREADS
            self._tensix.soon |= ONLY_THREADS
            return ONLY_THREADS
        return self.issue(cycle, may_burst=True)

    def _is_met(self, wait: Any) -> bool:
        if wait.opcode == "SEMWAIT":
            return bool(self.shipped_gate.check_for_wait_condition_met())
        return all(map(self.shipped_gate._check_blackhole_condition, _bits(wait.condition_mask)))

    def issue(self, cycle: int, *, may_burst: bool) -> int:
        """Returns what it then waits for."""
        tensix, backend = self._tensix, self._backend
        if not self.gate or (tensix.burst and tensix.burst.front is self):
            return 0
        if (until := backend.thread_issue_block[self.number]) > cycle:
            tensix.alarm(until, ONLY_THREADS)
            return ONLY_THREADS
        index, has_two_units, needs_a, needs_b, takes_mutex = _opcode((word := self.gate[0]) >> 24)
        if index is None:
            backend.issueInstruction(word, self.number)
            tensix.soon |= ONLY_THREADS
        else:
            stage = tensix.stages[index + (word >> 23 & has_two_units)]
            unit, bit = stage.unit, stage.bit
            if bit == MATRIX:
                if (needs_a and backend.srcA[unit.srcABank].allowedClient is _UNFILLED) or (
                    needs_b and backend.srcB[unit.srcBBank].allowedClient is _UNFILLED
                ):
                    return UNPACKERS | MATRIX | MISC
                if tensix.burst:
                    tensix.burst.interrupt()
                elif may_burst and needs_a and bursts.begin(tensix, self, cycle):
                    self.wake_pusher()
                    return 0
            if not unit.issueInstruction(word, self.number):
                if not bit & (MATRIX | VECTOR):
                    return int(bit)
                tensix.soon |= ONLY_THREADS  # these also refuse for a time, with no deadline of their own
                return ONLY_THREADS
            tensix.soon |= bit
            self.shipped_gate.mutex_stall = takes_mutex
        self.shipped.pop_wait_gate_instruction()
        if self._pusher:
            self.wake_pusher()
        return ONLY_THREADS

    def _expand(self, cycle: int) -> None:
        """Each of the two expanders takes one instruction."""
        macro_places, replay_places, gate_places = self.thread.places
        if self.macros:
            opcode = self.macros[0] >> 24
            if opcode == _MOP_CFG:
                self.shipped.mop_expander.clock_tick(cycle)
            else:
                word = self.macros.pop(0)
                words = self._expansion(word) if opcode == _MOP else (word,)
                self.replays += words
                replay_places += [macro_places.pop(0)] * len(words)
        if self.replays:
            word, expander = self.replays[0], self.shipped.replay_expander
            if expander.append_instruction_to_buffer or (word >> 24 == _REPLAY and not _played(word)):
                expander.clock_tick(cycle)
            else:
                words = (word,) if word >> 24 != _REPLAY else _played(word)(expander.replay_buffer)
                del self.replays[0]
                self.gate += words
                gate_places += [replay_places.pop(0)] * len(words)

    def _expansion(self, word: int) -> tuple[int, ...]:
        expander = self.shipped.mop_expander
        if (words := _expansions.get(key := (word, expander.mask_hi, *expander.mop_cfg))) is None:
            if len(_expansions) == _MOST_EXPANSIONS:
                _expansions.clear()
            fields = TensixInstructionDecoder.getInstructionInfo(word)["instr_args"]
            mask, count = (expander.mask_hi << 16) + fields["zmask_lo16"], fields["loop_count"]
            words = _expansions[key] = tuple(
                expander.expand_template_one()
                if fields["mop_type"]
                else expander.expand_template_zero(mask, count)
            )
        return words


@functools.lru_cache(1024)
def _played(word: int) -> Any:
    """From the replay buffer to what this REPLAY takes of it. None for one that fills the buffer."""
    fields = TensixInstructionDecoder.getInstructionInfo(word)["instr_args"]
    indices = [(fields["start_idx"] + step) % 32 for step in range(fields["len"] or 64)]
    return None if fields["load_mode"] else lambda buffer: [buffer[index] for index in indices]
