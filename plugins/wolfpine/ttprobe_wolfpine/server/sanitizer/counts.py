"""A kernel may push only what it has reserved, and pop only what it has waited for.

It may also know from another buffer or a semaphore that there is room, or data. That counts as well.
"""

from __future__ import annotations

from collections import defaultdict, deque
from typing import NamedTuple

from ttprobe_wolfpine.server.inside.buffers import POPPED, PUSHED, Buffer, Buffers
from ttprobe_wolfpine.server.inside.processors import Watched
from ttprobe_wolfpine.server.riscv.waiting import Poll
from ttprobe_wolfpine.server.sanitizer.ledger import Actor, Ledger

_MOST_LOOKS = 64
_WORDS = {
    PUSHED: ("pushes", "to", "reserved", "over_pushed"),
    POPPED: ("pops", "from", "waited for", "over_popped"),
}

_Knowledge = dict[tuple[int, int], int]
"""The least that each counter of each buffer is known to have reached."""


class _Look(NamedTuple):
    """A load of a counter. How many pages the kernel asked for shows in which values would make it wait."""

    seen: int
    poll: Poll
    actor: Actor

    def holds_out_for(self, count: int) -> bool:
        return self.seen >= count and self.poll.would_wait(count - 1 & 0xFFFF)


class Counts:
    def __init__(self, buffers: Buffers, ledger: Ledger) -> None:
        self._buffers, self._ledger = buffers, ledger
        self._looks: dict[tuple[Watched, int, int], deque[_Look]] = defaultdict(deque)
        self._seen: dict[Watched, _Knowledge] = defaultdict(dict)
        """By each kernel, in the counter itself."""
        self._implied: dict[Watched, _Knowledge] = defaultdict(dict)
        self._told: dict[tuple[int, int], _Knowledge] = {}
        """What the last to move each counter knew as it did."""

    def looks(self, processor: Watched, buffer: Buffer, counter: int, address: int) -> None:
        implied, own = self._implied[processor.leader], (buffer.index, counter)
        self._seen[processor.leader][own] = buffer.counts[counter]
        for key, count in self._told.get(own, {}).items():
            if key != own and count > implied.get(key, 0):
                implied[key] = count
        looks = self._looks[processor, buffer.index, counter]
        if looks and looks[-1].poll.is_repeated_by(processor):
            looks.pop()
        if len(looks) < _MOST_LOOKS:
            looks.append(
                _Look(buffer.counts[counter], Poll(processor, address), Actor(processor, processor.place))
            )

    def hears(self, processor: Watched) -> None:
        """A semaphore could tell it anything."""
        self._implied[processor.leader] = {
            (index, counter): count
            for index, each in self._buffers.items()
            for counter, count in each.counts.items()
        }

    def popped(self, processor: Watched, buffer: Buffer) -> int:
        """As far as its kernel knows."""
        key = buffer.index, POPPED
        return max(self._seen[processor.leader].get(key, 0), self._implied[processor.leader].get(key, 0))

    def moves(self, actor: Actor, buffer: Buffer, counter: int, pages: range) -> None:
        implied, other = self._implied[actor.processor.leader], PUSHED + POPPED - counter
        implied[buffer.index, counter] = pages.stop
        known = self._told[buffer.index, counter] = dict(implied)
        for key, count in self._seen[actor.processor.leader].items():
            known[key] = max(count, known.get(key, 0))
        needed = pages.stop - (buffer.pages if counter == PUSHED else 0)  # of the other counter
        looks = self._looks[actor.processor, buffer.index, other]
        is_sure = 0 < needed <= implied.get((buffer.index, other), 0) or not (pages and buffer.pages)
        if not (is_sure or any(look.holds_out_for(needed) for look in reversed(looks))):
            verb, way, asked, kind = _WORDS[counter]
            said = f"{verb} {len(pages)} page{'s' * (len(pages) > 1)} {way} buffer {buffer.index} at {{0}}"
            where = buffer.start, buffer.end
            if grant := _most_granted(looks, needed, len(pages)):
                said += f", but {asked} only {grant[0]}, at {{1}}"
                self._ledger.add(kind, said, actor, grant[1], unless_tensor=where)
            elif known.get((buffer.index, other), 0) < needed:
                self._ledger.add(kind, f"{said} that it has not {asked}", actor, unless_tensor=where)
        while looks and looks[0].seen <= needed:
            looks.popleft()


def _most_granted(looks: deque[_Look], needed: int, pages: int) -> tuple[int, Actor] | None:
    """The wait that covers the most of these pages, if one covers any and all waits were kept."""
    for lacking in range(1, pages) if len(looks) < _MOST_LOOKS else ():
        for look in looks:
            if look.holds_out_for(needed - lacking):
                return pages - lacking, look.actor
    return None
