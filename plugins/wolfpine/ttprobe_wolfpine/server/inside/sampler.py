"""Notes, whenever it may have changed, where each of a core's five processors is and what it waits for."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

from framework.pe.tensix.util import TensixInstructionDecoder

from ttprobe_wolfpine.server.inside.buffers import PUSHED, counter_at
from ttprobe_wolfpine.server.inside.processors import Watched
from ttprobe_wolfpine.server.inside.threads import MATH, PACK, UNPACK
from ttprobe_wolfpine.server.inside.transfers import Transfer
from ttprobe_wolfpine.server.inside.watcher import Watcher
from ttprobe_wolfpine.server.noc.commands import ATOMIC, READ, WRITE
from ttprobe_wolfpine.server.riscv.ports import NOC_REGISTERS
from ttprobe_wolfpine.server.riscv.processor import Place
from ttprobe_wolfpine.server.riscv.waiting import loop_of

_THREADS = ("the unpacker", "math", "the packer")
_NOC_COUNTERS = {0x200: "NoC atomics", 0x208: "NoC reads"}
_BOOKKEEPING = ("SETRWC", "INCRWC", "CLEARDVALID", "GATESRCRST", "SFPNOP")
_COMMAND_READY, _OUTSTANDING = 0x40, range(0x240, 0x280)


class Span(NamedTuple):
    start: int
    end: int
    place: Place
    waiting: str | None
    supplier: Watched | None
    """Whose work ended the wait. None for a wait on its own transfers."""


class _Track:
    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.state: tuple[Place, int | None] | None = None
        """The place, and the address or the Tensix thread that it waits for."""
        self.since = 0
        self.polled: int | None = None
        self.loop_place: Place = (0, ())
        self.loop: dict[int, tuple[int, int]] = {}
        """Each address that it polls: the instruction that does, and what it held as the wait went on."""
        self.ended_by: int | None = None
        self.loads: dict[int, tuple[int, int]] = {}
        self.last_kind = READ
        self.held_at = -1
        """How many instructions its thread had issued when another began to hold it up."""


class Sampler:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher, watcher.sampler = watcher, self
        self.tracks = {processor: _Track() for processor in watcher.processors}
        self._numbered = [(number, *pair) for number, pair in enumerate(self.tracks.items(), UNPACK - 2)]
        self.unanswered: Counter[tuple[Watched, int]] = Counter()
        """By processor and kind of command."""
        self.in_flight: dict[tuple[Watched, Place], int] = {}
        """The most transfers that were in flight as a wait for them began."""
        self.engines: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()
        backend = watcher.core.tile.tensix_coprocessor.getBackend()
        self._engines = {"matrix": backend.matrix_unit, "vector": backend.vector_unit}
        self._is_working = dict.fromkeys(self._engines, False)

    def loads(self, processor: Watched, address: int) -> None:
        track = self.tracks[processor]
        now, before = (address, processor.effects), track.loads.get(processor.pc)
        track.loads[processor.pc] = now
        # A load of data is looked into only when it comes round again.
        may_wait = track.polled is not None or now == before or address >= NOC_REGISTERS.start
        loop = loop_of(processor, may_store=False) if may_wait else None
        if not (loop and address in loop.polled):
            if track.polled is not None:
                changed = (at for at, (_, value) in track.loop.items() if _word(processor, at) != value)
                track.ended_by = next(changed, track.polled)
            track.polled = None
            return
        track.loop = {at: (pc, _word(processor, at)) for at, pc in loop.polled.items()}
        if track.polled not in loop.polled:
            track.polled, track.loop_place, track.ended_by = address, processor.place, None
            key = processor, processor.place
            kind = READ if self._wait(processor, track.polled)[0] == "NoC reads" else WRITE
            self.in_flight[key] = max(self.in_flight.get(key, 0), self.unanswered[processor, kind])

    def issues(self, transfer: Transfer) -> None:
        command = transfer.command
        self.tracks[transfer.processor].last_kind = command.kind
        self.unanswered[transfer.processor, command.kind] += bool(transfer.unanswered)
        if command.kind != ATOMIC:
            self.bytes["noc"] += command.size
            self.bytes["dram"] += command.size * any(peer.tile_kind == "D" for peer in command.peers)

    def sample(self, cycle: int) -> None:
        for name, unit in self._engines.items():
            if unit.next_instruction:
                self._is_working[name] = _is_work(unit.next_instruction[0][0])
            if unit.next_instruction or unit.busy_until is not None:
                self.engines[name] += self._is_working[name]
        for number, processor, track in self._numbered:
            state = self._of_thread(number, track) if number >= UNPACK else None
            if not state and processor.returns_to:
                state = (processor.place, None) if track.polled is None else (track.loop_place, track.polled)
            if state != track.state:
                self._close(processor, track, cycle)
                track.state, track.since = state, cycle

    def finish(self, cycle: int) -> None:
        for processor, track in self.tracks.items():
            self._close(processor, track, cycle)

    def _of_thread(self, number: int, track: _Track) -> tuple[Place, int | None] | None:
        """A compute processor is where its Tensix thread is, while that has work."""
        thread = self.watcher.threads[number]
        if number != UNPACK and track.held_at == thread.issued:  # only an issue ends such a wait
            return track.state
        place = thread.next_place()
        awaited = thread.awaited() if place or number == UNPACK else None
        if not place and (awaited is not None or thread.is_executing()):
            place = thread.last
        track.held_at = -1 if awaited is None else thread.issued
        return (place, awaited) if place else None

    def _close(self, processor: Watched, track: _Track, cycle: int) -> None:
        if track.state:
            place, awaited = track.state
            if awaited in track.loop and track.ended_by is not None:  # of all that a loop polls
                awaited = track.ended_by
                place = track.loop[awaited][0], place[1]
            track.spans.append(Span(track.since, cycle, place, *self._wait(processor, awaited)))

    def _wait(self, processor: Watched, awaited: int | None) -> tuple[str | None, Any]:
        watcher = self.watcher
        if awaited is None:
            return None, None
        if awaited in (UNPACK, MATH, PACK):
            return _THREADS[awaited], watcher.compute[awaited]
        if counter := counter_at(awaited):
            found = watcher.supplier(*counter, processor)
            supplier = found[0] if found and found[0] is not processor else None
            return f"{'data' if counter[1] == PUSHED else 'room'} in buffer {counter[0]}", supplier
        if awaited < len(processor.l1):
            return watcher.word_name(awaited), watcher.signals.get(awaited, (None,))[0]
        if awaited not in NOC_REGISTERS:  # a Tensix semaphore
            other = UNPACK if processor.role == "math" else MATH
            return _THREADS[other], watcher.compute[other]
        if (register := awaited & 0x7FF) == _COMMAND_READY:
            return "the NoC to take a command", None
        if register in _OUTSTANDING and self.tracks[processor].last_kind == READ:
            return "NoC reads", None
        return _NOC_COUNTERS.get(register, "NoC writes"), None


def _word(processor: Watched, address: int) -> int:
    is_in_l1 = address < len(processor.l1)
    return (
        int.from_bytes(processor.l1[address : address + 4], "little") if is_in_l1 else processor.peek(address)
    )


def _is_work(instruction: int) -> bool:
    """The matrix unit also steps the counters by which the vector unit finds its rows."""
    return TensixInstructionDecoder.getInstructionInfo(instruction)["name"] not in _BOOKKEEPING
