"""Adds a call's launches up. Cycles are of one core: the mean over those that do the same job."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ttprobe_sim.findings import Launch, SampledCore, SampledPlace
from ttprobe_sim.profile.jobs import Work, jobs_among
from ttprobe_sim.profile.zones import Zones
from ttprobe_sim.source_lines import SourceLines

KERNELS = {"reader": ("reader",), "writer": ("writer",), "compute": ("unpack", "math", "pack")}
PROCESSORS = tuple(name for names in KERNELS.values() for name in names)

Job = frozenset[str] | None
"""Its cores, or None for all of a program's."""


class Step(NamedTuple):
    """What a processor is at."""

    processor: str
    source: str | None
    """None for the code that starts and ends a kernel."""
    call: str | None
    waiting: str | None
    zones: tuple[tuple[str, str], ...] = ()
    """The name and the source of each, the outermost first."""


@dataclass
class Spent:
    cycles: float = 0
    critical: int = 0
    in_flight: int = 0


class _Figures(NamedTuple):
    """Of one core, at each of a launch's steps."""

    cycles: Any
    critical: Any


class Totals:
    def __init__(self, lines: SourceLines, words: Any) -> None:
        """`words` is the simulator's timeline, of which each launch names its parts."""
        self._lines, self._words, self._zones = lines, words, Zones()
        self._known: dict[tuple[Any, ...], Step] = {}
        self.paths: dict[str, str] = {}
        """By the name that a `source` gives the file."""
        self.spent: dict[tuple[Job, Step], Spent] = defaultdict(Spent)
        self.leading: dict[Step, Spent] = defaultdict(Spent)
        """Likewise, of each kernel's job with the most of its program's critical path."""
        self.traffic: dict[tuple[Job, str], set[str]] = defaultdict(set)
        self.cores: dict[Job, set[str]] = defaultdict(set)
        self.programs = self.in_kernels = self.launching = 0
        self.engines: dict[str, float] = dict.fromkeys(("matrix", "vector"), 0.0)
        self.bytes = Counter[str]()
        self.core_cycles = Counter[str]()
        self.fair_cycles: dict[str, float] = defaultdict(float)
        """A core -> the mean cycles of those with its jobs, in the programs that it ran."""
        self.core_busy = Counter[str]()
        self.fair_busy: dict[str, float] = defaultdict(float)
        """Likewise, of the cycles in which its processors did not wait."""
        self.most_waits = Counter[tuple[str, str | None]]()
        """How often one core's processor waited for each thing in one launch, at most."""

    @property
    def cycles(self) -> int:
        return self.in_kernels + self.launching

    def add(self, whole: Launch) -> list[Step]:
        """Returns the step of each of its places."""
        (_, during, _), launch = whole["phases"], whole["sampled"]
        self.programs += 1
        self.in_kernels += during
        self.bytes.update(launch["bytes"])
        self._lines.prepare(place["site"] for place in launch["places"])
        of_places, in_flight = list(map(self._step, launch["places"])), Counter[Step]()
        for step, place in zip(of_places, launch["places"], strict=True):
            in_flight[step] = max(in_flight[step], place["in_flight"])
            awaited = step.processor, step.waiting
            self.most_waits[awaited] = max(self.most_waits[awaited], place["most_waits"])
        if cores := {core["name"]: core for core in launch["cores"] if core["processors"]}:
            self._add_cores(cores, numbered(of_places), in_flight)
        return of_places

    def _add_cores(self, cores: dict[str, SampledCore], numbers: Any, in_flight: Counter[Step]) -> None:
        steps = list(in_flight)
        figures = {name: self._figures(core, numbers, len(steps)) for name, core in cores.items()}
        is_busy = np.array([step.waiting is None for step in steps])
        kinds: dict[str, tuple[Job, ...]] = dict.fromkeys(cores, ())
        for kernel, processors in KERNELS.items():
            is_own = np.array([step.processor in processors for step in steps])
            lines = numbered([(step.processor, step.source, step.zones) for step in steps])
            works = [
                Work(
                    name,
                    frozenset(traffic for each in own for traffic in each["traffic"]),
                    np.bincount(lines, figures[name].cycles * is_own),
                    np.bincount(lines, figures[name].cycles * (is_own & is_busy)),
                )
                for name, core in cores.items()
                if (own := [each for role, each in core["processors"].items() if role in processors])
            ]
            jobs = jobs_among(works, is_compute=kernel == "compute")
            leading = max(
                jobs, key=lambda job: _weight([figures[n] for n in job], is_own, is_busy), default=[]
            )
            for members in jobs:
                job = None if len(members) == len(cores) else frozenset(members)
                self.cores[job].update(members)
                kinds |= {name: (*kinds[name], job) for name in members}
                for role, each in cores[members[0]]["processors"].items():
                    if role in processors:
                        self.traffic[job, role].update(each["traffic"])
                cycles, critical = np.sum([figures[name] for name in members], axis=0) * is_own
                for at in np.flatnonzero(cycles):
                    step = steps[at]
                    for spent in [
                        self.spent[job, step],
                        *([self.leading[step]] if members is leading else []),
                    ]:
                        spent.cycles += float(cycles[at]) / len(members)
                        spent.critical += int(critical[at])
                        spent.in_flight = max(spent.in_flight, in_flight[step])
            for name in leading if kernel == "compute" else ():
                for engine, count in cores[name]["engines"].items():
                    self.engines[engine] += count / len(leading)
        for kind in dict.fromkeys(kinds.values()):
            alike = [name for name in cores if kinds[name] == kind]
            self._add_balance(
                {name: max(each["end"] for each in cores[name]["processors"].values()) for name in alike},
                {name: int(figures[name].cycles[is_busy].sum()) for name in alike},
            )

    def _figures(self, core: SampledCore, numbers: Any, count: int) -> _Figures:
        parts = [self._words[slice(*each["totals"])] for each in core["processors"].values()]
        places, *columns = np.concatenate(parts).reshape(-1, 3).T
        return _Figures(*(np.bincount(numbers[places], column, count) for column in columns))

    def _add_balance(self, ends: dict[str, int], busy: dict[str, int]) -> None:
        self.core_cycles.update(ends)
        self.core_busy.update(busy)
        for name in ends:
            self.fair_cycles[name] += sum(ends.values()) / len(ends)
            self.fair_busy[name] += sum(busy.values()) / len(ends)

    def _step(self, place: SampledPlace) -> Step:
        site, waiting = place["site"], place["waiting"] or None
        key = place["processor"], waiting, site and (site[0], *site[1])
        if key not in self._known:
            line = self._lines.line(site)
            zones = self._zones.around(site[0], self._lines.frames(site)) if site else ()
            self._known[key] = Step(
                place["processor"],
                line and f"{self._name(line.path)}:{line.number}",
                line and line.call,
                waiting,
                tuple((zone.name, f"{self._name(zone.path)}:{zone.first}") for zone in zones),
            )
        return self._known[key]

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


def numbered(values: list[Any]) -> Any:
    """Equal ones get one number, in the order of their first."""
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int32)


def _weight(cores: list[_Figures], is_own: Any, is_busy: Any) -> tuple[float, ...]:
    """A job's part of the critical path; then its cores' part; then how much one of them works."""
    cycles, critical = np.sum(cores, axis=0)
    return critical[is_own].sum(), critical.sum(), cycles[is_own & is_busy].sum() / len(cores)
