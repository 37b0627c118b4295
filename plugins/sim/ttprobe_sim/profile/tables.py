"""A call's totals by job and processor: whole, and by line, by call of the kernel API and by zone."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ttprobe_sim.profile.totals import PROCESSORS, Job, Spent, Step, Totals

_MOST_ROWS, _MOST_OF_ONE = 600, 60
"""Of a table, and of one job's processor in it."""


@dataclass(eq=False)
class Row:
    job: Job
    processor: str
    name: Any
    cycles: dict[str | None, float] = field(default_factory=lambda: defaultdict(float))
    """By what it waited for; None is busy."""
    calls: dict[str | None, float] = field(default_factory=lambda: defaultdict(float))
    critical: int = 0
    critical_work: int = 0
    """Without the ends of waits for another processor, which nothing at this line can shorten."""
    in_flight: int = 0

    def add(self, step: Step, spent: Spent) -> None:
        self.cycles[step.waiting] += spent.cycles
        self.calls[step.call] += spent.cycles
        self.critical += spent.critical
        if step.waiting is None or "NoC" in step.waiting:
            self.critical_work += spent.critical
        self.in_flight = max(self.in_flight, spent.in_flight)

    @property
    def total(self) -> float:
        return sum(self.cycles.values())

    @property
    def rank(self) -> tuple[float, ...]:
        return self.critical_work, self.critical, self.total

    @property
    def call(self) -> str | None:
        return max(self.calls, key=self.calls.__getitem__)

    @property
    def waiting(self) -> dict[str, float]:
        return {what: count for what, count in sorted(self.cycles.items(), key=lambda pair: -pair[1]) if what}


class Tables:
    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        self.processors = self._rows(lambda step: [None])
        self.lines = self._rows(lambda step: [step.source])
        self._whole = {(row.job, row.processor): row.total for row in self.processors}
        jobs = dict.fromkeys(row.job for row in self.processors if row.job)
        self.job_names: dict[Job, str] = {job: _letters(at) for at, job in enumerate(jobs)} | {None: "all"}
        """From the one with the most of the critical path."""
        self._is_split = bool(jobs)

    def share(self, row: Row) -> float:
        return row.total / self._whole[row.job, row.processor]

    def fields(self, first: Row | None) -> dict[str, Any]:
        """Of the record. `first` leads its lines."""
        leading = {name: Row(None, name, None) for name in PROCESSORS}
        for step, spent in self._totals.leading.items():
            leading[step.processor].add(step, spent)
        lines = sorted((row for row in self.lines if row.name), key=lambda row: row is not first)
        calls = self._rows(lambda step: [step.call] if step.call else [])
        optional = {
            "zones": self._table(self._rows(lambda step: step.zones), _zone),
            "jobs": self._jobs() if self._is_split else [],
        }
        return {
            "processors": [_processor(row) for row in leading.values() if row.cycles],
            "lines": self._table(lines, lambda row: {"source": row.name, "call": row.call}),
            "calls": self._table(calls, lambda row: {"name": row.name}),
            **{name: rows for name, rows in optional.items() if rows},
        }

    def _rows(self, names: Callable[[Step], Iterable[Any]]) -> list[Row]:
        """Led by what the critical path does."""
        rows: dict[tuple[Job, str, Any], Row] = {}
        for (job, step), spent in self._totals.spent.items():
            for name in names(step):
                key = job, step.processor, name
                (rows.get(key) or rows.setdefault(key, Row(*key))).add(step, spent)
        return sorted(rows.values(), key=lambda row: row.rank, reverse=True)

    def _table(self, rows: list[Row], about: Callable[[Row], dict[str, Any]]) -> list[dict[str, Any]]:
        return [
            {
                **about(row),
                "processor": row.processor,
                **({"job": self.job_names[row.job]} if self._is_split else {}),
                "cycles": row.total,
                "share": self.share(row),
                "critical": row.critical,
                "waiting": row.waiting,
            }
            for row in self._kept(rows)
        ]

    def _kept(self, rows: list[Row]) -> list[Row]:
        """Those with the largest share, of their processor or of the critical path, in their own order."""
        path = self._totals.in_kernels or 1
        seen, kept = Counter[tuple[Job, str]](), set[Row]()
        for row in sorted(rows, key=lambda row: -max(self.share(row), row.critical / path)):
            seen[row.job, row.processor] += 1
            if seen[row.job, row.processor] <= _MOST_OF_ONE and len(kept) < _MOST_ROWS:
                kept.add(row)
        return [row for row in rows if row in kept or row is rows[0]]

    def _jobs(self) -> list[dict[str, Any]]:
        files = self._rows(lambda step: [step.source.rpartition(":")[0]] if step.source else [])
        # The last of each stays.
        main = {(row.job, row.processor): row.name for row in sorted(files, key=lambda row: row.total)}
        rows = sorted(self.processors, key=lambda row: PROCESSORS.index(row.processor))
        return [
            {
                "name": name,
                "cores": sorted(map(coordinates, self._totals.cores[job])),
                "processors": [
                    {
                        **_processor(row),
                        "critical": row.critical,
                        "file": main.get((job, row.processor)),
                        "traffic": sorted(self._totals.traffic[job, row.processor]),
                    }
                    for row in rows
                    if row.job == job
                ],
            }
            for job, name in self.job_names.items()
            if job in self._totals.cores
        ]


def coordinates(core: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", core))]


def _processor(row: Row) -> dict[str, Any]:
    return {"name": row.processor, "busy": row.cycles.get(None, 0), "waiting": row.waiting}


def _zone(row: Row) -> dict[str, Any]:
    name, source = row.name
    return {"name": name, "source": source}


def _letters(number: int) -> str:
    """A to Z, then AA."""
    more, last = divmod(number, 26)
    return (_letters(more - 1) if more else "") + chr(ord("A") + last)
