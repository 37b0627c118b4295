"""What the devices that run real ttnn share on the supervisor's side."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ttprobe._contract.chips import CHIPS, P150_DRAM_BANKS
from ttprobe._contract.device import Device, Session, Setup
from ttprobe._contract.errors import NotReady
from ttprobe._contract.nouns import Target
from ttprobe._contract.progress import Progress
from ttprobe._system.error_text import DEVICE_HUNG
from ttprobe._system.paths import cache_dir, is_one_word, kernel_cache_dir
from ttprobe._system.plugins import Plugins
from ttprobe._ttnn.install import Sfpi, TtnnInstall, find_ttnn

_TRACE_REGION_BYTES = 64 << 20
_HARDWARE_SETTINGS = (
    "TT_METAL_SIMULATOR",
    "TT_METAL_MOCK_CLUSTER_DESC_PATH",
    "TT_METAL_SLOW_DISPATCH_MODE",
    "TT_MESH_GRAPH_DESC_PATH",
    "TT_VISIBLE_DEVICES",
    "TT_METAL_VISIBLE_DEVICES",
)
"""They choose the hardware, so any device but a card starts from none of them."""


class TtnnDevice(Device):
    """A device that ttnn opens. It finds ttnn and its compiler, and keeps ttnn's files in their places."""

    traces = False
    """Whether calls are timed by trace replay, as on a card. A simulator's times are then thrown away."""
    packages: ClassVar[Mapping[str, str]] = {}
    """Distribution -> module, of what it needs beside ttnn in the worker's Python."""
    install: TtnnInstall
    """Set by `prepare`."""
    _sfpi: Sfpi

    def require(self, install: TtnnInstall) -> str:
        """Say what this device has, or raise `NotReady` for what it lacks. Nothing is downloaded."""
        return self.summary

    def blackhole(self, grid: tuple[int, int], dram_banks: int = P150_DRAM_BANKS) -> Target:
        """The `target` of a Blackhole with that grid."""
        return Target("blackhole", grid, dram_banks, self.simulated, CHIPS["blackhole"].l1_bytes)

    def tool(self, name: str) -> Path:
        """A program that comes with the kernels' compiler, such as `addr2line`. Ask after `prepare`."""
        return self._sfpi.path / f"compiler/bin/riscv-tt-elf-{name}"

    def prepare(self, python: str, progress: Progress) -> dict[str, Any]:
        install = self.install = find_ttnn(python, self.packages)
        self.require(install)
        for variable, folder in (("TTPROBE_CACHE", cache_dir()), ("TT_METAL_CACHE", kernel_cache_dir())):
            if not is_one_word(folder):
                raise NotReady(
                    f"ttnn cannot compile in {folder}, because its commands do not quote paths. "
                    f"Set {variable} to a folder with no space, quote or bracket in its path."
                )
        self._sfpi = (plugins := Plugins()).first("sfpi", install=install, progress=progress)
        if not self._sfpi:
            raise NotReady(f"No plugin provides the SFPI compiler. {' '.join(plugins.problems)}".strip())
        return {
            "versions": {
                "python": install.python_version,
                "ttnn": install.version,
                "sfpi": self._sfpi.version,
                **install.versions,
            },
            "ttnn": {"path": str(install.package), "version": install.version, "build": install.build},
        }

    def settle(self, wanted: Setup) -> Setup:
        """The grid is taken to be fixed, so the wanted one makes no difference."""
        region = {"trace_region_size": _TRACE_REGION_BYTES} if self.traces else {}
        return replace(wanted, grid=None, options={**region, **wanted.options})

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str | None]:
        defaults = {
            "TT_METAL_CACHE": str(kernel_cache_dir()),
            "TT_METAL_LOGS_PATH": str(scratch),  # or ttnn writes generated/ into the working directory
            "TT_METAL_INSPECTOR_RPC": "0",  # or every worker opens the same port
        }
        return {
            **{name: value for name, value in defaults.items() if name not in os.environ},
            **dict.fromkeys(() if self.is_silicon() else _HARDWARE_SETTINGS),
            **self._sfpi.environment,
        }

    def open(self, setup: Setup, scratch: Path) -> Session:
        from ttprobe._ttnn.in_worker.session import TtnnSession
        from ttprobe._ttnn.in_worker.traced_session import TracedSession

        return (TracedSession if self.traces else TtnnSession)(setup, simulated=self.simulated)

    def explain(self, status: str, log: str) -> tuple[str, str] | None:
        return ("hang", f"ttnn: {hung[0]}") if (hung := DEVICE_HUNG.search(log)) else None

    def status_line(self, python: str) -> str:
        return self.require(find_ttnn(python, self.packages))
