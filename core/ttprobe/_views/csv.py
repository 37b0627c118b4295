"""Results as CSV: a row for each variant, with figures at full precision."""

from __future__ import annotations

import csv
import io
from typing import Any

from ttprobe._results.fields import in_order, interval, names_in, number, part, text
from ttprobe._results.reading import Record, ResultSet
from ttprobe._views.columns import baseline_ratios

_FIRST = ("probe", "params", "variant", "baseline", "status", "device")
_FIGURES = ("accuracy", "time", "ratio", "work", "roofline", "metrics")
_LAST = ("message", "log", "saved", "case_id", "run_id")


def render_csv(results: ResultSet) -> str:
    records = in_order(results.cases)
    ratios = baseline_ratios(records)
    rows = [flattened({**record, "ratio": ratio}) for record, ratio in zip(records, ratios, strict=True)]
    groups = (*_FIRST, *_FIGURES, *_LAST)
    names = sorted(names_in(rows) or ["probe", "status"], key=lambda name: groups.index(name.split(".")[0]))
    stream = io.StringIO()
    # Quoting all text keeps a spreadsheet that splits at semicolons from finding a formula inside a cell.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return stream.getvalue()


def flattened(record: Record) -> dict[str, Any]:
    """A record's fields under dotted names, such as `accuracy.pcc`."""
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


def _cell(value: Any) -> Any:
    if value is None or number(value) is not None:
        return value
    cell = text(value)
    # A spreadsheet runs a cell that starts like a formula, even a quoted one.
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
