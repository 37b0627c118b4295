"""What the parts of a profile are made of, before a format lays them out, and how their figures read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ttprobe.views import Block, Column, Table, Text
from ttprobe.views.columns import time_text


@dataclass(frozen=True)
class Room:
    """How much of a section's profiles a format shows."""

    results: int
    ops: int
    lines: int
    """Of the critical path. Each processor gets at least a fifth as many."""
    jobs: int
    zones: int
    narrow: bool = False


ROOMS = {
    "table": Room(results=4, ops=32, lines=5, jobs=6, zones=24, narrow=True),
    "markdown": Room(results=6, ops=50, lines=10, jobs=12, zones=50),
    "html": Room(results=12, ops=200, lines=10, jobs=40, zones=200),
}


def table(*columns: Column, title: str = "") -> list[Block]:
    """Without the columns that have no data. Empty if that leaves only keys."""
    kept = [column for column in columns if any(column.cells)]
    return [] if all(column.key for column in kept) else [Table(title, kept)]


def sentences(lines: Iterable[str], *, leading: bool = False) -> list[Block]:
    kept = [line for line in lines if line]
    return [Text(kept, "finding" if leading else "remark")] if kept else []


def whole(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def percent(share: float | None) -> str:
    """Rounding must not make a part look like nothing, or like everything."""
    if share is None:
        return ""
    return "<1%" if 0 < share < 0.005 + 1e-9 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def size(count: float | None) -> str:
    if count is None:
        return ""
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if abs(count) >= scale:
            return f"{count / scale:,.{int(abs(count) < 100 * scale)}f} {unit}"
    return f"{count:,.0f} B"


def time_figure(value: float | None, unit: str) -> str:
    return "" if value is None else whole(value) if unit == "cycles" else time_text(value)


def unit_name(unit: str, simulated: bool) -> str:
    return f"simulated {unit}" if simulated or unit == "cycles" else unit


def listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
