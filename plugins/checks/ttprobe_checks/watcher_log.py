"""Reads watcher.log: one dump of every core's state after another.

The format is that of tt-metal's tt_metal/impl/debug/watcher_device_reader.cpp.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_MOST_BYTES = 32 << 20
_TAIL_BYTES = 8 << 20
_SPAN_SECONDS = 2.0
_PATIENCE_SECONDS = 10.0

CORE = r"Device (\d+) +(\w+) core\(x= ?(\d+),y= ?(\d+)\)[^:\n]*: "
_DUMP = re.compile(r"^Dump #(\d+) at ([\d.]+)s\n((?:(?!Dump #).*\n)*)Dump #\1 completed", re.MULTILINE)
_RUNNING = re.compile(rf"^{CORE}([^:\n]*?) +rmsg:\w\dG\|(\w+) h_id: *(\d+)(.*\n?.*)k_ids:([\d| ]+)", re.M)
_KERNEL = re.compile(r"^k_id\[ *(\d+)\]: (.*)", re.MULTILINE)
_BUFFER = re.compile(r"cb\[(\d+)\]\(rcv (\d+)!=ack (\d+)\)")
_FULL_STACK = re.compile(r"(\w+) highest stack usage: .* on core (.*), running kernel (.*) \(OVERFLOW\)")
_DISPATCHER = re.compile(r"tt_metal/(impl/dispatch|fabric/impl)/kernels/")
"""These run, and wait, for as long as the device is open."""


class Core(NamedTuple):
    chip: int
    kind: str
    x: int
    y: int

    @classmethod
    def of(cls, found: re.Match[str]) -> Core:
        """From a match that starts with `CORE`."""
        return cls(int(found[1]), found[2], int(found[3]), int(found[4]))


class Processor(NamedTuple):
    number: int
    kernel: str
    waypoint: str


class Launch(NamedTuple):
    """A program that has not ended on a core."""

    id: int
    processors: tuple[Processor, ...]
    buffers: tuple[tuple[int, int, int], ...]
    """With TT_METAL_WATCHER_DUMP_ALL: the number, pages pushed and pages popped of each that holds any."""


@dataclass(frozen=True)
class Dump:
    seconds: float
    text: str

    def running(self) -> dict[Core, Launch]:
        kernels = {int(number): path for number, path in _KERNEL.findall(self.text)}
        launches = {}
        for found in _RUNNING.finditer(self.text):
            waypoints, enabled = found[5].replace(" ", "").split(","), found[6]
            # One letter stands for all three compute processors. In lower case, there is no kernel.
            processors = tuple(
                Processor(number, kernel_name(path), waypoint)
                for number, (kernel, waypoint) in enumerate(zip(found[9].split("|"), waypoints, strict=False))
                if int(kernel)
                and enabled[min(number, len(enabled) - 1)].isupper()
                and not _DISPATCHER.search(path := kernels.get(int(kernel), f"kernel {int(kernel)}"))
            )
            buffers = tuple((int(a), int(b), int(c)) for a, b, c in _BUFFER.findall(found[8]))
            if processors:
                launches[Core.of(found)] = Launch(int(found[7]), processors, buffers)
        return launches

    def full_stacks(self) -> Iterator[tuple[str, str]]:
        """Each kernel that left none of its stack free, and where."""
        for processor, core, kernel in _FULL_STACK.findall(self.text):
            yield kernel_name(kernel), f"{processor.upper()} of the core at NoC address {core}"


class WatcherLog:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "generated/watcher/watcher.log"

    def trim(self) -> None:
        """Only the latest dumps matter, and on a simulator they come at a megabyte a second."""
        if self._size() > _MOST_BYTES:
            with contextlib.suppress(OSError):
                os.truncate(self._path, 0)

    def latest_dumps(self) -> list[Dump]:
        """Those of the last two seconds."""
        dumps = self._dumps_from(max(self._size() - _TAIL_BYTES, 0))
        if not dumps and self._path.exists() and (dump := self.next_dump()):  # it was just trimmed
            return [dump]
        return [dump for dump in dumps if dump.seconds >= dumps[-1].seconds - _SPAN_SECONDS]

    def next_dump(self) -> Dump | None:
        """Wait for one that starts from now on."""
        start, deadline = self._size(), time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if self._size() < start:
                start = 0
            if dumps := self._dumps_from(start):
                return dumps[-1]
            time.sleep(0.01)
        return None

    def _dumps_from(self, offset: int) -> list[Dump]:
        try:
            with self._path.open("rb") as log:
                log.seek(offset)
                text = log.read(_TAIL_BYTES).decode(errors="replace")
        except OSError:
            return []
        return [Dump(float(found[2]), found[3]) for found in _DUMP.finditer(text)]

    def _size(self) -> int:
        try:
            return self._path.stat().st_size
        except OSError:
            return 0


def kernel_name(path: str) -> str:
    return "a kernel given as text" if path == "Kernel_Source_Code" else PurePosixPath(path).name


def cores_text(cores: list[Core]) -> str:
    """Cores of one kind, by the logical coordinates that a program uses."""
    places, chips = sorted({(core.x, core.y) for core in cores}), sorted({core.chip for core in cores})
    kind = {"worker": "", "dram": "DRAM "}.get(cores[0].kind, "Ethernet ")
    columns, rows = ({place[axis] for place in places} for axis in (0, 1))
    names = [f"({x},{y})" for x, y in places]
    if len(places) == 1:
        text = f"{kind}core {names[0]}"
    elif len(places) == (max(columns) - min(columns) + 1) * (max(rows) - min(rows) + 1) > 2:
        text = f"{len(places)} {kind}cores, {names[0]} to {names[-1]}"
    else:
        text = f"{len(places)} {kind}cores, {' '.join(names[:4])}{' and more' if len(places) > 4 else ''}"
    return text if chips == [0] else f"{text} of chip {', '.join(map(str, chips))}"
