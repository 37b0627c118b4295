"""The rows of a record's `ops`. Repeats are folded as they come, so a long call takes no more memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ttprobe_ops.conclusion import error_of

Row = dict[str, Any]
"""An entry of `ops`."""
Time = dict[str, Any]

_FORM = ("inputs", "outputs", "fidelity", "cores")


def form_of(row: Row) -> str:
    return str([row.get(name) for name in _FORM])


def _by_line(row: Row) -> Hashable:
    return row.get("phase"), row["name"], row["source"], row["status"]


def _by_line_and_form(row: Row) -> Hashable:
    return _by_line(row), row["form"]


def _by_name(row: Row) -> Hashable:
    is_wrong = row["status"] in ("fail", "error")
    return _by_line(row) if is_wrong else (row.get("phase"), row["name"], row["status"])


_FOLDS: list[Callable[[Row], Hashable]] = [_by_line_and_form, _by_line, _by_name]
OF_A_CALL, OF_A_SCRIPT = (32, 64, 200), (0, 400, 2000)
"""For each fold: once a table has more rows than that, those with the same key become one."""


class Table:
    def __init__(self, limits: Sequence[int] = OF_A_CALL) -> None:
        self._limits = limits
        self._rows: dict[Hashable, Row] = {}
        self._folds = 0

    def add(self, row: Row, form: str | None = None) -> None:
        """`form` is that of the row that it belongs with, if not its own."""
        self._put(row | {"form": form or form_of(row)})
        while self._folds < len(_FOLDS) and len(self._rows) > self._limits[self._folds]:
            rows, self._rows = self._rows, {}
            self._folds += 1
            for each in rows.values():
                self._put(each)

    def _put(self, row: Row) -> None:
        key = _FOLDS[self._folds - 1](row) if self._folds else len(self._rows)
        self._rows[key] = _folded(self._rows[key], row) if key in self._rows else row

    def rows(self, uncounted: str = "") -> list[Row]:
        """The rows of the phase `uncounted` have no share of the time."""
        rows = [{name: value for name, value in row.items() if name != "form"} for row in self._rows.values()]
        counted = [row for row in rows if row.get("time") and row.get("phase") != uncounted]
        total = sum(row["time"]["value"] for row in counted)
        for row in counted if total > 0 else ():
            row["share"] = row["time"]["value"] / total
        return rows


def summed(times: Sequence[Time]) -> Time | None:
    """Of ops that follow each other. An interval is the widest that theirs allow."""
    if not times:
        return None
    real = [time for time in times if time["value"]] or list(times)
    method = "eager" if any(time["method"] == "eager" for time in real) else real[0]["method"]
    total = {"value": sum(time["value"] for time in real), "unit": real[0]["unit"], "method": method}
    shared = set.intersection(*map(set, real))
    total |= {
        name: sum(time[name] for time in real) for name in ("programs", "kernel_cycles") if name in shared
    }
    if "interval" in shared:
        total["interval"] = [sum(time["interval"][end] for time in real) for end in (0, 1)]
    if "traced" in shared:
        total["traced"] = all(time["traced"] for time in real)
    return total | {name: True for name in ("noisy", "throttled") if any(time.get(name) for time in real)}


def _folded(first: Row, later: Row) -> Row:
    row = {name: value for name, value in first.items() if name not in _FORM or later.get(name) == value}
    row["count"] = first.get("count", 1) + later.get("count", 1)
    worst = max(first, later, key=lambda each: error_of(each["accuracy"]) if each.get("accuracy") else -1)
    row["message"] = worst.get("message") or first.get("message") or later.get("message")
    if "layer" in worst:
        row["layer"] = worst["layer"]
    if first["source"] != later["source"]:
        row["message"] = "on several lines, of which this is the first"
    for name in ("accuracy", "accumulated"):
        if figures := [each[name] for each in (first, later) if each.get(name)]:
            row[name] = max(figures, key=error_of)
    if "l1_bytes" in later:
        row["l1_bytes"] = max(first.get("l1_bytes", 0), later["l1_bytes"])
    if time := summed([each["time"] for each in (first, later) if each.get("time")]):
        row["time"] = time
    if row.pop("roofline", None) and later.get("roofline"):
        row["roofline"] = _roofline(first, later)
    return row


def _roofline(first: Row, later: Row) -> dict[str, Any]:
    """Floors add up, and shares and rates are means over the time. The longer one has the bound."""
    shorter, longer = sorted((first, later), key=lambda row: row["time"]["value"])
    weight = shorter["time"]["value"] / (shorter["time"]["value"] + longer["time"]["value"])
    found = {"bound": longer["roofline"]["bound"]}
    for name in longer["roofline"].keys() & shorter["roofline"].keys() - {"bound"}:
        one, other = shorter["roofline"][name], longer["roofline"][name]
        found[name] = one + other if name.endswith("floor") else weight * one + (1 - weight) * other
    return found
