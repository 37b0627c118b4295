"""What there is to say about a tuned problem, from its records alone, and its text for a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ttprobe._contract.records import CaseRecord, TuneRecord
from ttprobe._contract.text import count_text, printable
from ttprobe._results import tuning
from ttprobe._results.fields import interval, items, label, number, part, split_params, text, words
from ttprobe._results.reading import ResultSet
from ttprobe._results.tuning import duration, error_of
from ttprobe._views.columns import Column, Table, identity_columns, is_simulated, time_text
from ttprobe._views.layout import fitted, styled, wrapped

_LESS_ACCURATE = 3
_CASES_NAMED = 6
_FIGURE = re.compile(r"(?<![A-Za-z_\d])\d[\d,.]*(?:e[-+]?\d+)?")


@dataclass
class Tuning:
    """All text that it gives is safe to print."""

    title: str
    """The problem, where there are several."""
    records: list[CaseRecord]
    result: TuneRecord | None
    """None where there is no winner."""

    @cached_property
    def winner(self) -> CaseRecord | None:
        key = self.result and (self.result.get("case_id"), self.result.get("variant"))
        return next((r for r in tuning.passing(self.records) if (r["case_id"], r["variant"]) == key), None)

    @cached_property
    def candidates(self) -> list[CaseRecord]:
        cases: dict[str, list[CaseRecord]] = {}
        for record in self.records:
            cases.setdefault(record["case_id"], []).append(record)
        return [record for case in cases.values() for record in tuning.candidates(case)]

    @cached_property
    def yardsticks(self) -> list[CaseRecord]:
        return tuning.yardsticks(self.winner, self.records) if self.winner else []

    @cached_property
    def front(self) -> list[CaseRecord]:
        """The winner leads, so that it is the one shown of several that are equal."""
        return tuning.front(sorted(self.candidates, key=lambda record: record is not self.winner))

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
        reason = text(message) if message else "its output was not checked" * (status == "unchecked")
        if status == "error" and reason.startswith("ttnn: "):
            status, reason = "refused by ttnn", reason.removeprefix("ttnn: ")
        such_as = ", such as" * any(record["message"] != message for record in group)
        more = [f"and {len(group) - _CASES_NAMED:,} more"] * (len(group) > _CASES_NAMED)
        names = [*filter(None, map(self.name, group[:_CASES_NAMED])), *more]
        return f"{len(group):,} {status}{such_as}: {reason}".removesuffix(": "), "; ".join(names)

    def front_table(self) -> Table | None:
        if not (winner := self.winner) or not self.front:
            return None
        rows = self.front if winner in self.front else sorted([*self.front, winner], key=duration)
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
            Column("", ["winner" * (record is winner) for record in rows]),
        ]
        return Table("The front of error against time: no case is both faster and more accurate", columns)

    def cautions(self) -> Iterator[str]:
        if not (winner := self.winner):
            return
        if self.result and self.result.get("unlike"):
            yield (
                "These cases do different work: their outputs' sizes or declared FLOPs differ, so the winner "
                "may only be the smallest. Fix the parameters that change the problem, or name them with "
                "--problem."
            )
        own = error_of(winner) or 0

        def is_far_better(record: CaseRecord) -> bool:
            return (error := error_of(record)) is not None and own > _LESS_ACCURATE * error

        better = list(filter(is_far_better, self.front))
        named = [(self.name(record), record) for record in better[:1] + better[1:][-1:]]
        if not named:
            named = [(_role(each), each) for each in tuning.passing(self.yardsticks) if is_far_better(each)]
        for name, other in named:
            error = error_of(other)
            factor = f"{own / error:,.1f} times" if error else "over three times"
            yield (
                f"The fastest, {self.name(winner)}, is {factor} less accurate than {name}: rel L2 "
                f"{_error_text(winner)} against {_error_text(other)}. That one takes {_time(other)}."
            )

    def verdict(self) -> Iterator[str]:
        if not (self.result and (winner := self.winner)):
            yield "No winner: no configuration both passed and was timed."
            return
        ran, size = (int(number(self.result.get(name)) or 0) for name in ("cases", "space"))
        yield (
            f"The fastest of {count_text(ran, 'case')}, out of {size:,}: "
            f"{text(winner['variant'])} at {_time(winner)}."
        )
        yield from (_comparison(winner, other) for other in self.yardsticks)
        # A baseline that is not shared may differ from case to case.
        others = (r for r in self.records if r.get("baseline") and r["variant"] != winner["variant"])
        for best in tuning.passing(others)[:1]:
            beaten = any(each.get("baseline") and _beats(each, winner) for each in self.yardsticks)
            if _beats(best, winner) and not beaten and not best.get("shared"):
                yield f"Another case's baseline beats every candidate: {self.name(best)} at {_time(best)}."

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
    return f"{figure} {text(part(record, 'time').get('unit'))}" + f" (estimated by {kind})" * is_simulated(
        [record]
    )


def _role(record: CaseRecord) -> str:
    return f"the {'baseline' if record.get('baseline') else 'variant'} `{text(record['variant'])}`"


def _beats(one: CaseRecord, other: CaseRecord) -> bool:
    """Beyond what a card's intervals leave open."""
    own, others = (interval(part(each, "time")) or (duration(each),) for each in (one, other))
    return one["status"] == "pass" and tuning.are_comparable(one, other) and max(own) < min(others)


def _comparison(winner: CaseRecord, other: CaseRecord) -> str:
    role = _role(other)
    if other["status"] not in ("pass", "unchecked") or not tuning.are_comparable(winner, other):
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


def tunings_of(results: ResultSet, records: list[CaseRecord]) -> list[Tuning]:
    """The searches whose winner is among `records`, unless a later search has weighed that winner again."""
    found: list[Tuning] = []
    for result in results._tunings:
        ids = set(map(str, items(result, "case_ids")))
        # The first release did not name the cases.
        own = [r for r in records if (r["case_id"] in ids if ids else r["run_id"] == result.get("run_id"))]
        if (new := Tuning("", own, result)).winner:
            found = [*(each for each in found if each.winner not in own), new]
    problems = [part(each.result or {}, "problem") for each in found]
    for each, title in zip(found, titles(problems), strict=True):
        each.title = title
    return found


def tuning_blocks(tuned: Tuning, width: int, colour: bool) -> Iterator[str]:
    """The winner comes last, for its command to follow."""
    if tuned.title:
        yield styled(wrapped(f"Problem: {tuned.title}", width), "bold", colour)
    if groups := tuned.turned_down():
        lines = [styled("Turned down", "bold", colour)]
        for reason, names in groups:
            lines += [wrapped(f"  {reason}", width, "    "), wrapped(f"      {names}", width, "      ")]
        yield "\n".join(filter(None, lines))
    if table := tuned.front_table():
        yield fitted(table, width, colour)
    if cautions := [wrapped(sentence, width) for sentence in tuned.cautions()]:
        yield "\n".join(cautions)
    yield "\n".join(tuned.verdict())
    if code := tuned.python():
        yield code
