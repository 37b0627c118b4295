"""A call's processors over time, as the trace events that Perfetto and the HTML report read."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from ttprobe_sim.findings import Launch
from ttprobe_sim.profile.totals import PROCESSORS, Step, numbered

_MOST_EVENTS = 500_000
_LINE = -1
"""In place of a zone's depth."""


class Timeline:
    def __init__(self, words: Any) -> None:
        """`words` is the simulator's timeline, of which each launch names its parts."""
        self._words = words
        self._events: list[str] = []
        self._cores: dict[str, int] = {}
        self._threads: set[tuple[int, int]] = set()
        self._now: int | None = None
        self._end = 0
        self.cut_at: int | None = None

    def add(self, launch: Launch, steps: list[Step]) -> None:
        before, during, after = launch["phases"]
        start = 0 if self._now is None else self._now + before
        self._now, self._end = start + during + after, start + during
        if self.cut_at is not None:
            return
        spans = np.concatenate([np.empty((0, 5), np.int32), *self._spans(launch, steps)])
        spans = spans[np.argsort(spans[:, 0], kind="stable")]
        room = max(_MOST_EVENTS - len(self._events), 0)
        until = int(spans[room, 0]) if len(spans) > room else launch["sampled"]["spans_until"]
        if until < during:
            self.cut_at = start + until

        @functools.cache
        def opening(number: int, core: int, depth: int) -> str:
            thread = self._thread(core, steps[number].processor, is_for_zones=depth != _LINE)
            return _compact({"ph": "X", "pid": core, "tid": thread, **_about(steps[number], depth)})[:-1]

        for first, last, number, core, depth in spans[:room].tolist():
            self._events.append(f'{opening(number, core, depth)},"ts":{start + first},"dur":{last - first}}}')

    def text(self) -> str:
        cut = {} if self.cut_at is None else {"cut_at": self.cut_at}
        about = json.dumps({"unit": "simulated cycles", "cycles": self._end, **cut})
        return f'{{"traceEvents": [{",".join(self._events)}], "otherData": {about}}}'

    def _spans(self, launch: Launch, steps: list[Step]) -> Iterator[Any]:
        """A row is a start, an end, a step, a core and a depth."""
        lines = numbered([(step.source, step.waiting) for step in steps])
        depths = np.array([len(step.zones) for step in steps])
        zones = [numbered([step.zones[: at + 1] for step in steps]) for at in range(depths.max(initial=0))]
        for core in launch["sampled"]["cores"]:
            for processor in core["processors"].values():
                spans = self._words[slice(*processor["spans"])].reshape(-1, 3)
                yield _joined(spans, lines, self._core(core["name"]), _LINE)
                for depth, same in enumerate(zones):
                    yield _joined(spans[depths[spans[:, 2]] > depth], same, self._core(core["name"]), depth)

    def _core(self, name: str) -> int:
        if name not in self._cores:
            self._cores[name] = len(self._cores) + 1
            self._add(ph="M", name="process_name", pid=self._cores[name], args={"name": name})
        return self._cores[name]

    def _thread(self, core: int, processor: str, *, is_for_zones: bool) -> int:
        thread = PROCESSORS.index(processor) + (len(PROCESSORS) if is_for_zones else 0)
        if (core, thread) not in self._threads:
            self._threads.add((core, thread))
            name = f"{processor} zones" if is_for_zones else processor
            self._add(ph="M", name="thread_name", pid=core, tid=thread, args={"name": name})
        return thread

    def _add(self, **event: Any) -> None:
        self._events.append(_compact(event))


def _compact(event: dict[str, Any]) -> str:
    return json.dumps(event, separators=(",", ":"))


def _about(step: Step, depth: int) -> dict[str, Any]:
    if depth != _LINE:
        return {"name": step.zones[depth][0], "cat": "zone", "args": {"waiting": None, "call": None}}
    return {
        "name": step.source or "(the kernel's start or end)",
        "cat": "waiting" if step.waiting else "busy",
        "args": {"waiting": step.waiting, "call": step.call},
    }


def _joined(spans: Any, same: Any, core: int, depth: int) -> Any:
    """Spans that follow each other become one, if `same` has one number for their steps."""
    first, last, step = spans.T
    begins = np.ones(len(first), bool)
    begins[1:] = (first[1:] != last[:-1]) | (same[step[1:]] != same[step[:-1]])
    columns = first[begins], last[np.roll(begins, -1)], step[begins], np.int32(core), np.int32(depth)
    return np.column_stack(np.broadcast_arrays(*columns))
