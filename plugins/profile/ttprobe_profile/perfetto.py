"""The timelines of several results as one trace, in the JSON that Perfetto opens."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ttprobe.records import in_order, label, split_params, text
from ttprobe.views import CaseRecord
from ttprobe_profile.attachments import Timeline, Unreadable, read_timeline

UNIT_NOTE = "1 µs = 1 simulated cycle"
MOST_EVENTS = 2_000_000
"""No further timeline is added past them."""


@dataclass
class Trace:
    content: bytes = b""
    timelines: int = 0
    left_out: list[str] = field(default_factory=list)
    """Why, a sentence each."""


def trace_of(records: list[CaseRecord], folder: Path) -> Trace:
    """Each core of each result is a process, named after both. Every result starts at 0."""
    trace, parts, events = Trace(), [], 0
    ids = itertools.count(1)  # Perfetto takes 0 for the system, and one thread id for one thread
    swept = split_params(records)[1] if records else []
    several_probes = len({record["probe"] for record in records}) > 1
    for done, record in enumerate(in_order(records)):
        if events >= MOST_EVENTS:
            trace.left_out.append(
                f"The last {len(records) - done:,} of {len(records):,} timelines would take the trace past "
                f"{MOST_EVENTS:,} events. Profile fewer cases."
            )
            break
        try:
            timeline = read_timeline(record, folder)
        except Unreadable as why:
            trace.left_out.append(str(why))
            continue
        name = f"{text(record['probe']) if several_probes else ''} {label(record, swept)}".strip()
        if timeline.cut_at is not None:
            trace.left_out.append(
                f"{name or 'The call'} from cycle {timeline.cut_at:,.0f} of {timeline.cycles:,.0f} on, "
                "for its size. Profile a smaller case."
            )
            name += f" (cut at cycle {timeline.cut_at:,.0f})"
        lines = [json.dumps(event, separators=(",", ":")) for event in _events(timeline, name, ids)]
        parts.append(",\n".join(lines).encode())
        events, trace.timelines = events + len(lines), trace.timelines + 1
    about = json.dumps({"unit": "simulated cycles", "note": UNIT_NOTE, "left_out": trace.left_out}).encode()
    trace.content = b'{"otherData":%s,"traceEvents":[\n%s\n]}\n' % (about, b",\n".join(parts))
    return trace


def _events(timeline: Timeline, name: str, ids: Iterator[int]) -> Iterator[dict[str, Any]]:
    def named(kind: str, title: str, order: int, **place: int) -> Iterator[dict[str, Any]]:
        yield {"ph": "M", "name": f"{kind}_name", **place, "args": {"name": title}}
        yield {"ph": "M", "name": f"{kind}_sort_index", **place, "args": {"sort_index": order}}

    for core, tracks in timeline.cores:
        pid = next(ids)
        yield from named("process", f"{name}: {core} [{UNIT_NOTE}]", pid, pid=pid)
        for track in tracks:
            tid = next(ids)
            yield from named("thread", track.name, tid, pid=pid, tid=tid)
            for start, cycles, source, waiting, call, is_zone in track.stretches:
                yield {
                    "ph": "X",
                    "name": source,
                    "cat": "zone" if is_zone else "busy" if waiting is None else "waiting",
                    "pid": pid,
                    "tid": tid,
                    "ts": start,
                    "dur": cycles,
                    "args": {"waiting": waiting, "call": call},
                }
