"""Digests of the files that a probe is made of, and the logs that name them while it runs."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ttprobe._system.paths import file_digest, file_size, unlinked

NOTES = "sources.txt"
"""In a worker's scratch folder: a line for each file that the probe imports or reads as a kernel."""
USED = "ttprobe.source"
"""The audit event by which a worker hears of such a file."""

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n\0]+)"', re.MULTILINE)
_ANY_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*\\?["<]([^">\\\n\0]+)', re.MULTILINE)
# ttnn writes the first before it compiles a kernel, and the second only where kernels really run.
_KERNEL_LOGS = {
    "generated/watcher/kernel_names.txt": r"^\d+: (\S.*)$",
    "generated/inspector/kernels.yaml": r"^ +source: (\S.*)$",
}


def quoted_includes(source: str) -> list[str]:
    return _INCLUDE.findall(source)


def headers_of(source: str, folders: Sequence[Path]) -> set[Path]:
    """Those that it may reach, in its folders or beside a header. ttnn's own are left to its fingerprint."""
    found: dict[str, Path] = {}
    waiting = [(source, folders)]
    while waiting:
        text, places = waiting.pop()
        for name, folder in itertools.product(_ANY_INCLUDE.findall(text), places):
            real = os.path.realpath(header := folder / name)
            if real not in found and os.path.isfile(real) and not _is_ttnns(header):
                with contextlib.suppress(OSError):
                    included = header.read_text(encoding="utf-8-sig", errors="replace")
                    found[real] = header
                    waiting.append((included, [header.parent, *folders]))
    return set(found.values())


class SourceFiles:
    def __init__(self, root: Path | None) -> None:
        self._root = root or Path.cwd()
        self._seen: set[Path] = set()

    def new_digests(self, files: Iterable[Path]) -> dict[str, str]:
        """Path -> digest of those not seen before, and of their quoted includes."""
        found = {}
        waiting = list(files)
        while waiting:
            if (file := waiting.pop()) in self._seen:
                continue
            self._seen.add(file)
            if not os.path.isfile(file):
                continue
            with contextlib.suppress(OSError):
                found[os.path.relpath(file, self._root)] = file_digest(file)
                if file.suffix not in (".py", ".so"):
                    headers = quoted_includes(file.read_text(encoding="utf-8-sig", errors="replace"))
                    waiting += [Path(os.path.normpath(file.parent / header)) for header in headers]
        return found


class SourceLogs:
    """Follows the logs of a worker from now on. They outlast it, so they also tell what a dead one used."""

    def __init__(self, scratch: Path) -> None:
        folder = os.environ.get("TT_METAL_LOGS_PATH", scratch)
        self._patterns = {os.path.join(folder, name): pattern for name, pattern in _KERNEL_LOGS.items()}
        self._patterns[os.path.join(scratch, NOTES)] = r"^.+$"
        self._read = {log: file_size(log) for log in self._patterns}

    def new_files(self) -> Iterator[Path]:
        for log, pattern in self._patterns.items():
            for name in set(re.findall(pattern, self._new_lines(log), re.MULTILINE)):
                places = (name, os.path.join(os.environ.get("TT_METAL_KERNEL_PATH", ""), name))
                # ttnn's own kernels mostly have paths relative to its root; its fingerprint covers them.
                if (file := next(filter(os.path.isfile, places), None)) and not _is_ttnns(Path(file)):
                    yield unlinked(file)

    def _new_lines(self, log: str) -> str:
        if file_size(log) <= self._read[log]:
            return ""
        with open(log, "rb") as file:
            file.seek(self._read[log])
            lines, end, _ = file.read().rpartition(b"\n")
        self._read[log] += len(lines + end)
        return os.fsdecode(lines)


def _is_ttnns(file: Path) -> bool:
    return any(each.name == "ttnn" and any(each.glob("_ttnn*.so")) for each in file.resolve().parents)
