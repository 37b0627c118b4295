"""A comparison as tables for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ttprobe.records import distinct, part, rests_on_a_clock, split_params, text, unit_text, words
from ttprobe.views import Column, Table, count_text, cut, printable
from ttprobe.views.columns import identity_columns, is_simulated, time_text
from ttprobe.views.terminal import fitted, styled, wrapped
from ttprobe_report.columns import data_column
from ttprobe_report.compare.context import differences
from ttprobe_report.compare.figures import FigureChange
from ttprobe_report.compare.matching import CaseChange, Comparison
from ttprobe_report.compare.rules import REGRESSIONS, Shift
from ttprobe_report.findings import measured_text
from ttprobe_report.overview import device_text

_MOST_FIGURES = 500
_VERDICTS = (
    "slower",
    "worse",
    "vanished",
    "inconclusive",
    "absent",
    "changed",
    "new",
    "faster",
    "better",
    "same",
)


def render_comparison(comparison: Comparison, *, width: int = 100, colour: bool = False) -> str:
    return "\n\n".join(_blocks(comparison, width, colour))


def _blocks(comparison: Comparison, width: int, colour: bool) -> Iterator[str]:
    for title, constants, tables in probe_tables(comparison):
        heading = styled(wrapped(title, width), "bold", colour)
        yield f"{heading}\n{wrapped(constants, width)}" if constants else heading
        yield from (fitted(table, width, colour) for table in tables)
    context = differences(comparison.old, comparison.new)
    if context.rows:
        yield fitted(context, width, colour)
    yield "\n".join(wrapped(line, width) for line in (*notes(comparison), " ".join(outcome(comparison))))


def probe_tables(comparison: Comparison) -> Iterator[tuple[str, str, list[Table]]]:
    """For each probe: a heading, the parameters that never vary, and tables with a column of verdicts."""
    shown = _figures_shown(comparison.figures)
    for probe in distinct(change.record["probe"] for change in comparison.cases):
        changes = [change for change in comparison.cases if change.record["probe"] == probe]
        records = [change.record for change in changes]
        constant, swept = split_params(records)
        tables = [_case_table(changes, swept)]
        if any(change.measurements for change in changes):
            tables.append(_measurement_table(changes, swept))
        if figures := [change for change in shown if change.probe == probe]:
            tables.append(_figure_table(figures))
        constants = f"parameters: {words(constant)}" if constant else ""
        yield f"{text(probe)} on {device_text(records)}", constants, tables


def _figures_shown(changes: list[FigureChange]) -> list[FigureChange]:
    if len(changes) <= _MOST_FIGURES:
        return changes
    by_gravity = sorted(
        changes, key=lambda change: (change.verdict not in REGRESSIONS, change.verdict == "same")
    )
    return by_gravity[:_MOST_FIGURES]


def _case_table(changes: list[CaseChange], swept: list[str]) -> Table:
    units = distinct(part(change.record, "time").get("unit") for change in changes if change.time)
    unit = f" {text(units[0])}" if len(units) == 1 else ""
    columns = [
        *(column for column in identity_columns([change.record for change in changes], swept) if column.key),
        Column("verdict", [change.verdict for change in changes], verdict=True),
        Column(f"old{unit}", [time_text(c.time.old) if c.time else "" for c in changes], numeric=True),
        Column(f"new{unit}", [time_text(c.time.new) if c.time else "" for c in changes], numeric=True),
        *_change_columns([change.time for change in changes]),
        Column("notes", ["; ".join(filter(None, change.details)) for change in changes]),
    ]
    return Table("", [column for column in columns if any(column.cells)])


def _measurement_table(cases: list[CaseChange], swept: list[str]) -> Table:
    records = [case.record for case in cases for _ in case.measurements]
    changes = [change for case in cases for change in case.measurements]
    units = [change.latest["unit"] for change in changes]
    units = [
        f"{unit} (simulated)" if rests_on_a_clock(unit) and is_simulated([record]) else unit
        for unit, record in zip(units, records, strict=True)
    ]
    columns = [
        *(column for column in identity_columns(records, swept) if column.key),
        Column("measurement", [change.latest["name"] for change in changes], key=True),
        Column("verdict", [change.verdict for change in changes], verdict=True),
        Column("old", [measured_text(change.old) for change in changes], numeric=True),
        Column("new", [measured_text(change.new) for change in changes], numeric=True),
        Column("unit", units),
        *_change_columns([change.shift for change in changes]),
        Column("notes", [change.detail for change in changes]),
    ]
    return Table("", [column for column in columns if any(column.cells)])


def _figure_table(changes: list[FigureChange]) -> Table:
    columns = [
        Column("figure", [text(change.figure.get("name")) for change in changes], key=True),
        Column("for", [words(part(change.figure, "params")) for change in changes], key=True),
        Column("part", [change.scope for change in changes], key=True),
        Column("verdict", [change.verdict for change in changes], verdict=True),
        data_column("old", [change.old_value for change in changes]),
        data_column("new", [change.new_value for change in changes]),
        Column("unit", [unit_text(change.figure.get("unit")) for change in changes]),
        *_change_columns([change.shift for change in changes]),
        Column("notes", [change.detail for change in changes]),
    ]
    return Table("", [column for column in columns if any(column.cells)])


def _change_columns(shifts: list[Shift | None]) -> list[Column]:
    def relative(shift: Shift, difference: float) -> str:
        return f"{difference / abs(shift.old):+.1%}" if shift.old else f"{difference:+.3g}"

    changes = [relative(shift, shift.new - shift.old) if shift else "" for shift in shifts]
    spans = ["..".join(relative(shift, end) for end in shift.span or ()) if shift else "" for shift in shifts]
    return [Column("change", changes, numeric=True), Column("95% interval", spans, numeric=True)]


def notes(comparison: Comparison) -> Iterator[str]:
    for side, results in ("OLD", comparison.old), ("NEW", comparison.new):
        yield from (f"{side}: {printable(cut(warning))}" for warning in results.warnings)
    for report in comparison.new.reports:
        if report.get("error"):
            yield f"NEW: the report of {text(report.get('probe'))} failed: {text(report['error'])}"
    if any(change.scope for change in comparison.figures):
        yield "A figure with a part rests on one shard's or run's cases, and is matched only with its like."
    if any(change.verdict == "absent" for change in comparison.figures):
        yield "An absent figure does not count: it had no `better`, or no value."
    if (rest := len(comparison.figures) - _MOST_FIGURES) > 0:
        yield f"Not shown: {count_text(rest, 'more figure')}. All were judged, and the gravest come first."
    if any(change.verdict == "absent" for change in comparison.measurements):
        yield "An absent measurement does not count: NEW ran without its instrument, or it was not gated."
    timed = [part(change.record, "time") for change in comparison.cases if change.time]
    measured = [change.latest["unit"] for change in comparison.measurements if change.shift]
    if not timed and not any(map(rests_on_a_clock, measured)):
        yield "No times were compared."
    if timed or measured:
        simulated = any(time.get("unit") == "cycles" for time in timed)
        caveat = " Cycles are a simulator's estimate, not silicon." if simulated else ""
        yield f"Threshold: {comparison.threshold * 100:g}%.{caveat}"


def outcome(comparison: Comparison) -> tuple[str, str]:
    """The verdict on the whole, and the counts behind it."""
    tallies = [
        f"{title}: " + ", ".join(f"{counts[name]:,} {name}" for name in _VERDICTS if counts[name]) + "."
        for title, counts in (
            ("Results", Counter(change.verdict for change in comparison.cases)),
            ("Measurements", Counter(change.verdict for change in comparison.measurements)),
            ("Figures", Counter(change.verdict for change in comparison.figures)),
        )
        if counts
    ]
    if comparison.lacks_baseline and not comparison.regressed:
        return "Not all was compared: a part of OLD is missing.", " ".join(tallies)
    return "Regression." if comparison.regressed else "No regression found.", " ".join(tallies)
