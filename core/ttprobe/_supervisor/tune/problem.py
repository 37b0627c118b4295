"""Splits a space into the problems that are tuned apart, and keeps the account of one."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, cast

from ttprobe._contract.records import CaseRecord, Params, TuneRecord
from ttprobe._contract.span import Grid, Span, size_of
from ttprobe._results.tuning import candidates, duration, fastest, passing
from ttprobe._supervisor.tune.search import Search

_MOST_SKIPS_PER_CASE = 20
_MOST_ERRORS_PER_CASE = 10
"""Neither is counted against the budget, since nothing was measured; but the search must end."""


def split(grids: Sequence[Grid], names: Sequence[str], most: int) -> list[tuple[Params, list[Grid]]] | None:
    """Each combination of the values of `names`, in the probe's order, and its grids. None if over `most`."""
    problems: dict[str, tuple[Params, list[Grid]]] = {}
    for grid in grids:
        own = [name for name in names if name in grid]
        sweeps = [grid[name] for name in own]
        if any(isinstance(each, Span) for each in sweeps) or math.prod(map(size_of, sweeps)) > most:
            return None
        for values in itertools.product(*cast(list[list[Any]], sweeps)):
            params = dict(zip(own, values, strict=True))
            narrowed = {**grid, **{name: [value] for name, value in params.items()}}
            problems.setdefault(key_of(params, names), (params, []))[1].append(narrowed)
        if len(problems) > most:
            return None
    return list(problems.values())


def key_of(params: Mapping[str, Any], names: Sequence[str]) -> str:
    return repr([params.get(name) for name in names])


class Problem:
    def __init__(self, params: Params, grids: Sequence[Grid], budget: int, seed: int) -> None:
        self.params = params
        self.search = Search(grids, seed)
        self.cases: dict[str, list[CaseRecord]] = {}
        """Case id -> its latest records."""
        self.result: TuneRecord | None = None
        """Set once there is a winner."""
        self.words: list[str] | None = None
        """What `probe run` needs to run the winner alone, if that can be typed."""
        self._budget = budget
        self._counts = Counter[str]()

    @property
    def ran(self) -> int:
        """The cases that count against the budget."""
        return self._counts["ran"]

    @property
    def records(self) -> list[CaseRecord]:
        return [record for case in self.cases.values() for record in case]

    def learn(self, case: list[CaseRecord]) -> None:
        best = fastest(case)
        if case[0]["case_id"] not in self.cases:
            self.search.tell(case[0]["params"], duration(best) if best else None)
            self._counts[_kind(case)] += 1
        self.cases[case[0]["case_id"]] = case

    def ask(self, waiting: int = 0) -> Params | None:
        """The next configuration, if the budget has room for it beside those that are `waiting` to run."""
        if self.ran + waiting >= self._budget or self.gave_up:
            return None
        return self.search.ask((self.ran + waiting) / self._budget)

    @property
    def gave_up(self) -> bool:
        counts = self._counts
        return (
            counts["skip"] >= _MOST_SKIPS_PER_CASE * self._budget
            or counts["refused"] + counts["error"] >= _MOST_ERRORS_PER_CASE * self._budget
            # Most likely a slip in the probe, which no other case will be spared.
            or (counts["error"] >= max(self._budget, _MOST_ERRORS_PER_CASE) and not self.ran)
        )

    @property
    def is_cut_short(self) -> bool:
        return self.gave_up and self.ran < self._budget and len(self.cases) < self.search.size

    def ranked(self) -> list[CaseRecord]:
        """Each passing case's fastest record, from the fastest."""
        return passing(filter(None, map(fastest, self.cases.values())))

    def among(self) -> str:
        """Tells the cases that a winner was chosen from."""
        passed = sorted(record["case_id"] for record in self.ranked())
        ran = sum(_kind(case) == "ran" for case in self.cases.values())
        return hashlib.sha256(repr([ran, passed]).encode()).hexdigest()[:16]


def _kind(case: list[CaseRecord]) -> str:
    tried = [record for record in candidates(case) if record["status"] != "skip"]
    if not tried:
        return "skip"
    if any(record["status"] != "error" for record in tried):
        return "ran"
    return "refused" if all(str(record["message"]).startswith("ttnn: ") for record in tried) else "error"
