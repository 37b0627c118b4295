"""Reads the optional parts of stored records, which a file from elsewhere may lack or shape otherwise."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from ttprobe._contract.records import CaseRecord, HazardRecord, MeasurementRecord
from ttprobe._contract.text import cut, printable, value_text

T = TypeVar("T")

_TIME_WORD = re.compile(
    r"[pnuµμm]?s|[num]?secs?|(nano|micro|milli)?seconds?|min(ute)?s?|hours?|[km]?cycles?|ticks?|[kmg]?hz",
    re.IGNORECASE,
)
_LONGEST_FIGURE = 1000
_START_SHOWN = 200


def part(record: Mapping[str, Any], name: str) -> dict[str, Any]:
    value = record.get(name)
    return value if isinstance(value, dict) else {}


def items(record: Mapping[str, Any], name: str) -> list[Any]:
    value = record.get(name)
    return value if isinstance(value, list) else [] if value is None else [value]


def number(value: Any) -> float | None:
    """The value if it is a finite number."""
    if type(value) is float:
        return value if math.isfinite(value) else None
    return value if type(value) is int and value.bit_length() < 1000 else None


def interval(measured: Mapping[str, Any]) -> tuple[float, float] | None:
    ends = [end for end in map(number, items(measured, "interval")) if end is not None]
    return (min(ends), max(ends)) if len(ends) == 2 else None


def time_of(record: Mapping[str, Any]) -> float | None:
    return number(part(record, "time").get("value"))


def lacks_dispatch(time: Mapping[str, Any]) -> bool:
    """A simulator counts only the kernels of a call that it cannot trace, so that call looks faster."""
    return time.get("traced") is False


def timed_alike(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether two `time`s may be held against each other."""
    same_clock = all(one.get(fact) == other.get(fact) for fact in ("unit", "method"))
    return same_clock and lacks_dispatch(one) == lacks_dispatch(other)


def text(value: Any) -> str:
    """A parameter, a name or a message, as typed, safe to print and cut if it is very long."""
    return printable(cut(value_text(value)))


def figure_text(value: Any) -> str:
    """A measured value to four digits, with no exponent at ordinary sizes. Null is blank."""
    shown = _figure_text(value)
    if len(shown) <= _LONGEST_FIGURE:
        return shown
    if not isinstance(value, (dict, list)):
        return printable(cut(value_text(value), _START_SHOWN))
    # Half a number would read as another number.
    start = re.sub(r"[-+.,e0-9]*$", "", shown[:_START_SHOWN]).rstrip()
    return f"{start} ... (cut: {_entries(value):,} entries in all)"


def _entries(value: Any) -> int:
    if not isinstance(value, (dict, list)):
        return 1
    return sum(map(_entries, value.values() if isinstance(value, dict) else value))


def _figure_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, dict):
        first = islice(value.items(), _LONGEST_FIGURE)
        return " ".join(f"{text(name)}={_figure_text(item)}" for name, item in first)
    if isinstance(value, list) and any(isinstance(item, (float, dict)) for item in value):
        return ", ".join(_figure_text(item) or "none" for item in value[:_LONGEST_FIGURE])
    if number(value) is None:
        return text(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def unit_text(unit: Any) -> str:
    return "" if unit is None else text(unit)


def identity(value: Any) -> str:
    """A hashable stand-in that tells 1 from True and from "1"."""
    return json.dumps(value, sort_keys=True)


def distinct(values: Iterable[T]) -> list[T]:
    """Each value once, in the order first seen."""
    return list({identity(value): value for value in values}.values())


def natural(value: Any) -> tuple[Any, ...]:
    """A sort key for any JSON value, under which 8x3 comes before 16x3."""
    if value is None:
        return (0,)
    if isinstance(value, (int, float)):
        return (1, value)
    if isinstance(value, list):
        return (2, [natural(item) for item in value])
    pieces = re.split(r"([0-9]{1,30})", value if isinstance(value, str) else identity(value))
    return (3, [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)])


def names_in(mappings: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for mapping in mappings for name in mapping))


def in_order(records: list[CaseRecord]) -> list[CaseRecord]:
    """Sorted by probe, parameters and variant, whichever device appended them first."""
    # The longest set of names leads, so that the order does not depend on which case came first.
    orders = sorted({tuple(record["params"]) for record in records}, key=lambda names: (-len(names), names))
    names = list(dict.fromkeys(name for order in orders for name in order))

    def position(record: CaseRecord) -> tuple[Any, ...]:
        variants, variant = record["variants"], record["variant"]
        return (
            natural(record["probe"]),
            [natural(record["params"].get(name)) for name in names],
            record["case_id"],
            variants.index(variant) if variant in variants else -1,
        )

    return sorted(records, key=position)


def split_params(records: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], list[str]]:
    """The parameters that all records share, and the names of the swept ones."""
    every = [record["params"] for record in records]
    swept = [name for name in names_in(every) if len(distinct(params.get(name) for params in every)) > 1]
    return {name: value for name, value in every[0].items() if name not in swept}, swept


def words(params: Mapping[str, Any]) -> str:
    return " ".join(f"{text(name)}={text(value)}" for name, value in params.items())


def label(record: CaseRecord, swept: Iterable[str]) -> str:
    """What tells this variant of this case from the others of its sweep."""
    params = words({name: record["params"][name] for name in swept if name in record["params"]})
    named = record["variant"] is not None and (record["variants"] != ["op"] or not params)
    return f"{params} {text(record['variant']) if named else ''}".strip()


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


def revision(record: Mapping[str, Any]) -> str:
    """Of a simulator's cost model, in a run or a case. Times of two are as unlike as those of two devices."""
    named = part(record, "device").get("cost_model_revision")
    return "1" if named is None else text(named)
