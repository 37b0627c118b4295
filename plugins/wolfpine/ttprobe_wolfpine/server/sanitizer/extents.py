"""Whether an access stays inside its circular buffer. One outside all buffers is noted, for the worker."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from ttprobe_wolfpine.exchange import WRITING, Access
from ttprobe_wolfpine.server.inside.buffers import Buffer
from ttprobe_wolfpine.server.inside.processors import BUFFER_OF_ORIGIN
from ttprobe_wolfpine.server.inside.watcher import Watcher
from ttprobe_wolfpine.server.sanitizer.ledger import Actor, Ledger

_LARGEST_ARGUMENT = 1 << 32


class Extents:
    def __init__(self, watcher: Watcher, ledger: Ledger) -> None:
        self._watcher, self._buffers, self._ledger = watcher, watcher.buffers, ledger
        self._spans: dict[tuple[str, Actor, str, int], list[list[int]]] = defaultdict(list)

    def accesses(self) -> list[Access]:
        return [
            Access(
                doing=doing,
                site=actor.site,
                processor=actor.processor.title,
                core=self._watcher.name,
                bank=bank,
                origin=origin,
                spans=[(start, end) for start, end in spans],
            )
            for (doing, actor, bank, origin), spans in self._spans.items()
        ]

    def here(
        self, actor: Actor, doing: str, span: range, origin: int, known: Collection[int] = ()
    ) -> Buffer | None:
        """The buffer that it is in. A Tensix unit has no origin, only the buffers `known` to its thread."""
        meant = self._meant(origin)
        found = (
            meant if meant and meant.start <= span.start < meant.end else self._buffers.at(span.start, known)
        )
        if known and found and found.index not in known:
            below = [self._buffers[index] for index in known if 0 < self._buffers[index].end <= span.start]
            meant = max(below, key=lambda buffer: buffer.end, default=None)
        self._check(actor, doing, span, origin, meant or found, self._watcher.name)
        return found

    def there(self, actor: Actor, doing: str, span: range, origin: int, interface: Any) -> Buffer | None:
        """The far end of a transfer. A multicast may also reach cores that lack the buffer."""
        bank = getattr(interface.memory, "name", "a place outside the grid")
        if interface.shipped.tile_kind == "D":
            self._note(actor, doing, span, origin, bank)
            return None
        theirs = interface.core.watcher.buffers if interface.core else self._buffers
        if (buffer := self._meant(origin)) and theirs[buffer.index].start == buffer.start:
            buffer = max(buffer, theirs[buffer.index], key=lambda each: each.end)
        buffer = buffer or theirs.at(span.start) or self._buffers.at(span.start)
        self._check(actor, doing, span, origin, buffer, bank)
        return buffer

    def _meant(self, origin: int) -> Buffer | None:
        return self._buffers[BUFFER_OF_ORIGIN[origin]] if origin in BUFFER_OF_ORIGIN else None

    def _check(
        self, actor: Actor, doing: str, span: range, origin: int, buffer: Buffer | None, bank: str
    ) -> None:
        if not buffer:
            if span.start >= self._watcher.l1_base:
                self._note(actor, doing, span, origin, bank)
            return
        past, before = span.stop - buffer.end, buffer.start - span.start
        if (past <= 0 and before <= 0) or buffer.is_resized:
            return
        whose = f" of {bank}" * (bank != self._watcher.name)
        said, reach = f"{doing} buffer {buffer.index}{whose} at {{0}}, ", None
        if not buffer.pages:
            said += "which the program does not define here"
        else:
            said += f"up to {past:,} bytes past the end" if past > 0 else f"{before:,} bytes before the start"
            said += f" of its {buffer.pages} page{'s' * (buffer.pages > 1)}"
            if neighbour := self._buffers.at(max(span.start, buffer.end) if past > 0 else span.start):
                said += f", in buffer {neighbour.index}"
            reach = min(span.start, buffer.start), max(span.stop, buffer.start + 1)
        writes = doing in WRITING
        self._ledger.add(
            "stray_write" if writes else "stray_read", said, actor, unless_tensor=reach, did_harm=writes
        )

    def _note(self, actor: Actor, doing: str, span: range, origin: int, bank: str) -> None:
        spans = self._spans[doing, actor, bank, origin if 0 < origin < _LARGEST_ARGUMENT else 0]
        if spans and spans[-1][0] <= span.start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], span.stop)
        else:
            spans.append([span.start, span.stop])
