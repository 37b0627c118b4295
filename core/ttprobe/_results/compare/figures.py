"""Pairs the figures that probes' reports derived."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass
from functools import cache
from typing import Any

from ttprobe._contract.records import CaseRecord
from ttprobe._results.compare import rules
from ttprobe._results.fields import distinct, identity, interval, items, part, text, time_of
from ttprobe._results.reading import ResultSet
from ttprobe._results.shards import current_reports, shards_by_run


@dataclass
class FigureChange:
    probe: str
    figure: dict[str, Any]
    shard: str
    """Such as "2/3" where the figure rests on only that shard's cases."""
    verdict: str
    shift: rules.Shift | None = None
    detail: str = ""


def figure_changes(
    old: ResultSet, new: ResultSet, threshold: float, moved: dict[str, str]
) -> list[FigureChange]:
    """`moved` has the direction of each time, by the identity of its case's id and variant."""
    changes = []
    for probe in distinct(record["probe"] for record in (*old.cases, *new.cases)):
        before, after = _figures(old, probe), _figures(new, probe)
        for key, (figure, shard) in {**before, **after}.items():
            change = FigureChange(probe, figure, shard, "new" if key in after else "absent")
            if key in before and key in after:
                earlier, scatter = before[key][0], 0.0
                if bool(interval(earlier)) != bool(interval(figure)):
                    scatter = _scatter(old if interval(figure) else new, probe, part(figure, "params"))
                _judge(change, earlier, threshold, scatter)
                _hold_to_its_times(change, moved)
            changes.append(change)
    return changes


def _scatter(results: ResultSet, probe: str, params: dict[str, Any]) -> float:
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
    if old.get("unit") != new.get("unit"):
        change.verdict, change.detail = (
            "inconclusive",
            f"unit {text(old.get('unit'))} -> {text(new.get('unit'))}",
        )
    elif shift := rules.shift(old, new, threshold, scatter=scatter):
        change.shift, change.detail = shift, rules.assumption(old, new)
        change.verdict = rules.verdict(shift.direction, new.get("unit"), new.get("better"))
    elif identity(old.get("value")) == identity(new.get("value")):
        change.verdict = "same"
    else:
        change.verdict, change.detail = "changed", f"{text(old.get('value'))} -> {text(new.get('value'))}"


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


def _figures(results: ResultSet, probe: str) -> dict[str, tuple[dict[str, Any], str]]:
    """Figures by what they are matched on. One that saw a part of its cases matches only the same part."""
    shard_of = shards_by_run(results)
    records = [record for record in results.cases if record["probe"] == probe]

    @cache
    def cases_by(names: tuple[str, ...]) -> dict[str, list[CaseRecord]]:
        index: dict[str, list[CaseRecord]] = {}
        for record in records:
            index.setdefault(identity([record["params"].get(name) for name in names]), []).append(record)
        return index

    found: dict[str, tuple[dict[str, Any], str]] = {}
    for report, shard in current_reports(results, probe):
        for figure in items(report, "figures"):
            if not isinstance(figure, dict):
                continue
            params = part(figure, "params")
            key: list[Any] = [figure.get("name"), params]
            name = ""
            if shard and shard.get("count") != 1:
                covered = cases_by(tuple(params)).get(identity(list(params.values())), [])
                seen = [record for record in covered if shard_of.get(record["run_id"]) == shard]
                if not (params and covered) or len(seen) < len(covered):
                    name = f"{text(shard.get('index'))}/{text(shard.get('count'))}"
                    key += [name, sorted({record["case_id"] for record in seen})]
            found[identity(key)] = figure, name
    return found
