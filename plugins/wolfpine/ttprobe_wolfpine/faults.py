"""Puts the server's faults into words, with the kernels' lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ttprobe.plugin import Hazard
from ttprobe_wolfpine.exchange import Fault
from ttprobe_wolfpine.source_lines import SourceLines

_MOST_CORES_NAMED = 4


def hazards(faults: Iterable[Fault], lines: SourceLines) -> list[Hazard]:
    """Faults of one kind at one line are one hazard, in the words of the first. Waits must be equal."""
    faults = list(faults)
    lines.prepare(site for fault in faults for site in fault["sites"])
    groups: dict[tuple[str, str | None, str, str], tuple[str, dict[str, None]]] = {}
    for fault in faults:
        found = [lines.line(site) for site in fault["sites"]]
        text = fault["text"].format(*(line.source if line else "an unknown line" for line in found))
        source = found[0].source if found and found[0] else None
        key = fault["kind"], source, fault["processor"], text if fault["kind"] == "deadlock" else ""
        groups.setdefault(key, (text, {}))[1].update(dict.fromkeys(fault["cores"]))
    return [
        Hazard(kind, f"{processor} on {cores_text(list(cores))} {text}", source)
        for (kind, source, processor, _), (text, cores) in groups.items()
    ]


def cores_text(cores: Sequence[str]) -> str:
    if len(cores) == 1:
        return cores[0]
    places = sorted((int(x), int(y)) for core in cores for x, y in re.findall(r"(\d+),(\d+)", core))
    if len(places) != len(cores):
        return f"{len(cores)} cores"
    (left, top), (right, bottom) = map(min, zip(*places, strict=True)), map(max, zip(*places, strict=True))
    if len(places) > 2 and (right - left + 1) * (bottom - top + 1) == len(places):
        return f"the {len(places)} cores from ({left},{top}) to ({right},{bottom})"
    rest = len(places) - _MOST_CORES_NAMED
    return f"cores {' '.join(f'({x},{y})' for x, y in places[:_MOST_CORES_NAMED])}" + f" and {rest} more" * (
        rest > 0
    )
