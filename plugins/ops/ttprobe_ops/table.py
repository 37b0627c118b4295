"""The rows of a record's `ops`. Repeats are folded as they come, so a long call takes no more memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from ttprobe import Work
from ttprobe_ops.conclusion import error_of

Row = dict[str, Any]
"""An entry of `ops`. Until the end it has `work` in place of `roofline`."""

_FORM = ("inputs", "outputs", "fidelity", "cores")


def _by_line(row: Row) -> Hashable:
    return row["name"], row["source"], row["status"]


def _by_line_and_form(row: Row) -> Hashable:
    return _by_line(row), str([row.get(name) for name in _FORM])


def _by_name(row: Row) -> Hashable:
    return _by_line(row) if row["status"] in ("fail", "error") else (row["name"], row["status"])


_FOLDS: list[tuple[int, Callable[[Row], Hashable]]] = [
    (32, _by_line_and_form),
    (64, _by_line),
    (200, _by_name),
]
"""Once a table has more rows than that, those with the same key become one."""


class Table:
    def __init__(self) -> None:
        self._rows: dict[Hashable, Row] = {}
        self._folds = 0

    def add(self, row: Row) -> None:
        self._put(row)
        while self._folds < len(_FOLDS) and len(self._rows) > _FOLDS[self._folds][0]:
            rows, self._rows = self._rows, {}
            self._folds += 1
            for each in rows.values():
                self._put(each)

    def _put(self, row: Row) -> None:
        key = _FOLDS[self._folds - 1][1](row) if self._folds else len(self._rows)
        self._rows[key] = _folded(self._rows[key], row) if key in self._rows else row

    def rows(self, roofline: Callable[[Work, dict[str, Any]], dict[str, Any] | None]) -> list[Row]:
        rows = [dict(row) for row in self._rows.values()]
        total = sum(row["time"]["value"] for row in rows if row.get("time"))
        for row in rows:
            work, time = row.pop("work", None), row.get("time")
            if time and total > 0:
                row["share"] = time["value"] / total
            if time and work:
                row["roofline"] = roofline(work, time)
        return rows


def _folded(first: Row, later: Row) -> Row:
    row = {name: value for name, value in first.items() if name not in _FORM or later.get(name) == value}
    row["count"] = first.get("count", 1) + later.get("count", 1)
    row["message"] = first.get("message") or later.get("message")
    if first["source"] != later["source"]:
        row["message"] = "on several lines, of which this is the first"
    for name in ("accuracy", "accumulated"):
        if figures := [each[name] for each in (first, later) if each.get(name)]:
            row[name] = max(figures, key=error_of)
    if "l1_bytes" in later:
        row["l1_bytes"] = max(first.get("l1_bytes", 0), later["l1_bytes"])
    if times := [each["time"] for each in (first, later) if each.get("time")]:
        method = "eager" if any(time["method"] == "eager" for time in times) else times[0]["method"]
        row["time"] = {
            "value": sum(time["value"] for time in times),
            "unit": times[0]["unit"],
            "method": method,
        }
    one, other = row.pop("work", None), later.get("work")
    if one and other and times[1:] and {"fidelity", "cores"} <= row.keys():
        row["work"] = replace(one, flops=one.flops + other.flops, bytes=one.bytes + other.bytes)
    return row
