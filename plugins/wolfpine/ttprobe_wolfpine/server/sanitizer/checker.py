"""A core's watcher with the checks on: it hands each access to the check that it concerns."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ttprobe_wolfpine.exchange import CheckOrder
from ttprobe_wolfpine.server.inside import buffers
from ttprobe_wolfpine.server.inside.buffers import PUSHED, Buffer, counter_at
from ttprobe_wolfpine.server.inside.kernels import Kernels
from ttprobe_wolfpine.server.inside.processors import BUFFER_OF_ORIGIN, Watched
from ttprobe_wolfpine.server.inside.transfers import Transfer
from ttprobe_wolfpine.server.inside.watcher import Watcher
from ttprobe_wolfpine.server.noc.commands import ATOMIC, READ, Command
from ttprobe_wolfpine.server.riscv.ports import NOC_REGISTERS
from ttprobe_wolfpine.server.riscv.processor import Place
from ttprobe_wolfpine.server.sanitizer.counts import Counts
from ttprobe_wolfpine.server.sanitizer.credits import Credits
from ttprobe_wolfpine.server.sanitizer.extents import Extents
from ttprobe_wolfpine.server.sanitizer.flights import Flights, actor_of
from ttprobe_wolfpine.server.sanitizer.ledger import Actor, Ledger
from ttprobe_wolfpine.server.sanitizer.pages import Pages

_COMMAND_BYTES, _SOURCE, _TARGET = 0x800, 0x00, 0x0C
_NOC_BYTES, _COUNTERS = 0x10000, range(0x200, 0x2F8)


class Checker(Watcher):
    def __init__(
        self, core: Any, name: str, l1_base: int, order: CheckOrder, zeroed: set[tuple[str, int]]
    ) -> None:
        super().__init__(core, name, l1_base)
        self._floor = order["floor"]
        self.ledger = Ledger(core.tile.clock)
        self._counts, self.flights = Counts(self.buffers, self.ledger), Flights(self.ledger)
        self.pages = Pages(self.reader.l1, zeroed, self.ledger)
        self._credits = Credits(self.buffers, self.ledger)
        self.extents = Extents(self, self.ledger)
        self._known: dict[Watched, set[int]] = defaultdict(set)
        """The buffers whose pointers each processor has read."""
        self._origins: dict[int, int] = {}
        """Of the addresses in the NoC's command registers."""
        self._command = 0
        for processor in (self.reader, self.writer):
            processor.track_origins()

    def start(self, kernels: Kernels) -> None:
        super().start(kernels)
        self.pages.start(self.buffers.defined, self._floor)

    def reads_table(self, processor: Watched, index: int, field: int) -> None:
        if field in (buffers.READ_POINTER, buffers.WRITE_POINTER, buffers.LIMIT):
            self._known[processor].add(index)

    def loads(self, processor: Watched, address: int, size: int) -> None:
        super().loads(processor, address, size)
        if address < len(processor.l1):
            if address >= self.l1_base or address in self.signals:
                self._hears(processor, address)
            if address >= self.l1_base or address & size - 1 or processor.origin in BUFFER_OF_ORIGIN:
                self._plain(processor, "loads from", address, size)
        elif counter := counter_at(address):
            self._counts.looks(processor, self.buffers[counter[0]], counter[1], address)
        elif address in NOC_REGISTERS and (offset := address % _NOC_BYTES) in _COUNTERS:
            self.flights.sees_counter(
                (address - NOC_REGISTERS.start) // _NOC_BYTES, offset - _COUNTERS.start >> 2
            )

    def _hears(self, processor: Watched, address: int) -> None:
        is_signal = address in self.signals and self.signals[address][0] is not processor
        self.flights.hears(processor, is_signal=is_signal)
        if is_signal:
            self._counts.hears(processor)
        self._credits.loads(address)

    def stores(self, processor: Watched, address: int, size: int, value: int) -> None:
        super().stores(processor, address, size, value)
        if address in NOC_REGISTERS:
            self._origins[address] = processor.stored_origin
            self._command = address - address % _COMMAND_BYTES
        elif address < len(processor.l1):
            is_same = processor.l1[address : address + size] == value.to_bytes(4, "little")[:size]
            self._plain(processor, "stores to", address, size, writes=True, changes=not is_same)

    def ends(self, processor: Watched) -> None:
        self.flights.ends(processor)

    def counts(self, processor: Watched, place: Place, index: int, counter: int, value: int) -> range:
        pages, buffer = super().counts(processor, place, index, counter, value), self.buffers[index]
        actor = Actor(processor, place)
        self._counts.moves(actor, buffer, counter, pages)
        for span in buffer.spans(pages):
            (self.flights.pushes if counter == PUSHED else self.flights.pops)(actor, buffer, *span)
            self.pages.moves(actor, buffer, counter, *span)
        return pages

    def tensix_touches(
        self, processor: Watched, place: Place, start: int, size: int, *, writes: bool
    ) -> None:
        doing = "packs into" if writes else "unpacks" if processor.role == "unpack" else "adds to"
        actor = Actor(processor, place)
        if buffer := self.extents.here(actor, doing, range(start, start + size), 0, self._known[processor]):
            self._touches(actor, doing, buffer, start, start + size, writes=writes)
            if writes:
                self.pages.written(start, start + size)

    def issues(self, command: Command, noc: int) -> Transfer | None:
        if not (transfer := super().issues(command, noc)):
            return None
        actor, is_read = actor_of(transfer), command.kind == READ
        source, target = (self._origins.get(self._command + register, 0) for register in (_SOURCE, _TARGET))
        local, remote = (target, source) if command.kind in (READ, ATOMIC) else (source, target)
        if command.kind != ATOMIC and command.size:
            doing = "reads into" if is_read else "writes from"
            buffer = self.extents.here(actor, doing, range(transfer.start, transfer.end), local)
            self._touches(actor, doing, buffer, transfer.start, transfer.end, writes=is_read)
            if buffer and not is_read:
                self.pages.sends(actor, buffer, transfer.start)
        doing = "reads" if is_read else "writes"
        span = range(command.remote, command.remote + (4 if command.kind == ATOMIC else command.size))
        transfer.news = self._credits.news() if transfer.is_signal else None
        to_a_tensor = False
        for peer in command.peers:
            theirs = self.extents.there(actor, doing, span, remote, peer.interface)
            to_a_tensor |= not theirs and (peer.tile_kind == "D" or not transfer.is_signal)
            other = peer.interface.core and peer.interface.core.watcher
            if isinstance(other, Checker) and is_read:
                other.flights.is_read(actor, other._name_of(span), span)
            if isinstance(other, Checker) and other is not self and not (is_read or transfer.is_signal):
                other.flights.expects(transfer)
                if filled := other.buffers.at(span.start):
                    popped = self._credits.known.get(filled, 0)
                    self._credits.fills(actor, doing, filled, span, popped, f" of {other.name}")
        self.flights.issues(transfer, to_a_tensor=to_a_tensor)
        return transfer

    def receives(self, transfer: Transfer) -> None:
        super().receives(transfer)
        self.flights.receives(transfer, {self.reader, self.writer})
        start = transfer.command.remote
        if transfer.news:
            self._credits.receives(start, transfer.news)
        if transfer.command.kind != ATOMIC and (buffer := self.buffers.at(start)):
            self.pages.overwrites(actor_of(transfer), "writes", buffer, start, start + transfer.command.size)
            self.pages.written(start, start + transfer.command.size)

    def is_answered(self, transfer: Transfer) -> None:
        super().is_answered(transfer)
        if transfer.command.kind == READ and self.buffers.at(transfer.start):
            self.pages.written(transfer.start, transfer.end)

    def _plain(
        self,
        processor: Watched,
        doing: str,
        address: int,
        size: int,
        *,
        writes: bool = False,
        changes: bool = True,
    ) -> None:
        actor = Actor(processor, processor.place)
        if address & size - 1:
            said = f"{doing} {address:#x} at {{0}}, which is misaligned for {size} bytes"
            self.ledger.add("misaligned", said, actor, did_harm=True)
        buffer = self.extents.here(actor, doing, range(address, address + size), processor.origin)
        if changes:
            self._touches(actor, doing, buffer, address, address + size, writes=writes)
        if buffer and writes:
            self.pages.written(address, address + size)

    def _touches(
        self, actor: Actor, doing: str, buffer: Buffer | None, start: int, end: int, *, writes: bool
    ) -> None:
        where = f"buffer {buffer.index}" if buffer else self.word_name(start)
        (self.flights.overwrites if writes else self.flights.uses)(actor, doing, where, start, end)
        if buffer:
            (self.pages.overwrites if writes else self.pages.uses)(actor, doing, buffer, start, end)
        if buffer and writes:
            self._credits.fills(
                actor, doing, buffer, range(start, end), self._counts.popped(actor.processor, buffer)
            )

    def _name_of(self, span: range) -> str:
        buffer = self.buffers.at(span.start)
        return f"buffer {buffer.index} of {self.name}" if buffer else f"{span.start:#x} of {self.name}"
