"""Which bytes of a core's circular buffers were written, and whose turn each page is."""

from __future__ import annotations

from collections.abc import Collection

from ttprobe.plugin import POISON
from ttprobe_wolfpine.server.inside.buffers import POPPED, PUSHED, Buffer
from ttprobe_wolfpine.server.sanitizer.ledger import Actor, Ledger

_UNWRITTEN, _FRESH, _POPPED = b"\0", b"\1", b"\2"


class Pages:
    def __init__(self, l1: memoryview, zeroed: Collection[tuple[str, int]], ledger: Ledger) -> None:
        """`zeroed` has the kind and the buffer of each suspect whose bytes are to be zeros."""
        self._l1, self._zeroed, self._ledger = l1, zeroed, ledger
        self.suspects = Ledger(ledger.clock)
        self._states = bytearray()
        self._pushed_blank: dict[tuple[int, int], Actor] = {}
        self._sent_late: dict[tuple[int, int], tuple[Actor, Actor]] = {}
        """Pages that a kernel popped and then sent. That is a race only if another refills them."""

    def start(self, buffers: list[Buffer], floor: int | None) -> None:
        self._states = bytearray(max((buffer.end for buffer in buffers), default=0))
        for buffer in buffers:
            size = buffer.end - buffer.start
            if ("unwritten", buffer.index) in self._zeroed:
                self._l1[buffer.start : buffer.end] = bytes(size)
            elif floor and buffer.end <= floor and not buffer.is_shared:  # or an earlier op's data would do
                self._l1[buffer.start : buffer.end] = (POISON * (size // len(POISON) + 1))[:size]

    def written(self, start: int, end: int) -> None:
        end = min(end, len(self._states))
        self._states[start:end] = _FRESH * (end - start)

    def overwrites(self, actor: Actor, doing: str, buffer: Buffer, start: int, end: int) -> None:
        """Only who has waited for a page that was pushed may change it."""
        if buffer.counts[PUSHED] <= buffer.counts[POPPED] or buffer.is_shared:
            return
        pages = range(buffer.page_at(start), min(buffer.page_at(end - 1) + 1, buffer.pages))
        page = next(filter(buffer.is_filled, pages), None)
        if page is None or buffer.is_taken_by(actor.processor):
            return
        where, sender = (buffer.start, buffer.end), actor.processor.watcher.name
        is_remote = actor.processor.l1.obj is not self._l1.obj
        is_landing = doing == "writes"  # over the NoC, perhaps from this same core
        if is_landing and (pusher := self._pushed_blank.get((buffer.index, page))):
            said = f"pushes a page of buffer {buffer.index} at {{0}}"
            said += f" before the data which {sender} sends from {{1}} has landed"
            self._ledger.add("not_landed", said, pusher, actor, by_counts=buffer, unless_tensor=where)
        else:
            said = f"{doing} page {page} of buffer {buffer.index}{' of another core' * is_remote} at {{0}}"
            said += ", which was pushed and is not yet popped"
            self._ledger.add("overwritten", said, actor, by_counts=buffer, unless_tensor=where, did_harm=True)

    def uses(self, actor: Actor, doing: str, buffer: Buffer, start: int, end: int) -> None:
        states, size = self._states, buffer.page_bytes
        unwritten = states.find(_UNWRITTEN, start, end)
        if unwritten < 0 and states[start : start + 1] != _POPPED:
            return
        page = buffer.page_at(max(unwritten, start))
        is_whole = states.find(_FRESH, first := buffer.start + page * size, first + size) < 0
        part = "a page" if is_whole else "bytes"
        said = f"{doing} {part} of buffer {buffer.index} at {{0}} that nothing wrote"
        said += " since it was last popped" * (unwritten < 0)
        actors = [actor]
        if pusher := self._pushed_blank.get((buffer.index, page)):
            said += f"; {pusher.processor.title} pushed it at {{1}}"
            actors.append(pusher)
        if unwritten >= 0 or pusher:  # a kernel may keep a part of a page, or send a popped one on
            self.suspects.add(
                "stale" if unwritten < 0 else "unwritten",
                said,
                *actors,
                by_counts=buffer if unwritten < 0 else None,
                unless_tensor=(buffer.start, buffer.end),
                buffer=buffer.index,
            )

    def sends(self, actor: Actor, buffer: Buffer, start: int) -> None:
        page, popped_at = buffer.page_at(start), buffer.movers[POPPED].get(actor.processor)
        if popped_at and self._states[start : start + 1] == _POPPED and not buffer.is_filled(page):
            self._sent_late[buffer.index, page] = Actor(actor.processor, popped_at), actor

    def moves(self, actor: Actor, buffer: Buffer, counter: int, start: int, end: int) -> None:
        if counter == PUSHED:
            for first in range(start, end, buffer.page_bytes):
                self._pushed_blank.pop(key := (buffer.index, buffer.page_at(first)), None)
                self._refills(actor, buffer, key[1])
                if self._states.find(_FRESH, first, first + buffer.page_bytes) < 0:
                    self._pushed_blank[key] = actor
                    if ("stale", buffer.index) in self._zeroed:
                        self._l1[first : first + buffer.page_bytes] = bytes(buffer.page_bytes)
        elif not buffer.is_shared:
            self._states[start:end] = self._states[start:end].replace(_FRESH, _POPPED)

    def _refills(self, actor: Actor, buffer: Buffer, page: int) -> None:
        late = self._sent_late.pop((buffer.index, page), None)
        if late and late[0].processor is not actor.processor:
            said = f"pops a page of buffer {buffer.index} at {{0}} before the write from {{1}} reads it, "
            said += "and the page is refilled. Put the pop after that write and its barrier"
            where = buffer.start, buffer.end
            self._ledger.add("popped_in_flight", said, *late, by_counts=buffer, unless_tensor=where)
