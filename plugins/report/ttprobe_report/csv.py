"""Results as CSV: a row for each variant, with figures at full precision."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Container, Mapping
from typing import Any

from ttprobe import Results
from ttprobe.records import (
    attachments,
    failed_instruments,
    hazard_line,
    hazards,
    in_order,
    interval,
    measurements,
    names_in,
    number,
    part,
)
from ttprobe.views import CaseRecord, count_text, cut, printable, value_text
from ttprobe_report.columns import baseline_ratios
from ttprobe_report.findings import unused_name

_FIRST = ("probe", "params", "variant", "baseline", "status", "device")
_FIGURES = ("accuracy", "time", "ratio", "work", "roofline", "metrics")
# A group for each part of a measurement, since a suffix could also be the end of another's name.
_MEASURED = ("measurements", "measurement_unit", "measurement_low", "measurement_high", "measurement_better")
_FINDINGS = (*_MEASURED, "hazards", "attachments", "failed_instruments")
_LAST = ("message", "log", "saved", "case_id", "run_id", "cut")
# A spreadsheet takes 32,767 characters in a cell, and 16,384 columns.
_MOST_CHARACTERS = 32_000
_MOST_METRICS = 10_000


def render_csv(results: Results) -> str:
    records = in_order(results.cases)
    ratios = baseline_ratios(records)
    headings = measurement_names(records)
    metrics = set(names_in(part(record, "metrics") for record in records)[:_MOST_METRICS])
    rows = [
        flattened({**record, "ratio": ratio}, metrics) | flattened_findings(record, headings, results)
        for record, ratio in zip(records, ratios, strict=True)
    ]
    groups = (*_FIRST, *_FIGURES, *_FINDINGS, *_LAST)
    names = sorted(names_in(rows) or ["probe", "status"], key=lambda name: groups.index(name.split(".")[0]))
    stream = io.StringIO()
    # Quoting all text keeps a spreadsheet that splits at semicolons from finding a formula inside a cell.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return stream.getvalue()


def flattened(record: Mapping[str, Any], metrics: Container[str]) -> dict[str, Any]:
    """A record's fields under dotted names, such as `accuracy.pcc`, with these of its metrics."""
    kept = {name: value for name, value in part(record, "metrics").items() if name in metrics}
    if rest := len(part(record, "metrics")) - len(kept):
        record = {**record, "metrics": kept, "cut": f"{count_text(rest, 'more metric')} in the result file"}
    time = {name: value for name, value in part(record, "time").items() if not isinstance(value, list)}
    if span := interval(part(record, "time")):
        time["low"], time["high"] = span
    row = {}
    for group in (*_FIRST, *_FIGURES, *_LAST):
        value = time if group == "time" else record.get(group)
        if isinstance(value, dict):
            row.update({f"{group}.{name}": item for name, item in value.items()})
        elif value is not None:
            row[group] = value
    return row


def measurement_names(records: list[CaseRecord]) -> dict[tuple[str, str], str]:
    """(Name, unit) -> what to call it. A name that comes in several units has a column for each."""
    keys = dict.fromkeys(
        (name, each["unit"]) for record in records for name, each in measurements(record).items()
    )
    units = Counter(name for name, _ in keys)
    taken = set(units)
    return {
        (name, unit): unused_name(f"{name} ({unit})", taken) if units[name] > 1 and unit else name
        for name, unit in keys
    }


def flattened_findings(
    record: CaseRecord, names: Mapping[tuple[str, str], str], results: Results
) -> dict[str, Any]:
    """What instruments found, under dotted names such as `measurements.programs`."""
    row: dict[str, Any] = {
        "hazards": " | ".join(map(hazard_line, hazards(record))),
        "failed_instruments": ",".join(failed_instruments(record)),
    }
    row = {name: value for name, value in row.items() if value}
    for name, each in measurements(record).items():
        low, high = interval(each) or (None, None)
        values = (each["value"], each["unit"] or None, low, high, each["better"])
        for group, value in zip(_MEASURED, values, strict=True):
            if value is not None or group == "measurements":
                row[f"{group}.{names[name, each['unit']]}"] = value
    files = attachments(record, results.folder_of(record))
    return row | {f"attachments.{name}": path for name, path in files.items()}


def _cell(value: Any) -> Any:
    if value is None or number(value) is not None:
        return value
    cell = cut(printable(value_text(value)), _MOST_CHARACTERS)
    # A spreadsheet runs a cell that starts like a formula, even a quoted one.
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
