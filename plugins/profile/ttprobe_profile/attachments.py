"""Reads the two attachments of a line profile: its timeline, and its kernels' sources."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ttprobe.records import items, number, part, text
from ttprobe.views import SOURCES, TIMELINE, CaseRecord

_MOST_BYTES = 256 << 20


class Unreadable(Exception):
    """Its text is a sentence that says why."""


class Stretch(NamedTuple):
    """Cycles that one processor spent in one way."""

    start: float
    cycles: float
    source: str
    waiting: str | None
    """What for; None while it was busy."""
    call: str | None
    is_zone: bool = False
    """Then `source` is the zone's name, and other stretches may lie within it."""


@dataclass
class Track:
    name: str
    stretches: list[Stretch] = field(default_factory=list)
    """From the earliest. Their text is as stored."""

    @property
    def is_of_zones(self) -> bool:
        return any(stretch.is_zone for stretch in self.stretches[:1])


@dataclass
class Timeline:
    cycles: float
    cores: list[tuple[str, list[Track]]]
    cut_at: float | None = None
    """The cycle from which its events are missing."""


class Source(NamedTuple):
    path: str
    lines: list[str]
    """As stored."""


def is_attached(record: CaseRecord, name: str) -> bool:
    return bool(_entry(record, name))


def read_timeline(record: CaseRecord, folder: Path) -> Timeline:
    trace = _read(record, folder, TIMELINE)
    names: dict[tuple[float, float | None], str] = {}
    found: dict[float, dict[float, list[Stretch]]] = {}
    end = max(1, _cycles(part(trace, "otherData").get("cycles")) or 0)
    for event in items(trace, "traceEvents"):
        if not isinstance(event, dict):
            continue
        core, track, args = number(event.get("pid")) or 0, number(event.get("tid")) or 0, part(event, "args")
        if event.get("ph") == "X":
            start, cycles = _cycles(event.get("ts")), _cycles(event.get("dur"))
            if start is None or not cycles:
                continue
            waiting = str(args.get("waiting") or "something else") if event.get("cat") == "waiting" else None
            call = str(args["call"]) if args.get("call") else None
            stretch = Stretch(
                start, cycles, str(event.get("name") or ""), waiting, call, event.get("cat") == "zone"
            )
            found.setdefault(core, {}).setdefault(track, []).append(stretch)
            end = max(end, start + cycles)
        elif event.get("name") == "process_name":
            names[core, None] = text(args.get("name"))
        elif event.get("name") == "thread_name":
            names[core, track] = text(args.get("name"))
    if not found:
        raise Unreadable(f"{TIMELINE} holds no events.")

    def tracks(core: float) -> list[Track]:
        return [
            Track(names.get((core, track), f"processor {track}"), sorted(each, key=_outer_first))
            for track, each in sorted(found[core].items())
        ]

    cores = [(names.get((core, None), f"core {core}"), tracks(core)) for core in sorted(found)]
    about = {**_entry(record, TIMELINE), **part(trace, "otherData")}
    return Timeline(end, cores, _cycles(about.get("cut_at")))


def read_sources(record: CaseRecord, folder: Path) -> dict[str, Source]:
    """By the file part of a line's `source`."""
    return {
        # Only a line feed ends a line for the compiler, whatever else `splitlines` would take.
        text(name): Source(text(file.get("path") or name), file["text"].rstrip("\r\n").split("\n"))
        for name, file in _read(record, folder, SOURCES).items()
        if isinstance(file, dict) and isinstance(file.get("text"), str)
    }


def _outer_first(stretch: Stretch) -> tuple[float, float]:
    return stretch.start, -stretch.cycles


def _cycles(value: Any) -> float | None:
    return value if type(value) in (int, float) and 0 <= value < 2**53 else None


def _entry(record: CaseRecord, name: str) -> dict[str, Any]:
    for each in items(record, "attachments"):
        if isinstance(each, dict) and each.get("name") == name and isinstance(each.get("path"), str):
            return each
    return {}


def _read(record: CaseRecord, folder: Path, name: str) -> dict[str, Any]:
    if (stored := _entry(record, name).get("path")) is None:
        raise Unreadable(f"This result has no {name}.")
    path = folder / stored
    # A result file from elsewhere must not get this machine's files into a page that is passed on.
    if Path(stored).is_absolute() or ".." in Path(stored).parts:
        raise Unreadable(f"{text(stored)} is outside the result file's folder.")
    try:
        if not path.is_file():
            raise Unreadable(f"{text(path)} is missing. Keep the attachments beside the result file.")
        if path.stat().st_size > _MOST_BYTES:
            raise Unreadable(f"{text(path)} is over the limit of {_MOST_BYTES >> 20} MiB.")
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise Unreadable(f"Cannot read {text(path)}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise Unreadable(f"{text(path)} is damaged: it is not a JSON object.")
    return content
