"""Reads the cases of a search: which records compete, what they are compared with, and the front."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ttprobe.records import lacks_dispatch, number, part, time_of, timed_alike
from ttprobe.views import CaseRecord


def key_of(params: Mapping[str, Any], names: Sequence[str]) -> str:
    return repr([params.get(name) for name in names])


def is_baseline(record: CaseRecord) -> bool:
    return bool(record.get("baseline") or record.get("shared"))


def candidates(case: Sequence[CaseRecord]) -> list[CaseRecord]:
    """Of one case's records. A baseline or a shared variant competes only where there is no other."""
    return [record for record in case if not is_baseline(record)] or list(case)


def duration(record: CaseRecord) -> float:
    return math.inf if (time := time_of(record)) is None else time


def rank(record: CaseRecord) -> tuple[bool, float]:
    """A time without dispatch cannot show that a call is faster than one with it."""
    return lacks_dispatch(part(record, "time")), duration(record)


def passing(records: Iterable[CaseRecord]) -> list[CaseRecord]:
    """Those that passed and were timed, from the fastest."""
    return sorted((r for r in records if r["status"] == "pass" and time_of(r) is not None), key=rank)


def fastest(case: Sequence[CaseRecord]) -> CaseRecord | None:
    return next(iter(passing(candidates(case))), None)


def error_of(record: CaseRecord) -> float | None:
    return number(part(record, "accuracy").get("rel_l2"))


def front(records: Iterable[CaseRecord]) -> list[CaseRecord]:
    """The passing records that no other beats in both time and error, from the fastest."""
    judged = [(record, error) for record in passing(records) if (error := error_of(record)) is not None]
    kept, least = [], math.inf
    for record, error in sorted(judged, key=lambda pair: (rank(pair[0]), pair[1])):
        if error < least:
            kept.append(record)
            least = error
    return kept


def are_comparable(one: CaseRecord, other: CaseRecord) -> bool:
    """Whether both have a time, taken in the same way."""
    alike = timed_alike(part(one, "time"), part(other, "time"))
    return alike and all(0 < duration(record) < math.inf for record in (one, other))


def baselines(winner: CaseRecord, records: Iterable[CaseRecord]) -> list[CaseRecord]:
    """The baseline and shared variants of the winner's case. A shared one may come from any of `records`."""
    found: dict[str | None, CaseRecord] = {}
    for record in records:
        if is_baseline(record) and record["variant"] != winner["variant"]:
            if record["case_id"] == winner["case_id"]:
                found[record["variant"]] = record
            elif record.get("shared"):
                found.setdefault(record["variant"], record)
    return sorted(found.values(), key=lambda record: not record.get("baseline"))
