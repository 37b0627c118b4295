"""What was found on one core in one launch."""

from __future__ import annotations

from typing import Any, NamedTuple

from ttprobe_wolfpine.exchange import Fault
from ttprobe_wolfpine.server.inside.buffers import Buffer
from ttprobe_wolfpine.server.inside.processors import Watched
from ttprobe_wolfpine.server.riscv.processor import Place


class Actor(NamedTuple):
    processor: Watched
    place: Place

    @property
    def site(self) -> Any:
        return self.processor.site(self.place)


class _Entry(NamedTuple):
    cycle: int
    fault: Fault
    by_counts: Buffer | None


class Ledger:
    def __init__(self, clock: Any) -> None:
        self.clock = clock
        self._entries: dict[tuple[str, Actor, int], _Entry] = {}

    def add(
        self,
        kind: str,
        text: str,
        *actors: Actor,
        by_counts: Buffer | None = None,
        unless_tensor: tuple[int, int] | None = None,
        buffer: int = -1,
        did_harm: bool = False,
    ) -> None:
        """The first actor is at fault. `by_counts` is a buffer whose counts said which page is meant."""
        key = kind, actors[0], by_counts.index if by_counts else buffer
        if key in self._entries:
            self._entries[key].fault["did_harm"] |= did_harm
        else:
            processor = actors[0].processor
            sites = [actor.site for actor in actors]
            fault = Fault(
                kind=kind, text=text, sites=sites, processor=processor.title, cores=[processor.watcher.name]
            )
            fault["did_harm"] = did_harm
            if unless_tensor:
                fault["unless_tensor"] = unless_tensor
            if buffer >= 0:
                fault["buffer"] = buffer
            self._entries[key] = _Entry(self.clock.current_cycle, fault, by_counts)

    def faults(self, *, has_ended: bool) -> list[tuple[int, Fault]]:
        """Each with its cycle. Until a launch ends, a compute kernel's pointers run ahead of its counts."""
        return [
            (cycle, fault)
            for (kind, actor, _), (cycle, fault, buffer) in self._entries.items()
            if not buffer or (buffer.follows_its_counts() if has_ended else not buffer.is_resized)
            # A kernel may add to its own pushed page, and only later show that it takes it too.
            if not (buffer and kind == "overwritten" and buffer.is_taken_by(actor.processor))
        ]
