"""What there is to say about a tuned problem, from its records alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ttprobe.records import interval, items, label, number, part, split_params, text, words
from ttprobe.views import Block, CaseRecord, Code, Column, Section, Table, Text, count_text, printable
from ttprobe.views.columns import identity_columns, is_simulated, time_text
from ttprobe_tune import ranking
from ttprobe_tune.ranking import duration, error_of

_LESS_ACCURATE = 3
_CASES_NAMED = 6
_FIGURE = re.compile(r"(?<![A-Za-z_\d])\d[\d,.]*(?:e[-+]?\d+)?")


@dataclass(frozen=True)
class Leader:
    """The fastest case of a search that has named no winner."""

    record: CaseRecord
    name: str
    among: int
    rerun_failure: str | None


@dataclass
class Tuning:
    """All text that it gives is safe to print."""

    title: str
    """The problem, where there are several."""
    records: list[CaseRecord]
    result: Mapping[str, Any] | None
    """Its `tune` record; None where there is no winner."""
    leader: Leader | None = None

    @cached_property
    def winner(self) -> CaseRecord | None:
        key = self.result and (self.result.get("case_id"), self.result.get("variant"))
        return next((r for r in ranking.passing(self.records) if (r["case_id"], r["variant"]) == key), None)

    @cached_property
    def candidates(self) -> list[CaseRecord]:
        cases: dict[str, list[CaseRecord]] = {}
        for record in self.records:
            cases.setdefault(record["case_id"], []).append(record)
        return [record for case in cases.values() for record in ranking.candidates(case)]

    @cached_property
    def baselines(self) -> list[CaseRecord]:
        return ranking.baselines(self.winner, self.records) if self.winner else []

    @cached_property
    def front(self) -> list[CaseRecord]:
        """The winner leads, so that it is the one shown of several that are equal."""
        return ranking.front(sorted(self.candidates, key=lambda record: record is not self.winner))

    @cached_property
    def _swept(self) -> list[str]:
        return split_params(self.records)[1] if self.records else []

    def name(self, record: CaseRecord) -> str:
        swept = [name for name in self._swept if record["params"].get(name) is not None]
        return label(record, swept or self._swept)

    def turned_down(self) -> list[tuple[str, str]]:
        """A reason and its cases, from the commonest. Reasons that differ only in figures are one."""
        groups: dict[tuple[str, str], list[CaseRecord]] = {}
        for record in self.candidates:
            if record["status"] != "pass":
                key = record["status"], _FIGURE.sub("", text(record["message"]))
                groups.setdefault(key, []).append(record)
        return [self._group(group) for group in sorted(groups.values(), key=len, reverse=True)]

    def _group(self, group: list[CaseRecord]) -> tuple[str, str]:
        status, message = text(group[0]["status"]), group[0]["message"]
        reason = text(message) if message else ("its output was not checked" if status == "unchecked" else "")
        if status == "error" and reason.startswith("ttnn: "):
            status, reason = "refused by ttnn", reason.removeprefix("ttnn: ")
        such_as = ", such as" if any(record["message"] != message for record in group) else ""
        more = [f"and {len(group) - _CASES_NAMED:,} more"] if len(group) > _CASES_NAMED else []
        names = [*filter(None, map(self.name, group[:_CASES_NAMED])), *more]
        return f"{len(group):,} {status}{such_as}: {reason}".removesuffix(": "), "; ".join(names)

    def front_table(self) -> Table | None:
        if not (winner := self.winner) or not self.front:
            return None
        rows = self.front if winner in self.front else sorted([*self.front, winner], key=ranking.rank)
        swept = [name for name in self._swept if any(r["params"].get(name) is not None for r in rows)]
        unit = text(part(winner, "time").get("unit"))
        columns = [
            *identity_columns(rows, swept),
            Column(
                f"{unit} (simulated)" if is_simulated(rows) else f"time {unit}",
                [time_text(duration(record)) for record in rows],
                numeric=True,
            ),
            Column("rel L2", [_error_text(record) for record in rows], numeric=True),
            Column("", [("winner" if record is winner else "") for record in rows]),
        ]
        return Table("The front of error against time: no case is both faster and more accurate", columns)

    def cautions(self) -> Iterator[str]:
        if not (winner := self.winner):
            return
        if self.result and self.result.get("unlike"):
            yield (
                "These cases do different work: their tensors' sizes or declared FLOPs differ, so the winner "
                "may only be the smallest. Name the parameters that change the problem with --problem."
            )
        own = error_of(winner) or 0

        def is_far_better(record: CaseRecord) -> bool:
            return (error := error_of(record)) is not None and own > _LESS_ACCURATE * error

        better = list(filter(is_far_better, self.front))
        named = [(self.name(record), record) for record in better[:1] + better[1:][-1:]]
        if not named:
            named = [(_role(each), each) for each in ranking.passing(self.baselines) if is_far_better(each)]
        for name, other in named:
            error = error_of(other)
            factor = f"{own / error:,.1f} times" if error else "over three times"
            yield (
                f"The fastest, {self.name(winner)}, is {factor} less accurate than {name}: rel L2 "
                f"{_error_text(winner)} against {_error_text(other)}. That one takes {_time(other)}."
            )

    def verdict(self) -> Iterator[str]:
        if self.leader:
            yield from self._so_far(self.leader)
            return
        if not (self.result and (winner := self.winner)):
            yield "No winner: no configuration both passed and was timed."
            return
        ran, size = (int(number(self.result.get(name)) or 0) for name in ("cases", "space"))
        yield (
            f"The fastest of {count_text(ran, 'case')}, out of {size:,}: "
            f"{text(winner['variant'])} at {_time(winner)}."
        )
        yield from (_comparison(winner, other) for other in self.baselines)
        # A baseline that is not shared may differ from case to case.
        others = (r for r in self.records if r.get("baseline") and r["variant"] != winner["variant"])
        for best in ranking.passing(others)[:1]:
            beaten = any(each.get("baseline") and _beats(each, winner) for each in self.baselines)
            if _beats(best, winner) and not beaten and not best.get("shared"):
                yield f"Another case's baseline beats every candidate: {self.name(best)} at {_time(best)}."

    def _so_far(self, leader: Leader) -> Iterator[str]:
        best = leader.record
        name = f"{leader.name} {text(best['variant'])}".strip()
        yield f"The best so far, of {count_text(leader.among, 'case')}: {name} at {_time(best)}."
        yield from (_comparison(best, other) for other in ranking.baselines(best, self.records))
        if leader.rerun_failure:
            yield f"No winner: measured again, its status was {leader.rerun_failure}. --resume tries it anew."
        else:
            yield "It is not a winner yet: the search is unfinished."

    def section(self, format: str, canvas: Any = None) -> Section:
        """In a terminal the winner comes last, for its command to follow."""
        reasons = [
            line
            for reason, names in self.turned_down()
            for line in (f"  {reason}", f"      {names}")
            if line.strip()
        ]
        details: list[Block | None] = [
            Text(["Turned down", *reasons]) if reasons else None,
            self.front_table(),
        ]
        outcome: list[Block | None] = [
            Text(cautions, "caveat") if (cautions := list(self.cautions())) else None,
            Text(list(self.verdict()), "finding", wrap=False),
            Code(code) if (code := self.python()) else None,
        ]
        if format == "table":
            heading, blocks = self.title and f"Problem: {self.title}", details + outcome
        else:
            heading, blocks = f"Tuning {self.title}".strip(), outcome + details
        if canvas and self.winner:
            from ttprobe_tune.chart import front_chart  # it needs matplotlib

            blocks.insert(
                len(outcome), front_chart(canvas, self.winner, self.candidates, self.front, self.baselines)
            )
        return Section(heading, [block for block in blocks if block], conclusion=True)

    def python(self) -> str:
        code = self.result.get("python") if self.result else None
        lines = code.strip("\n").expandtabs(4).split("\n") if isinstance(code, str) else []
        return "\n".join(printable(line.removesuffix("\r")) for line in lines)


def _error_text(record: CaseRecord) -> str:
    error = error_of(record)
    return "" if error is None else f"{error:.2e}" if error else "0"


def _time(record: CaseRecord) -> str:
    value, kind = duration(record), text(part(record, "device").get("kind"))
    figure = f"{value:,.0f}" if value >= 10_000 else f"{value:,.5g}"
    source = f" (estimated by {kind})" if is_simulated([record]) else ""
    return f"{figure} {text(part(record, 'time').get('unit'))}{source}"


def _role(record: CaseRecord) -> str:
    return f"the {'baseline' if record.get('baseline') else 'variant'} `{text(record['variant'])}`"


def _beats(one: CaseRecord, other: CaseRecord) -> bool:
    """Beyond what a card's intervals leave open."""
    own, others = (interval(part(each, "time")) or (duration(each),) for each in (one, other))
    return one["status"] == "pass" and ranking.are_comparable(one, other) and max(own) < min(others)


