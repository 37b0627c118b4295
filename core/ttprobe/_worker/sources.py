"""Notices the files that a probe is made of, so that `--resume` can tell when one has changed."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._system.discovery import locate_module, probe_root
from ttprobe._system.paths import unlinked
from ttprobe._system.source_files import NOTES, USED, SourceFiles, SourceLogs

_FRAMEWORKS = ("ttprobe", "ttnn", "pluggy", "__main__")
_KERNEL_SUFFIXES = (".cpp", ".cc", ".hpp", ".h")


class SourceWatch:
    """Made before the probe is imported. It sees local imports, and kernels that are launched or read."""

    def __init__(self, probe: ProbeRef) -> None:
        self._probe = probe
        self._package = (probe.module or "").partition(".")[0]
        self._modules = set(sys.modules)
        self._ignored = set(_FRAMEWORKS)
        self._files = SourceFiles(probe_root(probe))
        self._noted: list[Path] = []
        self._scratch: Path | None = None
        self._logs: SourceLogs | None = None
        self._hashing = False
        sys.addaudithook(self._hear)

    def follow(self, scratch: Path) -> None:
        """The device is open. From here on a file is noted before it is used, in case the worker dies."""
        self._scratch, self._logs = scratch, SourceLogs(scratch)

    def pass_over(self, modules: Iterable[str]) -> None:
        """An instrument's package is no part of the probe, unless the probe is in it."""
        self._ignored |= {module.partition(".")[0] for module in modules} - {self._package}

    def new_files(self) -> dict[str, str]:
        """Path -> digest of what has come into use since the last call."""
        main = Path(self._probe.file or locate_module(self._probe.module or "") or "")
        noted, self._noted = self._noted, []
        logged = self._logs.new_files() if self._logs else ()
        self._hashing = True
        try:
            return self._files.new_digests([main, *noted, *self._new_modules(), *logged])
        finally:
            self._hashing = False

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("compile", "exec") and self._scratch:  # a module is in sys.modules before it runs
            for file in self._new_modules():
                self._note(file)
        elif event == USED:
            self._note(unlinked(arguments[0]))
        elif event == "open" and arguments[1] == "r" and not self._hashing:
            path = arguments[0]
            if isinstance(path, (str, Path)) and str(path).endswith(_KERNEL_SUFFIXES):
                self._note(unlinked(path))

    def _note(self, file: Path) -> None:
        self._noted.append(file)
        if self._scratch:
            with contextlib.suppress(OSError), (self._scratch / NOTES).open("ab") as notes:
                notes.write(os.fsencode(file) + b"\n")

    def _new_modules(self) -> Iterator[Path]:
        if len(sys.modules) == len(self._modules):
            return
        names, self._modules = sys.modules.keys() - self._modules, set(sys.modules)
        for name in names:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            package = name.partition(".")[0]
            if not isinstance(file, str) or package in self._ignored or package in sys.stdlib_module_names:
                continue
            is_library = (
                "site-packages" in file
                or "dist-packages" in file
                or file.startswith(sys.base_prefix + "/lib")
            )
            if package == self._package or not is_library:
                yield Path(file).absolute()
