"""Pairs the figures that probes' reports derived."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass
from typing import Any

from ttprobe import Results
from ttprobe.records import distinct, identity, interval, items, part, text, time_of
from ttprobe_report.compare import rules
from ttprobe_report.shards import current_reports


@dataclass
class FigureChange:
    probe: str
    figure: dict[str, Any]
    scope: str
    """Such as "2/3" where the figure rests on only one shard's or run's cases."""
    verdict: str
    shift: rules.Shift | None = None
    detail: str = ""
    old_value: Any = None
    new_value: Any = None


@dataclass
class _Figure:
    fields: dict[str, Any]
    cases: frozenset[str]
    """Those that it rests on."""
    scope: str
    """Empty if no case that it is for was hidden from its report. Else the shard or the run."""


class _Side:
    """One probe's figures in OLD or NEW."""

    def __init__(self, results: Results, probe: str) -> None:
        self._params = {r["case_id"]: r["params"] for r in results.cases if r["probe"] == probe}
        self._all = frozenset(self._params)
        self._indexes: dict[tuple[str, ...], dict[str, set[str]]] = {}
        self._unreported, self._failed = set(self._all), set[str]()
        self._seen: list[frozenset[str]] = []
        """The cases of each report that ran."""
        self.figures: dict[str, list[_Figure]] = {}
        """By name and parameters."""
        for scope in current_reports(results, probe):
            seen = frozenset(record["case_id"] for record in scope.seen)
            if scope.report.get("error"):
                self._failed |= seen
            else:
                self._unreported -= seen
                self._seen.append(seen)
            name = "" if scope.whole else scope.shard or f"run {text(scope.report.get('run_id'))}"
            for fields in items(scope.report, "figures"):
                if isinstance(fields, dict):
                    self._add(fields, seen, name)

    def _add(self, fields: dict[str, Any], seen: frozenset[str], scope: str) -> None:
        picked = self._picked(fields)
        figure = _Figure(
            fields, picked & seen if picked else seen, "" if picked and picked <= seen else scope
        )
        alike = self.figures.setdefault(_key(fields), [])
        alike[:] = [*(other for other in alike if not _comparable(other, figure)), figure]

    def _picked(self, fields: dict[str, Any]) -> frozenset[str]:
        """The cases that a figure's `params` pick out."""
        if not (params := part(fields, "params")):
            return frozenset()
        if (names := tuple(params)) not in self._indexes:
            index = self._indexes[names] = {}
            for case_id, own in self._params.items():
                index.setdefault(identity([own.get(name) for name in names]), set()).add(case_id)
        return frozenset(self._indexes[names].get(identity(list(params.values())), ()))

    def saw_other_cases(self, figure: _Figure) -> bool:
        """Whether it gives OLD's figure for other cases, or no one report had all the cases for it."""
        cases = figure.cases & self._all
        return _key(figure.fields) in self.figures or not any(cases <= seen for seen in self._seen)

    def why_missing(self, fields: dict[str, Any]) -> str | None:
        """None where the reports ran, and chose not to give this figure."""
        unreported = (self._picked(fields) or self._all) & self._unreported
        if self._all and not unreported:
            return None
        return "NEW's report failed" if unreported & self._failed else "NEW has no report of its cases"


def _key(fields: dict[str, Any]) -> str:
    return identity([fields.get("name"), part(fields, "params")])


def _comparable(one: _Figure, other: _Figure) -> bool:
    return not (one.scope or other.scope) or one.cases == other.cases


def figure_changes(old: Results, new: Results, threshold: float, moved: dict[str, str]) -> list[FigureChange]:
    """`moved` has the direction of each time, by the identity of its case's id and variant."""
    changes = []
    for probe in distinct(record["probe"] for record in (*old.cases, *new.cases)):
        before, after = _Side(old, probe), _Side(new, probe)
        for key in {**before.figures, **after.figures}:
            unmatched = list(after.figures.get(key, []))
            for earlier in before.figures.get(key, []):
                later = next((figure for figure in unmatched if _comparable(earlier, figure)), None)
                if later is None:
                    changes.append(_missing(probe, earlier, after))
                    continue
                unmatched.remove(later)
                was, now, scatter = earlier.fields, later.fields, 0.0
                if bool(interval(was)) != bool(interval(now)):
                    scatter = _scatter(old if interval(now) else new, probe, part(now, "params"))
                change = FigureChange(
                    probe, now, later.scope, "same", None, "", was.get("value"), now.get("value")
                )
                _judge(change, was, threshold, scatter)
                _hold_to_its_times(change, moved)
                changes.append(change)
            changes += [
                FigureChange(probe, figure.fields, figure.scope, "new", new_value=figure.fields.get("value"))
                for figure in unmatched
            ]
    return changes


def _missing(probe: str, figure: _Figure, new: _Side) -> FigureChange:
    value, why = figure.fields.get("value"), new.why_missing(figure.fields)
    if not rules.is_gated(figure.fields) or value is None:
        verdict = "absent"
    elif why is None and new.saw_other_cases(figure):
        verdict, why = "inconclusive", "NEW's reports saw other parts of the sweep"
    else:
        verdict, why = "vanished", why or "NEW's report no longer gives it"
    return FigureChange(probe, figure.fields, figure.scope, verdict, detail=why or "", old_value=value)


def _scatter(results: Results, probe: str, params: dict[str, Any]) -> float:
    """The relative half-width of a ratio of two typical times among those that a figure is for."""
    widths = [
        (span[1] - span[0]) / 2 / abs(time)
        for record in results.cases
        if record["probe"] == probe
        and all(record["params"].get(name, value) == value for name, value in params.items())
        and (time := time_of(record))
        and (span := interval(part(record, "time")))
    ]
    return math.sqrt(2) * statistics.median(widths) if widths else 0


def _judge(change: FigureChange, old: dict[str, Any], threshold: float, scatter: float) -> None:
    new = change.figure
    if mismatch := rules.mismatch(old, new):
        change.verdict, change.detail = mismatch
    elif shift := rules.shift(old, new, threshold, scatter=scatter):
        change.shift, change.detail = shift, rules.assumption(old, new)
        change.verdict = rules.verdict(shift.direction, new.get("unit"), new.get("better"))
    elif identity(old.get("value")) == identity(new.get("value")):
        change.verdict = "same"
    else:
        change.verdict = "changed"


def _hold_to_its_times(change: FigureChange, moved: dict[str, str]) -> None:
    """A ratio has not been shown to move unless one of its times has."""
    sources = [source for source in items(change.figure, "of") if isinstance(source, dict)]
    directions = {moved.get(identity([source.get("case_id"), source.get("variant")])) for source in sources}
    if not change.shift or not directions or not directions <= {"same", "inconclusive"}:
        return
    if change.shift.direction in ("up", "down"):
        change.verdict, change.detail = "inconclusive", "neither of its times is slower or faster"
    elif directions == {"same"}:
        change.verdict = "same"
