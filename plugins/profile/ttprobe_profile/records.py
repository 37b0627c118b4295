"""Reads a case record's `ops` and `profile`, whatever shape a file from elsewhere gives them.

All text is safe to print, and a figure that is no finite number is None.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ttprobe.records import items, number, part, text, time_of, unit_text

BUSY = "busy"
ALL = "all"
"""The job of a kernel that does the same on all of its program's cores."""


@dataclass(frozen=True)
class Tensor:
    shape: str
    dtype: str
    placement: str


@dataclass(frozen=True)
class Op:
    place: int
    """In the record, from 1."""
    name: str
    source: str
    status: str
    count: int
    message: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    time: float | None
    timing: dict[str, Any]
    """Its `time`, as stored."""
    share: float | None
    error: float | None
    """Relative L2. Infinite, and so the worst, if it was judged and has no figure."""
    accumulated: float | None
    l1_bytes: float | None
    fidelity: str
    cores: float | None
    roofline: float | None
    bound: str
    phase: str = ""
    """Of a script."""

    @property
    def is_wrong(self) -> bool:
        return self.status in ("fail", "error")

    @property
    def unit(self) -> str:
        return unit_text(self.timing.get("unit"))


@dataclass(frozen=True)
class Line:
    """Also the total of a zone, or of a function of the kernel API. Those have a name."""

    source: str
    processor: str
    cycles: float | None
    share: float | None
    call: str
    waiting: dict[str, float]
    critical: float
    job: str
    name: str

    @property
    def who(self) -> str:
        return processor_in(self.job, self.processor)


@dataclass(frozen=True)
class Processor:
    name: str
    busy: float | None
    waiting: dict[str, float]
    critical: float
    """This and the next are known only within a job."""
    file: str
    traffic: tuple[str, ...]

    @property
    def states(self) -> dict[str, float]:
        """`BUSY` or a kind of wait -> cycles."""
        found: dict[str, float] = defaultdict(float, {} if self.busy is None else {BUSY: self.busy})
        for what, cycles in self.waiting.items():
            found[kind_of_wait(what)] += cycles
        return dict(found)


@dataclass(frozen=True)
class Job:
    name: str
    cores: frozenset[tuple[int, int]]
    processors: list[Processor]


@dataclass(frozen=True)
class Profile:
    bound: str
    summary: str
    advice: str
    cycles: float | None
    cores: float | None
    programs: float | None
    processors: list[Processor]
    jobs: list[Job]
    """Empty where all cores do the same."""
    lines: list[Line]
    """Led by the summary's, and then by the critical path."""
    zones: list[Line]
    calls: list[Line]
    engines: dict[str, float]
    noc_bytes: float | None
    dram_bytes: float | None
    slowest_core: str
    slowest_cycles: float | None
    mean_cycles: float | None


def is_profiled(record: Mapping[str, Any]) -> bool:
    return bool(part(record, "profile") or _mappings(record, "ops"))


def ops_of(record: Mapping[str, Any]) -> list[Op]:
    return [
        Op(
            place=place,
            name=_text(op, "name"),
            source=_text(op, "source"),
            status=_text(op, "status"),
            count=max(1, int(_figure(op, "count") or 1)),
            message=_text(op, "message"),
            inputs=_tensors(op, "inputs"),
            outputs=_tensors(op, "outputs"),
            time=time_of(op),
            timing=part(op, "time"),
            share=_figure(op, "share"),
            error=_error(part(op, "accuracy")),
            accumulated=_error(part(op, "accumulated")),
            l1_bytes=_figure(op, "l1_bytes"),
            fidelity=_text(op, "fidelity"),
            cores=_figure(op, "cores"),
            roofline=_figure(part(op, "roofline"), "share"),
            bound=_text(part(op, "roofline"), "bound"),
            phase=_text(op, "phase"),
        )
        for place, op in enumerate(_mappings(record, "ops"), 1)
    ]


