"""Notices the files that a probe is made of, so that `--resume` can tell when one has changed."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ttprobe._system.digest import file_digest
from ttprobe._system.discovery import locate_module
from ttprobe._system.paths import unlinked
from ttprobe._worker.probe import Probe

_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
_LAUNCHED = re.compile(r"^ +source: (\S.*)$", re.MULTILINE)
_FRAMEWORKS = ("ttprobe", "ttnn", "pluggy", "__main__")


class SourceWatch:
    """Local imports are read from `sys.modules`, and launched kernels from the log of ttnn's inspector."""

    def __init__(self, probe: Probe, modules_before: set[str]) -> None:
        self._root = probe.root or Path.cwd()
        self._package = (probe.ref.module or "").partition(".")[0]
        self._main = probe.ref.file or locate_module(probe.ref.module or "")
        self._modules = modules_before
        self._files: set[Path] = set()
        self._kernel_log = Path(os.environ.get("TT_METAL_LOGS_PATH", "."), "generated/inspector/kernels.yaml")
        self._kernel_log_read = 0

    def new_files(self) -> dict[str, str]:
        """Path -> digest of what has come into use since the last call."""
        found = {}
        waiting = [Path(self._main or ""), *self._new_modules(), *self._new_kernels()]
        while waiting:
            if (file := waiting.pop()) in self._files:
                continue
            self._files.add(file)
            if not file.is_file():
                continue
            found[os.path.relpath(file, self._root)] = file_digest(file)
            if file.suffix not in (".py", ".so"):
                headers = _INCLUDE.findall(file.read_text(errors="replace"))
                waiting += [Path(os.path.normpath(file.parent / header)) for header in headers]
        return found

    def _new_modules(self) -> Iterator[Path]:
        if len(sys.modules) == len(self._modules):
            return
        names, self._modules = sys.modules.keys() - self._modules, set(sys.modules)
        for name in names:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            package = name.partition(".")[0]
            if not isinstance(file, str) or package in _FRAMEWORKS or package in sys.stdlib_module_names:
                continue
            is_library = (
                "site-packages" in file
                or "dist-packages" in file
                or file.startswith(sys.base_prefix + "/lib")
            )
            if package == self._package or not is_library:
                yield Path(file).absolute()

    def _new_kernels(self) -> Iterator[Path]:
        if "ttnn" not in sys.modules or not self._kernel_log.is_file():
            return
        with self._kernel_log.open("rb") as log:
            log.seek(self._kernel_log_read)
            text = log.read()
        self._kernel_log_read += len(text)
        ttnn_folder = Path(sys.modules["ttnn"].__file__ or "").parent
        for source in _LAUNCHED.findall(text.decode(errors="replace")):
            # ttnn's own kernels have paths relative to its root; its build's fingerprint covers them.
            if os.path.isfile(source) and not Path(source).resolve().is_relative_to(ttnn_folder):
                yield unlinked(source)
