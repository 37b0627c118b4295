"""What instruments found, as the columns and sentences of a probe's section."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ttprobe import Results
from ttprobe.records import (
    attachments,
    distinct,
    figure_text,
    hazard_line,
    hazards,
    interval,
    label,
    measurements,
    part,
    rests_on_a_clock,
)
from ttprobe.views import SOURCES, TIMELINE, CaseRecord, MeasurementRecord, Message, count_text
from ttprobe.views.columns import Column, is_simulated

_HAZARDS_SHOWN = 100  # As many as one variant keeps.
_ATTACHMENTS_SHOWN = 100
_FILES_SHOWN = 20
_SEE_CSV = "`probe report --format csv` has them all."
_TIME_HEADINGS = ("cycles", "est. us", "in kernels", "time us", "kernel us")


@dataclass
class Series:
    """One name in one unit, with its measurement in each record."""

    name: str
    unit: str
    simulated_time: bool
    each: list[MeasurementRecord | None]

    @property
    def better(self) -> str | None:
        found = distinct(measurement["better"] for measurement in self.each if measurement)
        return found[0] if len(found) == 1 else None

    def heading(self, *more: str) -> str:
        notes = ", ".join(filter(None, [self.unit, ("simulated" if self.simulated_time else ""), *more]))
        return f"{self.name} ({notes})" if notes else self.name


def series_of(records: list[CaseRecord]) -> list[Series]:
    found: dict[tuple[str, str], Series] = {}
    simulated = is_simulated(records)
    for row, record in enumerate(records):
        for name, measurement in measurements(record).items():
            unit = measurement["unit"]
            if (name, unit) not in found:
                blanks: list[MeasurementRecord | None] = [None] * len(records)
                found[name, unit] = Series(name, unit, simulated and rests_on_a_clock(unit), blanks)
            found[name, unit].each[row] = measurement
    return list(found.values())


def unused_name(name: str, taken: set[str]) -> str:
    """The name, numbered if need be. It is then taken too."""
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name} #{number}"
    taken.add(free)
    return free


def measurement_columns(measured: list[Series], other_names: Iterable[str]) -> list[Column]:
    taken = {*other_names, *_TIME_HEADINGS}
    return [
        Column(
            unused_name(series.heading("instrument" if series.heading() in taken else ""), taken),
            [_cell(measurement) for measurement in series.each],
            numeric=True,
        )
        for series in measured
    ]


def measured_text(measurement: MeasurementRecord | None) -> str:
    return "" if measurement is None else figure_text(measurement["value"]) or "no value"


def _cell(measurement: MeasurementRecord | None) -> str:
    span = "..".join(map(figure_text, interval(measurement or {}) or ()))
    return f"{measured_text(measurement)} ({span})" if span else measured_text(measurement)


def hazard_messages(records: list[CaseRecord], swept: list[str]) -> Iterator[Message]:
    grouped: dict[str, Message] = {}
    places: dict[str, int] = {}
    for record in records:
        for place, line in enumerate(map(hazard_line, hazards(record))):
            grouped.setdefault(line, Message("hazard", line)).labels.append(label(record, swept))
            places[line] = min(place, places.get(line, place))
    # A variant's first hazard is the cause, so one variant's many must not crowd out another's first.
    shown = set(sorted(places, key=places.__getitem__)[:_HAZARDS_SHOWN])
    yield from (message for line, message in grouped.items() if line in shown)
    if rest := len(grouped) - len(shown):
        yield Message("Not shown", f"{count_text(rest, 'more hazard')}. {_SEE_CSV}")


def attachment_messages(records: list[CaseRecord], swept: list[str], results: Results) -> Iterator[Message]:
    grouped: dict[str, list[str]] = {}
    for record in records:
        for name, path in attachments(record, results.folder_of(record)).items():
            if name in (TIMELINE, SOURCES) and part(record, "profile"):
                continue  # the page draws them
            grouped.setdefault(name, []).append(f"{label(record, swept)}: {path}".removeprefix(": "))
    shown = {name: grouped[name][:_FILES_SHOWN] for name in list(grouped)[:_ATTACHMENTS_SHOWN]}
    yield from (Message("attachment", name, files=files) for name, files in shown.items())
    if rest := sum(map(len, grouped.values())) - sum(map(len, shown.values())):
        yield Message("Not shown", f"{count_text(rest, 'more attachment')}. {_SEE_CSV}")