def _comparison(winner: CaseRecord, other: CaseRecord) -> str:
    role = _role(other)
    if other["status"] not in ("pass", "unchecked") or not ranking.are_comparable(winner, other):
        why = (
            "it has no time that was taken in the same way"
            if other["status"] in ("pass", "unchecked")
            else f"its status is {text(other['status'])}"
        )
        return f"No gain can be given over {role}: {why}."
    gain = duration(other) / duration(winner)
    figures = f"Gain over {role}: {gain:.3f}x. It takes {_time(other)}"
    if other["status"] == "unchecked":
        return f"{figures}, and its output was not checked."
    if _beats(other, winner):
        return f"{figures}, so it beats every candidate. Keep it."
    return f"{figures}." if _beats(winner, other) else f"{figures}, which is too close to call."


def titles(problems: Sequence[Mapping[str, Any]]) -> list[str]:
    """What tells each problem from the others."""
    if len(problems) < 2:
        return [""] * len(problems)
    differing = split_params([{"params": problem} for problem in problems])[1]
    return [words({name: problem[name] for name in differing if name in problem}) for problem in problems]


def tunings_of(extras: list[dict[str, Any]], records: list[CaseRecord]) -> list[Tuning]:
    """The searches whose winner is among `records`, unless a later search has weighed that winner again."""
    found: list[Tuning] = []
    for result in (record for record in extras if record.get("type") == "tune"):
        ids = set(map(str, items(result, "case_ids")))
        own = [record for record in records if record["case_id"] in ids]
        if (new := Tuning("", own, result)).winner:
            found = [*(each for each in found if each.winner not in own), new]
    problems = [part(each.result or {}, "problem") for each in found]
    for each, title in zip(found, titles(problems), strict=True):
        each.title = title
    return found
