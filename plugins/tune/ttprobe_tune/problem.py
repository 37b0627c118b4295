"""Splits a space into the problems that are tuned apart, and keeps the account of one."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

from ttprobe.commands import Grid, Params, Span, size_of
from ttprobe.views import CaseRecord
from ttprobe_tune.ranking import are_comparable, baselines, candidates, duration, fastest, key_of, passing
from ttprobe_tune.search import Search
from ttprobe_tune.sizes import are_alike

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


class Problem:
    def __init__(self, params: Params, grids: Sequence[Grid], budget: int, seed: int) -> None:
        self.params = params
        self.search = Search(grids, seed)
        self.layout = self.search.layout
        self.attempts: list[list[CaseRecord]] = []
        self.cases: dict[str, list[CaseRecord]] = {}
        """Case id -> its latest records."""
        self.result: dict[str, Any] | None = None
        """Set once there is a winner."""
        self.words: list[str] | None = None
        """What `probe run` needs to run the winner alone, if that can be typed."""
        self._budget = budget
        self._counts = Counter[str]()
        self._passed: dict[str, CaseRecord] = {}
        """Case id -> its fastest record, in the last attempt that says how fast it is."""

    @property
    def ran(self) -> int:
        """The cases that count against the budget."""
        return self._counts["ran"]

    @property
    def records(self) -> list[CaseRecord]:
        return [record for case in self.cases.values() for record in case]

    def learn(self, case: list[CaseRecord]) -> None:
        best, case_id = fastest(case), case[0]["case_id"]
        if case_id not in self.cases:
            self.search.tell(case[0]["params"], duration(best) if best else None)
            self._counts[_kind(case)] += 1
        self.attempts.append(case)
        self.cases[case_id] = case
        if not (case_id in self._passed and self.rerun_failure(self._passed[case_id])):
            self._passed.pop(case_id, None)
            self._passed |= {case_id: best} if best else {}

    def rerun_failure(self, passed: CaseRecord) -> str | None:
        """The status of a later attempt at it that was not judged, as when its worker was killed."""
        case = self.cases[passed["case_id"]]
        status = next((each for each in case if each["variant"] == passed["variant"]), case[0])["status"]
        return status if status in ("crash", "hang", "error", "skip") else None

    def contenders(self) -> list[CaseRecord]:
        """As `ranked`, but a case that had a rerun_failure keeps its earlier time."""
        return passing(self._passed.values())

    @property
    def is_one_size(self) -> bool:
        return are_alike(list(self.cases.values()), [])

    def ask(self, waiting: int = 0) -> Params | None:
        """The next configuration, if the budget has room for it beside those that are `waiting` to run."""
        if self.ran + waiting >= self._budget or self.gave_up:
            return None
        return self.search.ask()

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
        return self.gave_up and self.ran < self._budget and len(self.cases) < self.layout.size

    def ranked(self) -> list[CaseRecord]:
        """Each passing case's fastest record, from the fastest."""
        return passing(filter(None, map(fastest, self.cases.values())))

    def among(self) -> str:
        """Tells the cases that a winner was chosen from."""
        passed = sorted(record["case_id"] for record in self.ranked())
        ran = sum(_kind(case) == "ran" for case in self.cases.values())
        return hashlib.sha256(repr([ran, passed]).encode()).hexdigest()[:16]

    def record(self, winner: CaseRecord, params: Params) -> dict[str, Any]:
        """The fields of a `tune` record, as docs/results.md describes them."""
        return {
            "space": self.layout.size,
            "cases": self.ran,
            "case_id": winner["case_id"],
            "variant": winner["variant"],
            "time": winner["time"],
            "device": winner["device"],
            "params": params,
            "among": self.among(),
            "problem": self.params,
            "case_ids": list(self.cases),
            "gains": [
                {"variant": each["variant"], "time": each["time"], "gain": duration(each) / duration(winner)}
                for each in passing(baselines(winner, self.records))
                if are_comparable(each, winner)
            ],
            **({} if self.is_one_size else {"unlike": True}),
        }


def _kind(case: list[CaseRecord]) -> str:
    tried = [record for record in candidates(case) if record["status"] != "skip"]
    if not tried:
        return "skip"
    if any(record["status"] != "error" for record in tried):
        return "ran"
    return "refused" if all(str(record["message"]).startswith("ttnn: ") for record in tried) else "error"
