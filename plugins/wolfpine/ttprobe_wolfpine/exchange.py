"""The files in a worker's scratch folder by which the server and the instruments talk."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

BANKS = "banks.json"
"""From the session: `Chip`."""
CHECK, CHECKED = "check.json", "checked.jsonl"
"""While the first exists, with a `CheckOrder`, each launch adds a `Checked` to the second."""
SAMPLE, SAMPLED = "sample", "sampled.jsonl"
"""Likewise, with `Sampled`."""
STOPPED = "stopped.json"
"""From a server that gives up: the kind, message and source of each hazard."""
PROGRESS = "progress"
OUTLOOK = "outlook.json"
"""From the session, while it makes a call: `Outlook`."""
ADDR2LINE = "TTPROBE_ADDR2LINE"
WRITING = ("writes", "stores to", "reads into", "packs into")
"""Those words for an access that change the memory which they name."""

Site = tuple[str, tuple[int, ...]]
"""A kernel's ELF file, and an address in it followed by those of the calls that led there."""


class Chip(TypedDict):
    banks: list[tuple[tuple[int, int], str]]
    """The NoC address and the name of each DRAM bank and core."""
    l1_base: int
    """Below it lie the firmware, the kernels, their arguments and the semaphores."""


class Outlook(TypedDict):
    case: int
    call: str
    """These two change with each."""
    a_call: float
    """Core cycles, of this variant."""
    calls: int
    """That are left of it, with this one."""
    others: float
    """The core cycles that are left of the other variants."""


class CheckOrder(TypedDict):
    floor: int | None
    """Where known: no tensor lies below this in L1."""
    zeroed: list[tuple[int, str, int]]
    """Suspects whose bytes are to be zeros: the launch in this op, the kind and the buffer."""


class _FaultBasics(TypedDict):
    kind: str
    text: str
    """`{0}`, `{1}` and so on stand for the lines of `sites`. The first is the fault's source."""
    sites: list[Site | None]
    processor: str
    cores: list[str]


class Fault(_FaultBasics, total=False):
    unless_tensor: tuple[int, int]
    """It is no fault if this span of L1 lies within one tensor, which the server cannot know."""
    buffer: int
    did_harm: bool
    """Data was really lost, or used too early. Otherwise it is a risk, which this run escaped."""


class Access(TypedDict):
    """What one instruction read or wrote of one bank, outside the circular buffers."""

    doing: str
    site: Site | None
    processor: str
    core: str
    bank: str
    origin: int
    """The kernel's argument from which it worked the address out, or 0."""
    spans: list[tuple[int, int]]


class Checked(TypedDict):
    faults: list[Fault]
    suspects: list[Fault]
    """Unwritten data was read. That is a fault only if the output depends on it."""
    accesses: list[Access]
    unknown_kernels: bool


class SampledPlace(TypedDict):
    number: int
    processor: str
    site: Site | None
    waiting: str | None
    cycles: int
    """Over all cores."""
    critical: int
    """Those that the launch's end had to wait for."""
    in_flight: int
    """The most transfers that were, as it began to wait."""


class Sampled(TypedDict):
    phases: tuple[int, int, int]
    """The cycles before, in and after its kernels."""
    ends: dict[str, int]
    """When each core's last kernel ended."""
    places: list[SampledPlace]
    engines: dict[str, int]
    bytes: dict[str, int]
    tracks: list[tuple[str, str, list[int]]]
    """A core, a processor, and the start, end and place's number of each of its spans."""


def take(path: Path) -> Iterator[Any]:
    """Each line's value. The file is gone afterwards."""
    if path.exists():
        with path.open() as lines:
            path.unlink()
            yield from map(json.loads, lines)


def add(path: Path, value: object) -> None:
    with path.open("a") as lines:
        print(json.dumps(value), file=lines)


def replace(path: Path, text: str) -> None:
    """The other process never sees it half written."""
    (draft := path.with_name(f"{path.name}.draft")).write_text(text)
    draft.replace(path)
