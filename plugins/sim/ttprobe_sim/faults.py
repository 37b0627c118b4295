"""Puts the simulator's faults into words, with the kernels' lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ttprobe.plugin import Hazard
from ttprobe_sim.findings import Fault
from ttprobe_sim.source_lines import SourceLines

_MOST_CORES_NAMED = 4


def hazards(faults: Iterable[Fault], lines: SourceLines) -> list[Hazard]:
    """A line's first fault is its hazard, for all cores with that kind there. Waits are all told."""
    faults = list(faults)
    lines.prepare(site for fault in faults for site in fault["sites"])
    groups: dict[tuple[str, str | None, str, str], tuple[str, dict[str, None]]] = {}
    first: dict[str, tuple[str, str]] = {}
    for fault in faults:
        found = [lines.line(site) for site in fault["sites"]]
        text = fault["text"].format(*(line.source if line else "an unknown line" for line in found))
        source = found[0].source if found and found[0] else None
        is_wait, what = fault["kind"] == "deadlock", (fault["kind"], fault["processor"])
        if source and not is_wait and first.setdefault(source, what) != what:
            continue
        key = fault["kind"], source, fault["processor"], text if is_wait else ""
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
    named = " ".join(f"({x},{y})" for x, y in places[:_MOST_CORES_NAMED])
    rest = len(places) - _MOST_CORES_NAMED
    return f"cores {named} and {rest} more" if rest > 0 else f"cores {named}"
