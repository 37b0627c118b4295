"""The `wolfpine` device: a cycle-approximate Blackhole simulator that ttnn starts as a server."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ttprobe import NotReady, Skip, Target, UsageError, hookimpl
from ttprobe.plugin import Device, Progress, Session, Setup, TtnnDevice, TtnnInstall, cache_dir
from ttprobe_wolfpine import exchange, limits, server_process

VERSION = "2.2"
"""The fixes reach into wolfpine's internals, so they hold for this release alone."""
_VERDICT = re.compile(rf"{re.escape(limits.VERDICT_PREFIX)} (skip|crash|hang|fail): (.*)")
_DEFAULT_GRID = (2, 2)
_FULL_GRID = (13, 10)
_CORE_COUNTS = (1, 2, 4, 7, 8, 12, 16, 20, 32, 48, 56, 63, 64, 70, 72, 80, 110, 120, 130)
"""ttnn opens no grid with another number of cores, since it could not interleave L1 over them."""


@hookimpl
def devices() -> list[type[Device]]:
    return [Wolfpine]


class Wolfpine(TtnnDevice):
    name = "wolfpine"
    summary = "a cycle-approximate simulator: correctness and estimated cycles, slowly"
    simulated = True
    timeout = 600.0
    cost_model_revision = limits.COST_MODEL
    packages: ClassVar = {"wolfpine": "framework", "numba": "numba"}
    _server_arguments = ("-m", "ttprobe_wolfpine.server.main")

    def __init__(self, argument: str = "") -> None:
        if argument:
            raise UsageError(f"wolfpine takes no {argument!r}. Write --device wolfpine.")
        super().__init__()

    def prepare(self, python: str, progress: Progress) -> dict[str, Any]:
        self._python = python
        limits.scale()
        return super().prepare(python, progress)

    def require(self, install: TtnnInstall) -> str:
        found = install.versions.get("wolfpine")
        if found != VERSION:
            has = (
                f"wolfpine {found} is installed, but ttprobe fixes {VERSION} only"
                if found
                else "wolfpine is not installed"
            )
            raise NotReady(
                f"{has}. Run `pip install wolfpine=={VERSION} numba`, which is ttprobe's `sim` extra."
            )
        return f"version {found}"

    def cluster_descriptor(self) -> Path:
        return self.install.folders["wolfpine"] / "sim/blackhole/cluster_descriptor.yaml"

    def target(self, dispatch: str) -> Target:
        if dispatch == "eth":
            raise Skip("wolfpine has no dispatcher, and no Ethernet cores. Use dispatch=worker, or a card")
        return self.blackhole(_FULL_GRID)

    def settle(self, wanted: Setup) -> Setup:
        # Many ops launch on every core, and every core costs time, so the grid is cut to what was asked for.
        columns, rows = wanted.grid or _DEFAULT_GRID
        grids = itertools.product(range(columns, _FULL_GRID[0] + 1), range(rows, _FULL_GRID[1] + 1))
        return replace(wanted, grid=min((g for g in grids if math.prod(g) in _CORE_COUNTS), key=math.prod))

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str | None]:
        assert setup.grid
        for descriptor in ("soc_descriptor.yaml", "cluster_descriptor.yaml"):
            shutil.copyfile(self.cluster_descriptor().with_name(descriptor), scratch / descriptor)
        server_process.write_script([self._python, "-u", *self._server_arguments, str(scratch)], scratch)
        return {
            **super().environment(setup, scratch),
            "TT_METAL_SIMULATOR": str(scratch),
            "TT_METAL_MOCK_CLUSTER_DESC_PATH": str(scratch / "cluster_descriptor.yaml"),
            "TT_METAL_SLOW_DISPATCH_MODE": "1",
            "TT_METAL_DISABLE_SFPLOADMACRO": "1",
            "TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE": f"{setup.grid[0] - 1},{setup.grid[1] - 1}",
            "TT_SIMULATOR_LOCALHOST": "1",
            "TT_SIM_COST_MODEL": "1",
            "TT_SIM_DEADLOCK": "0",  # it only prints; the server has a proof of its own
            "TT_METAL_INSPECTOR": "1",  # its log leads to each kernel's file, compiled with its lines
            exchange.ADDR2LINE: str(self.tool("addr2line")),
            "TT_SIM_NO_HOST_STOP": "1",
            "NUMBA_CACHE_DIR": os.environ.get("NUMBA_CACHE_DIR", str(cache_dir() / "numba")),
        }

    def open(self, setup: Setup, scratch: Path) -> Session:
        from ttprobe_wolfpine.session import WolfpineSession

        return WolfpineSession(setup, scratch)

    def death(self, scratch: Path) -> str | None:
        return server_process.death(scratch)

    def progress(self, scratch: Path) -> str | None:
        with contextlib.suppress(FileNotFoundError):
            return (scratch / exchange.PROGRESS).read_text()
        return None

    def explain(self, status: str, log: str) -> tuple[str, str] | None:
        verdicts = _VERDICT.findall(log)
        return verdicts[-1] if verdicts else super().explain(status, log)
