"""Pairs the figures that probes' reports derived."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

from ttprobe._results.compare import rules
from ttprobe._results.fields import distinct, identity, items, part, text
from ttprobe._results.parts import current_reports
from ttprobe._results.reading import Record, ResultSet


@dataclass
class FigureChange:
    probe: str
    figure: Record
    shard: str
    """Such as "2/3" where the figure rests on only that shard's cases."""
    verdict: str
    shift: rules.Shift | None = None
    detail: str = ""


def figure_changes(old: ResultSet, new: ResultSet, threshold: float) -> list[FigureChange]:
    changes = []
    for probe in distinct(record["probe"] for record in (*old.cases, *new.cases)):
        before, after = _figures(old, probe), _figures(new, probe)
        for key, (figure, shard) in {**before, **after}.items():
            change = FigureChange(probe, figure, shard, "new" if key in after else "absent")
            if key in before and key in after:
                _judge(change, before[key][0], threshold)
            changes.append(change)
    return changes


def _judge(change: FigureChange, old: Record, threshold: float) -> None:
    new = change.figure
    if old.get("unit") != new.get("unit"):
        change.verdict, change.detail = (
            "inconclusive",
            f"unit {text(old.get('unit'))} -> {text(new.get('unit'))}",
        )
    elif shift := rules.shift(old, new, threshold):
        change.shift = shift
        change.verdict = rules.verdict(shift.direction, new.get("unit"), new.get("better"))
    elif identity(old.get("value")) == identity(new.get("value")):
        change.verdict = "same"
    else:
        change.verdict, change.detail = "changed", f"{text(old.get('value'))} -> {text(new.get('value'))}"


def _figures(results: ResultSet, probe: str) -> dict[str, tuple[Record, str]]:
    """Figures by what they are matched on. One that saw a part of its cases matches only the same part."""
    shard_of = {text(run.get("run_id")): part(run, "shard") for run in results.runs}
    records = [record for record in results.cases if record["probe"] == probe]

    @cache
    def cases_by(names: tuple[str, ...]) -> dict[str, list[Record]]:
        index: dict[str, list[Record]] = {}
        for record in records:
            index.setdefault(identity([record["params"].get(name) for name in names]), []).append(record)
        return index

    found: dict[str, tuple[Record, str]] = {}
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
