"""A call's processors over time, as the trace events that Perfetto and the HTML report read."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ttprobe_wolfpine.exchange import Sampled
from ttprobe_wolfpine.profile.totals import PROCESSORS, Step

_MOST_EVENTS = 200_000


class Timeline:
    def __init__(self) -> None:
        self._events: list[str] = []
        self._cores: dict[str, int] = {}
        self._now: int | None = None
        self._end = 0
        self.cut_at: int | None = None

    def add(self, launch: Sampled, steps: list[Step]) -> None:
        before, during, after = launch["phases"]
        start = 0 if self._now is None else self._now + before
        self._now, self._end = start + during + after, start + during
        if self.cut_at is not None:
            return
        spans = sorted(
            (first, self._core(core), PROCESSORS.index(processor), last, step)
            for core, processor, numbers in launch["tracks"]
            for first, last, step in _joined(numbers, steps)
        )
        room = max(_MOST_EVENTS - len(self._events), 0)
        if len(spans) > room:
            self.cut_at = start + spans[room][0]
        for first, core, thread, last, step in spans[:room]:
            self._add(
                ph="X",
                pid=core,
                tid=thread,
                ts=start + first,
                dur=last - first,
                name=step.source or "(the kernel's start or end)",
                cat="waiting" if step.waiting else "busy",
                args={"waiting": step.waiting, "call": step.call},
            )

    def text(self) -> str:
        about = json.dumps({"unit": "simulated cycles", "cycles": self._end})
        return f'{{"traceEvents": [{",".join(self._events)}], "otherData": {about}}}'

    def _core(self, name: str) -> int:
        if name not in self._cores:
            pid = self._cores[name] = len(self._cores) + 1
            self._add(ph="M", name="process_name", pid=pid, args={"name": name})
            for thread, processor in enumerate(PROCESSORS):
                self._add(ph="M", name="thread_name", pid=pid, tid=thread, args={"name": processor})
        return self._cores[name]

    def _add(self, **event: Any) -> None:
        self._events.append(json.dumps(event, separators=(",", ":")))


def _joined(numbers: list[int], steps: list[Step]) -> Iterator[tuple[int, int, Step]]:
    """Spans that follow each other on one line become one."""
    held: tuple[int, int, Step] | None = None
    for first, last, number in zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True):
        step = steps[number]
        if held and (held[1], held[2].source, held[2].waiting) == (first, step.source, step.waiting):
            held = held[0], last, held[2]
            continue
        if held:
            yield held
        held = first, last, step
    if held:
        yield held
