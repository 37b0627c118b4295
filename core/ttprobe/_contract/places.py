"""The rows, columns, cores and chips of a `failure` record, in words."""

from __future__ import annotations

from typing import Any


def describe_lines(noun: str, lines: dict[str, Any], most: int = 8) -> str:
    """Such as "rows 0-31, 64 (33 of 128)"."""
    count, total, ranges = lines["count"], lines["of"], lines["ranges"][:most]
    if count == total > 1:
        return f"all {total:,} {noun}s"
    if count == 1:
        return f"{noun} {ranges[0][0]}"
    parts = [str(first) if first == last else f"{first}-{last}" for first, last in ranges]
    if sum(last - first + 1 for first, last in ranges) < count:
        parts.append("...")
    return f"{noun}s {', '.join(parts)} ({count:,} of {total:,})"


def describe_cores(cores: dict[str, Any], most: int = 16) -> str:
    count, total = cores["count"], cores["of"]
    if count == total > 1:
        return f"all {total} cores"
    listed = " ".join(f"({x},{y})" for x, y in cores["cores"][:most])
    if count == 1:
        return f"core {listed}"
    return f"cores {listed}{' ...' if count > most else ''} ({count} of {total})"


def describe_chips(record: dict[str, Any]) -> str:
    """Such as "chip 1 at (0,1)": its number, counted along the mesh's rows, and its row and column."""
    (rows, columns), chips = record["mesh"], record["chips"]
    if len(chips) == 1:
        return f"chip {chips[0]} at ({chips[0] // columns},{chips[0] % columns})"
    if len(chips) == rows * columns:
        return "both chips" if len(chips) == 2 else f"all {len(chips)} chips"
    return f"chips {', '.join(map(str, chips))}"
