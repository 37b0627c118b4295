"""The report of a captured probe."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Entry(NamedTuple):
    sources: Sequence[str]
    calls: int
    tune: str | None


def tune_words(words: str, file: str, rank: int) -> str:
    """With the probe's own call as the baseline. `rank` counts its cases that have such words."""
    return f"{words} {shlex.quote(f'profile={file}')} rank={rank}"


def tune_command(program: str, words: str) -> str:
    return f"{program} tune matmul.configs {words}"


def report(
    results: list[dict[str, Any]],
    entries: Mapping[str, Entry],
    not_captured: Sequence[str],
    program: str,
    grid: Sequence[int] | None = None,
) -> dict[str, Any]:
    records = sorted(results, key=_total, reverse=True)
    timed = [record for record in records if _total(record)]
    units = sorted(set(map(_unit, timed)))
    grids = sorted({_grid(record.get("device", {}).get("grid")) for record in timed})
    is_each_once = len({record["params"]["op"] for record in timed}) == len(timed)
    comparable = len(units) == len(grids) == 1 and is_each_once
    whole = sum(map(_total, timed)) if comparable else None
    names = dict.fromkeys(record["params"]["op"] for record in records)
    findings = [
        *_summary(records, timed, whole),
        *(
            [f"These times are of {' and '.join(grids)} cores, and the script had {_grid(grid)}."]
            if grid and timed and grids != [_grid(grid)]
            else []
        ),
        *(
            f"To tune {name}: {tune_command(program, words)}"
            for name in names
            if name in entries and (words := entries[name].tune)
        ),
        *dict.fromkeys(
            f"{record['params']['op']} is unchecked: {reason}."
            for record in records
            if (reason := (record.get("metrics") or {}).get("no reference"))
        ),
        *(f"Not captured: {line}" for line in not_captured),
    ]
    title = f"Time x calls, in {' and '.join(units)}"
    rows = [_row(record, whole) for record in records]
    return {"findings": findings, "tables": [{"title": title, "rows": rows}] if timed else []}


def _grid(grid: Sequence[int] | None) -> str:
    return "x".join(map(str, grid or ()))


def _unit(record: dict[str, Any]) -> str:
    unit = str(record["time"]["unit"])
    return f"simulated {unit}" if record["time"].get("method") == "simulated" else unit


def _total(record: dict[str, Any]) -> float:
    return float(((record.get("time") or {}).get("value") or 0) * record["params"]["calls"])


def _summary(records: list[dict[str, Any]], timed: list[dict[str, Any]], whole: float | None) -> list[str]:
    if not timed:
        return ["No op was timed, so there is no ranking."]
    if not whole:
        return []
    first, unit = timed[0]["params"], _unit(timed[0])
    untimed = f"; {len(records) - len(timed)} more had no time" if len(timed) < len(records) else ""
    return [
        f"{first['op']} ({first['source']}) takes the most: {_total(timed[0]) / whole:.0%} of "
        f"{whole:,.0f} {unit}, the sum of time x calls with each op timed alone{untimed}."
    ]


def _row(record: dict[str, Any], whole: float | None) -> dict[str, Any]:
    params, total = record["params"], _total(record)
    unit = (record.get("time") or {}).get("unit")
    number = round if unit == "cycles" else lambda value: round(value, 2)
    return {
        "op": params["op"],
        "source": params["source"],
        "status": record["status"],
        "time": number(record["time"]["value"]) if total else None,
        "calls": params["calls"],
        "total": number(total) if total else None,
        "share": f"{total / whole:.1%}" if whole and total else None,
    }
