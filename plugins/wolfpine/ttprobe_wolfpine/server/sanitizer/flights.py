"""Transfers in flight.

One counts as in flight until its core has seen that it is not, as a barrier does. So a missing barrier is
found even where the data happened to be in time.
"""

from __future__ import annotations

from ttprobe_wolfpine.server.inside.buffers import Buffer
from ttprobe_wolfpine.server.inside.processors import Watched
from ttprobe_wolfpine.server.inside.transfers import Transfer, overlapping
from ttprobe_wolfpine.server.noc.commands import READ, WRITE
from ttprobe_wolfpine.server.sanitizer.ledger import Actor, Ledger

_MOST_KEPT = 512
_WRITES_ACKNOWLEDGED, _READS_ANSWERED, _WRITES_SENT = 1, 2, (8, 9, 10, 11)
_OUTSTANDING, _OUTGOING = range(16, 32), range(32, 48)
"""The NoC's counters, by number. The last two have one for each transaction id."""


def actor_of(transfer: Transfer) -> Actor:
    return Actor(transfer.processor, transfer.place)


class Flights:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._reads: list[Transfer] = []
        self._writes: list[Transfer] = []
        self._outputs: list[Transfer] = []
        """Writes to tensors, until they are acknowledged. No other core waits for those."""
        self._incoming: list[Transfer] = []
        self._unheard: dict[Transfer, set[Watched]] = {}
        """Other cores' writes that have landed, and who here has looked at no signal since."""

    def issues(self, transfer: Transfer, *, to_a_tensor: bool) -> None:
        if to_a_tensor and transfer.command.kind == WRITE and transfer.unanswered:
            self._outputs = [*self._outputs[-_MOST_KEPT:], transfer]
        if transfer.command.kind in (READ, WRITE):
            kept = self._reads if transfer.command.kind == READ else self._writes
            kept.append(transfer)
            del kept[:-_MOST_KEPT]

    def expects(self, transfer: Transfer) -> None:
        self._incoming.append(transfer)

    def receives(self, transfer: Transfer, listeners: set[Watched]) -> None:
        if transfer in self._incoming:
            self._incoming.remove(transfer)
            self._unheard[transfer] = listeners
            if len(self._unheard) > _MOST_KEPT:
                del self._unheard[next(iter(self._unheard))]

    def sees_counter(self, noc: int, counter: int) -> None:
        def counts(transfer: Transfer) -> bool:
            return transfer.noc == noc and (counter < 16 or transfer.command.transaction == counter & 15)

        if counter == _READS_ANSWERED or counter in _OUTSTANDING:
            self._reads = [each for each in self._reads if each.unanswered or not counts(each)]
        if counter in (_WRITES_ACKNOWLEDGED, *_WRITES_SENT, *_OUTSTANDING, *_OUTGOING):
            self._writes = [each for each in self._writes if not (each.is_sent and counts(each))]
        if counter == _WRITES_ACKNOWLEDGED or counter in _OUTSTANDING:
            self._outputs = [each for each in self._outputs if each.unanswered or not counts(each)]

    def hears(self, processor: Watched, *, is_signal: bool) -> None:
        """It loads a word that another may have written, by which it could learn of all that has landed."""
        if is_signal:
            for kept in (self._writes, self._outputs):
                kept[:] = [each for each in kept if each.unserved or each.processor is not processor]
        for transfer, listeners in list(self._unheard.items()):
            listeners.discard(processor)
            if not listeners:
                del self._unheard[transfer]

    def pushes(self, actor: Actor, buffer: Buffer, start: int, end: int) -> None:
        said = f"pushes a page of buffer {buffer.index} at {{0}}"
        if read := overlapping(self._reads, start, end):
            said += (
                " while the read into it from {1} is in flight. Put noc_async_read_barrier() before the push"
            )
            self._ledger.add("pushed_in_flight", said, actor, actor_of(read), by_counts=buffer)
        elif write := self._not_landed(actor.processor, start, end):
            said += f" {_early(write)}"
            self._ledger.add("not_landed", said, actor, actor_of(write), by_counts=buffer)

    def pops(self, actor: Actor, buffer: Buffer, start: int, end: int) -> None:
        """A page that another processor sends on may be popped, if that one keeps it from being refilled."""
        own = [write for write in self._writes if write.processor is actor.processor]
        if write := overlapping(own, start, end):
            said = (
                f"pops a page of buffer {buffer.index} at {{0}} while the write from {{1}} still reads it. "
                "Put noc_async_write_barrier() or noc_async_writes_flushed() before the pop"
            )
            where = buffer.start, buffer.end
            self._ledger.add(
                "popped_in_flight", said, actor, actor_of(write), by_counts=buffer, unless_tensor=where
            )

    def uses(self, actor: Actor, doing: str, where: str, start: int, end: int) -> None:
        if read := overlapping(self._reads, start, end):
            said = f"{doing} {where} at {{0}} while the read into it from {{1}} is in flight"
            self._ledger.add("used_in_flight", said, actor, actor_of(read), did_harm=bool(read.unanswered))
        elif self._incoming and (write := self._not_landed(None, start, end)):
            self._ledger.add(
                "not_landed",
                f"{doing} {where} at {{0}} {_early(write)}",
                actor,
                actor_of(write),
                did_harm=True,
            )

    def is_read(self, actor: Actor, where: str, span: range) -> None:
        """Over the NoC, by this core or another."""
        if read := overlapping(self._reads, span.start, span.stop):
            said = f"reads {where} at {{0}} while the read into it from {{1}} is in flight"
            self._ledger.add("used_in_flight", said, actor, actor_of(read))

    def overwrites(self, actor: Actor, doing: str, where: str, start: int, end: int) -> None:
        if write := self._still_read(actor.processor, start, end):
            said = f"{doing} {where} at {{0}} while the write from {{1}} still reads it"
            self._ledger.add("reused_in_flight", said, actor, actor_of(write), did_harm=not write.is_sent)

    def ends(self, processor: Watched) -> None:
        data = [each for each in self._writes if not each.is_signal]
        for kept, what in ((self._outputs, "write"), (data, "write"), (self._reads, "read")):
            own = [each for each in kept if each.processor is processor]
            if own:
                said = (
                    f"ends with {len(own)} {what}{'s' * (len(own) > 1)} in flight, the last from {{0}}. "
                    f"Put noc_async_{what}_barrier() at its end"
                )
                self._ledger.add("ended_in_flight", said, actor_of(own[-1]))

    def _still_read(self, processor: Watched, start: int, end: int) -> Transfer | None:
        """Another processor may have learnt in some other way that a write has left.

        A semaphore's few bytes leave before any later transfer can be answered, so they need no barrier.
        """
        for write in self._writes:
            if write.start < end and start < write.end:
                is_own_data = write.processor is processor and not write.is_signal
                if is_own_data or not write.is_sent:
                    return write
        return None

    def _not_landed(self, listener: Watched | None, start: int, end: int) -> Transfer | None:
        unheard = (each for each, listeners in self._unheard.items() if listener in listeners)
        for write in (*self._incoming, *unheard):
            if write.command.remote < end and start < write.command.remote + write.command.size:
                return write
        return None


def _early(write: Transfer) -> str:
    return f"without knowing that the data which {write.processor.watcher.name} sends from {{1}} has landed"
