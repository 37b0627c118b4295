"""Reads what instruments added to a case record, whatever shape a file from elsewhere gives it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ttprobe._contract.records import CaseRecord, HazardRecord, MeasurementRecord
from ttprobe._contract.text import cut, printable
from ttprobe._results.fields import distinct, interval, items, number, text, unit_text

_TIME_WORD = re.compile(
    r"[pnuµμm]?s|[num]?secs?|(nano|micro|milli)?seconds?|min(ute)?s?|hours?|[km]?cycles?|ticks?|[kmg]?hz",
    re.IGNORECASE,
)


def measurements(record: CaseRecord) -> dict[str, MeasurementRecord]:
    """By name. Names and units are safe to print, and a value that is no finite number is None."""
    found = {}
    for stored in _named(record, "measurements"):
        name, better = text(stored["name"]), stored.get("better")
        found[name] = MeasurementRecord(
            name=name,
            value=number(stored.get("value")),
            unit=unit_text(stored.get("unit")),
            better=better if better in ("lower", "higher") else None,
        )
        if span := interval(stored):
            found[name]["interval"] = list(span)
    return found


def rests_on_a_clock(unit: str) -> bool:
    """Whether it is a unit of time, or is made from one, as GB/s and cycles/tile are."""
    return any(_TIME_WORD.fullmatch(word) for word in re.findall(r"[^\W\d_]+", unit))


def hazards(record: CaseRecord) -> list[HazardRecord]:
    """Each once, with its text on one line and safe to print."""
    stored = (each if isinstance(each, dict) else {"message": each} for each in items(record, "hazards"))
    found = (
        HazardRecord(
            kind=_line(each.get("kind")),
            message=_line(each.get("message")),
            source=_line(each.get("source")) or None,
        )
        for each in stored
    )
    return distinct(hazard for hazard in found if any(hazard.values()))


def hazard_line(hazard: HazardRecord) -> str:
    what = ": ".join(filter(None, [hazard["kind"], hazard["message"]]))
    return f"{what} [{hazard['source']}]".lstrip() if hazard["source"] else what


def attachments(record: CaseRecord, folder: Path) -> dict[str, str]:
    """Name -> path, where `folder` holds the record's file."""
    return {
        text(stored["name"]): text(folder / stored["path"])
        for stored in _named(record, "attachments")
        if isinstance(stored.get("path"), str)
    }


def failed_instruments(record: CaseRecord) -> list[str]:
    return distinct(map(text, items(record, "failed_instruments")))


def _named(record: CaseRecord, field: str) -> list[dict[str, Any]]:
    return [each for each in items(record, field) if isinstance(each, dict) and each.get("name") is not None]


def _line(value: Any) -> str:
    return "" if value is None else printable(cut(" ".join(str(value).split())))
