"""Turns a place in a compiled kernel into the line of the kernel's own source."""

from __future__ import annotations

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

ADDR2LINE = "TTPROBE_ADDR2LINE"
"""In a worker's environment."""
_API = re.compile(
    r"/tt_metal/(hw|tt-llk|third_party|hostdevcommon|api|fabric|tools)/|/sfpi/|/riscv-tt-elf/|/kernel_lib/"
    r"|/ttnn/(cpp/ttnn/)?kernel/|/chlkc_\w+\.\w+$|^\?\?|^<artificial>"
)
"""The files that a kernel includes, and that are no part of it."""
_FRAME = re.compile(r"(.*)\n(.*):(\d+|\?).*\n")
_INNERMOST_TEMPLATE = re.compile(r"<[^<>]*>")


class Line(NamedTuple):
    path: str
    number: int
    call: str | None
    """The function of the kernel API that it was in."""

    @property
    def source(self) -> str:
        return f"{os.path.basename(self.path)}:{self.number}"


class SourceLines:
    def __init__(self, addr2line: Path | None = None) -> None:
        """A worker need not name the program."""
        self._addr2line = addr2line
        self._frames: dict[tuple[str, int], list[tuple[str, str, int]]] = {}

    def prepare(self, sites: Iterable[Any]) -> None:
        """Look many up at once."""
        wanted: dict[str, set[int]] = defaultdict(set)
        for elf, addresses in filter(None, sites):
            wanted[elf] |= {address for address in addresses if (elf, address) not in self._frames}
        for elf, unknown in wanted.items():
            if unknown:
                self._look_up(elf, sorted(unknown))

    def frames(self, site: Any) -> list[tuple[str, str, int]]:
        """The function, the file and the line of each call that led there, the innermost first."""
        self.prepare([site])
        return [frame for address in site[1] for frame in self._frames[site[0], address]] if site else []

    def line(self, site: Any) -> Line | None:
        """None in the firmware, and in the code that starts a kernel."""
        frames = self.frames(site)
        for depth, (_, path, number) in enumerate(frames):
            if number and not _API.search(path):
                call = plain_name(frames[depth - 1][0]) if depth else None
                return Line(os.path.realpath(path) if os.path.isabs(path) else path, number, call)
        return None

    def _look_up(self, elf: str, addresses: list[int]) -> None:
        command = [
            self._addr2line or os.environ[ADDR2LINE],
            "--addresses",
            "--functions",
            "--inlines",
            "--demangle",
        ]
        said = subprocess.run(
            [*command, "--exe", elf], input="\n".join(map(hex, addresses)).encode(), capture_output=True
        )
        answers = re.split(r"^0x[0-9a-f]+\n", os.fsdecode(said.stdout), flags=re.MULTILINE)[1:]
        for address, answer in zip(addresses, answers or [""] * len(addresses), strict=True):
            self._frames[elf, address] = [
                (function, os.path.normpath(path), int(number.replace("?", "0")))
                for function, path, number in _FRAME.findall(answer)
            ]


def plain_name(function: str) -> str | None:
    """`void Semaphore<0>::wait(int)` is `wait`."""
    while _INNERMOST_TEMPLATE.search(function):
        function = _INNERMOST_TEMPLATE.sub("", function)
    names = re.findall(r"\w+", function.replace("(anonymous namespace)", "").partition("(")[0])
    return names[-1] if names else None
