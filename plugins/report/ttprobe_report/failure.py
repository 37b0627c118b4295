"""A failed check as terminal text: what is wrong, where, and a map of the error by tile."""

from __future__ import annotations

import textwrap
from typing import Any

from ttprobe.views import describe_chips, describe_cores, describe_lines

# Leaves room for a caller's indent within 100 columns.
_WIDTH = 96
_LEVELS = ((0.01, "-"), (0.1, "+"), (0.5, "*"))
_LEGEND = ". right   - under 1%   + under 10%   * under 50%   # more   N NaN or inf"


def render_failure(failure: dict[str, Any]) -> list[str]:
    name = f"output {failure['output']}" if failure["outputs"] > 1 else "output"
    shape = "x".join(map(str, failure["shape"])) or "scalar"
    lines = _field(name, f"{shape} {failure['dtype']}") + _field("cause", failure["cause"])
    if failure["pattern"]:
        lines += _field("pattern", failure["pattern"]["text"])
    places = [describe_lines("row", failure["rows"]), describe_lines("column", failure["columns"])]
    if failure["tile_columns"]["count"] < failure["tile_columns"]["of"]:
        places.append(describe_lines("tile column", failure["tile_columns"]))
    if failure["cores"]:
        places.append(describe_cores(failure["cores"]))
    if chips := failure.get("chips"):
        places.append(describe_chips(chips))
    worst = [
        f"{element['index']} is {_number(element['actual'])}, expected {_number(element['expected'])}"
        for element in failure["worst"]
    ]
    for label, texts in (("where", places), ("worst", worst)):
        for position, text in enumerate(texts):
            lines += _field("" if position else label, text)
    if failure["tile_rows"]["of"] * failure["tile_columns"]["of"] > 1:
        lines += _tile_map(failure["map"])
    return lines


def _tile_map(tile_map: dict[str, Any]) -> list[str]:
    down, across = tile_map["tiles_per_cell"]
    cell = "32x32 tile" if down == across == 1 else f"{down}x{across} tiles of 32x32"
    measure = "RMS" if tile_map["measure"] == "rms" else "largest"
    rows = tile_map["error"]
    ruler = "".join(f"{column * across:<8}" for column in range(0, len(rows[0]), 8))
    return [
        *_field("map", f"{measure} relative error, one mark for each {cell}"),
        f"{'':10}{ruler}".rstrip(),
        *(f"{number * down:>9} {''.join(map(_mark, row))}" for number, row in enumerate(rows)),
        f"{'':10}{_LEGEND}",
    ]


def _mark(error: float | None) -> str:
    if error is None:
        return "N"
    return next((mark for limit, mark in _LEVELS if error < limit), "#") if error else "."


def _field(label: str, text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=f"{label:<9} ", subsequent_indent=" " * 10)


def _number(value: float | int | str) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(value)
