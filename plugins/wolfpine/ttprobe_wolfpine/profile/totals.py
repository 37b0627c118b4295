"""Adds a call's launches up by source line. Cycles are of one core: the mean over those that ran a kernel."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ttprobe_wolfpine.exchange import Sampled
from ttprobe_wolfpine.source_lines import SourceLines

PROCESSORS = ("reader", "writer", "unpack", "math", "pack")


class Step(NamedTuple):
    """What a processor is at."""

    source: str | None
    call: str | None
    waiting: str | None


@dataclass
class LineTotal:
    processor: str
    source: str | None
    """None for the code that starts and ends a kernel."""
    cycles: dict[str | None, float] = field(default_factory=lambda: defaultdict(float))
    """By what it waited for; None is busy."""
    calls: dict[str | None, float] = field(default_factory=lambda: defaultdict(float))
    critical: int = 0
    in_flight: int = 0

    @property
    def total(self) -> float:
        return sum(self.cycles.values())

    @property
    def call(self) -> str | None:
        return max(self.calls, key=self.calls.__getitem__)


class Totals:
    def __init__(self, lines: SourceLines) -> None:
        self._lines = lines
        self.paths: dict[str, str] = {}
        """By the name that a `source` gives the file."""
        self.lines: dict[tuple[str, str | None], LineTotal] = {}
        self.programs = self.in_kernels = self.launching = 0
        self._lead_in = self._tail = 0
        self.engines: dict[str, float] = dict.fromkeys(("matrix", "vector"), 0.0)
        self.bytes = Counter[str]()
        self.core_cycles = Counter[str]()
        self.fair_cycles: dict[str, float] = defaultdict(float)
        """A core -> the mean core's cycles in the programs that it ran."""
        self.core_busy = Counter[str]()
        self.fair_busy: dict[str, float] = defaultdict(float)
        """Likewise, of the cycles in which its processors did not wait."""
        self.most_waits = Counter[tuple[str, str | None]]()
        """How often one core's processor waited for each thing in one launch, at most."""

    @property
    def cycles(self) -> int:
        """The call's `time`."""
        return self.in_kernels + self.launching - self._lead_in - self._tail

    def add(self, launch: Sampled) -> list[Step]:
        """Returns the step of each of its places."""
        before, during, after = launch["phases"]
        self._lead_in, self._tail = self._lead_in if self.programs else before, after
        self.programs += 1
        self.in_kernels += during
        self.launching += before + after
        cores = len(launch["ends"]) or 1
        self.bytes.update(launch["bytes"])
        for engine, cycles in launch["engines"].items():
            self.engines[engine] += cycles / cores
        self._lines.prepare(place["site"] for place in launch["places"])
        steps = []
        for place in launch["places"]:
            line = self._lines.line(place["site"])
            step = Step(
                line and f"{self._name(line.path)}:{line.number}", line and line.call, place["waiting"]
            )
            key = place["processor"], step.source
            total = self.lines.get(key) or self.lines.setdefault(key, LineTotal(*key))
            total.cycles[step.waiting] += place["cycles"] / cores
            total.calls[step.call] += place["cycles"] / cores
            total.critical += place["critical"]
            total.in_flight = max(total.in_flight, place["in_flight"])
            steps.append(step)
        self._add_cores(launch, steps)
        return steps

    def _add_cores(self, launch: Sampled, steps: list[Step]) -> None:
        ends, busy = launch["ends"], Counter[str]()
        for core, processor, numbers in launch["tracks"]:
            waits = [steps[number].waiting for number in numbers[2::3]]
            self.most_waits |= Counter((processor, waiting) for waiting in waits)
            spans = zip(numbers[::3], numbers[1::3], waits, strict=True)
            busy[core] += sum(last - first for first, last, waiting in spans if not waiting)
        self.core_cycles.update(ends)
        self.core_busy.update(busy)
        for fair, whole in ((self.fair_cycles, sum(ends.values())), (self.fair_busy, busy.total())):
            for core in ends:
                fair[core] += whole / len(ends)

    def of(self, processor: str) -> list[LineTotal]:
        return [line for line in self.lines.values() if line.processor == processor]

    def sources(self) -> str:
        found = {}
        for name, path in self.paths.items():
            with contextlib.suppress(OSError):  # a kernel that was a string has no file
                found[name] = {"path": path, "text": Path(path).read_text("utf-8-sig", errors="replace")}
        return json.dumps(found)

    def _name(self, path: str) -> str:
        """As little of its path as tells it from the files before it."""
        parts = path.split(os.sep)
        names = (os.sep.join(parts[-count:]) for count in range(1, len(parts) + 1))
        return next((name for name in names if self.paths.setdefault(name, path) == path), path)