def profile_of(record: Mapping[str, Any]) -> Profile | None:
    if not (stored := part(record, "profile")):
        return None
    slowest = part(stored, "slowest_core")
    core = ",".join(map(text, items(slowest, "core")[:3]))
    return Profile(
        bound=_text(stored, "bound"),
        summary=_text(stored, "summary"),
        advice=_text(stored, "advice"),
        cycles=_figure(stored, "cycles"),
        cores=_figure(stored, "cores"),
        programs=_figure(stored, "programs"),
        processors=_processors(stored),
        jobs=[
            Job(_text(each, "name"), _cores(each), _processors(each)) for each in _mappings(stored, "jobs")
        ],
        lines=_ranked_lines(stored),
        zones=_lines(stored, "zones"),
        calls=_lines(stored, "calls"),
        engines=_figures(stored, "engines"),
        noc_bytes=_figure(stored, "noc_bytes"),
        dram_bytes=_figure(stored, "dram_bytes"),
        slowest_core=f"({core})" if core else "",
        slowest_cycles=_figure(slowest, "cycles"),
        mean_cycles=_figure(slowest, "mean"),
    )


def processor_in(job: str, processor: str) -> str:
    return processor if job in ("", ALL) else f"{processor} {job}"


def _processors(stored: Mapping[str, Any]) -> list[Processor]:
    return [
        Processor(
            name=_text(each, "name"),
            busy=_figure(each, "busy"),
            waiting=_figures(each, "waiting"),
            critical=_figure(each, "critical") or 0,
            file=_text(each, "file"),
            traffic=tuple(map(text, items(each, "traffic"))),
        )
        for each in _mappings(stored, "processors")
    ]


def _cores(job: Mapping[str, Any]) -> frozenset[tuple[int, int]]:
    return frozenset(
        (core[0], core[1])
        for core in items(job, "cores")
        if isinstance(core, list)
        and len(core) == 2
        and all(type(at) is int and 0 <= at < 1000 for at in core)
    )


def _lines(stored: Mapping[str, Any], name: str) -> list[Line]:
    return [
        Line(
            source=_text(each, "source"),
            processor=_text(each, "processor"),
            cycles=_figure(each, "cycles"),
            share=_figure(each, "share"),
            call=_text(each, "call"),
            waiting=_figures(each, "waiting"),
            critical=_figure(each, "critical") or 0,
            job=_text(each, "job"),
            name=_text(each, "name"),
        )
        for each in _mappings(stored, name)
    ]


def _ranked_lines(stored: Mapping[str, Any]) -> list[Line]:
    lines = _lines(stored, "lines")
    if "calls" in stored or not lines:
        return lines
    # An older record has the limiting processor's first, in the order of their cycles.
    named = max(
        (line for line in lines if line.processor == lines[0].processor), key=lambda line: line.critical
    )
    return sorted(lines, key=lambda line: (line is not named, -line.critical))


def kind_of_wait(what: str) -> str:
    """Without the buffer's number, which means something else in each program."""
    return re.sub(r"\bbuffer [0-9]+", "a buffer", what)


def _mappings(stored: Mapping[str, Any], name: str) -> list[dict[str, Any]]:
    return [each for each in items(stored, name) if isinstance(each, dict)]


def _text(stored: Mapping[str, Any], name: str) -> str:
    return "" if stored.get(name) is None else text(stored[name])


def _figure(stored: Mapping[str, Any], name: str) -> float | None:
    return number(stored.get(name))


def _error(accuracy: Mapping[str, Any]) -> float | None:
    error = _figure(accuracy, "rel_l2")
    return math.inf if error is None and "rel_l2" in accuracy else error


def _figures(stored: Mapping[str, Any], name: str) -> dict[str, float]:
    found = part(stored, name).items()
    return {text(key): value for key, value in found if number(value) is not None}


def _tensors(op: Mapping[str, Any], name: str) -> tuple[Tensor, ...]:
    return tuple(
        Tensor(_text(each, "shape") or "-", _text(each, "dtype"), _text(each, "placement"))
        for each in _mappings(op, name)
    )
