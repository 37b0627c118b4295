"""The `sim` device: a cycle-approximate Blackhole or Wormhole, which ttnn loads into the worker."""

from __future__ import annotations

import importlib.util
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ttprobe import NotReady, Skip, Target, hookimpl
from ttprobe.plugin import (
    CHIPS,
    Device,
    Progress,
    Session,
    Setup,
    TtnnDevice,
    TtnnInstall,
    cache_dir,
    write_whole,
)
from ttprobe_sim import build, source_lines, stops
from ttprobe_sim.boards import UNHARVESTED, Board, board_named

COST_MODEL = 5
"""Its revision. Raise it with every change that moves cycles, or `probe compare` will blame the kernels."""


@hookimpl
def devices() -> list[type[Device]]:
    return [Sim]


class Sim(TtnnDevice):
    name = "sim"
    summary = "our simulator of a card: values, estimated cycles, and a look inside each kernel"
    simulated = True
    traces = True
    timeout = 600.0
    stands_in_for_a_card = True
    cost_model_revision = COST_MODEL
    packages: ClassVar = {"ziglang": "ziglang"}

    def __init__(self, argument: str = "") -> None:
        super().__init__(argument)
        self._board = board_named(argument)

    def require(self, install: TtnnInstall) -> str:
        if "ziglang" not in install.versions and not importlib.util.find_spec("ziglang"):
            raise NotReady(
                "The simulator is compiled on first use, by the package ziglang, which is not installed. "
                "Run `pip install ziglang`, or install ttprobe with its `sim` extra."
            )
        return self.summary

    def prepare(self, python: str, progress: Progress) -> dict[str, Any]:
        facts = super().prepare(python, progress)
        self._library = self.compile(python, progress)
        self.lines = source_lines.SourceLines(self.tool("addr2line"))
        return facts

    def compile(self, python: str, progress: Progress) -> Path:
        with_zig = python if "ziglang" in self.install.versions else sys.executable
        return build.library(build.zig(with_zig), build.sources(), progress)

    def target(self, dispatch: str) -> Target:
        arch = self._board.arch
        return Target(arch, self._grid(dispatch), self._board.dram_banks, True, CHIPS[arch].l1_bytes)

    def _grid(self, dispatch: str) -> tuple[int, int]:
        if grid := self._board.eth_grid if dispatch == "eth" else self._board.grid:
            return grid
        raise Skip("stock ttnn has no ETH dispatch on a Blackhole. Use dispatch=worker, or --device sim:n300")

    def default_dispatch(self) -> str:
        return "eth" if self._board.name == "n300" else "worker"

    def largest_grid(self, target: Target) -> tuple[int, int]:
        return target.grid if self.argument else UNHARVESTED

    def settle(self, wanted: Setup) -> Setup:
        grid = self._grid(wanted.dispatch)
        fits = self.argument or not wanted.grid or wanted.grid[0] <= grid[0]
        return replace(super().settle(wanted), grid=grid if fits else UNHARVESTED)

    def cluster_descriptor(self) -> Path:
        return _descriptor(self._board)

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str | None]:
        assert setup.grid
        board = self._board.with_grid(setup.grid)
        # An n300's grid follows its dispatch, which a script chooses itself.
        last_core = None if board.name == "n300" else f"{board.grid[0] - 1},{board.grid[1] - 1}"
        # ttnn looks for the chip's descriptor beside the library, so both are laid out in the scratch folder.
        descriptor = self.install.root / "tt_metal/soc_descriptors" / board.soc_descriptor
        shutil.copyfile(descriptor, scratch / "soc_descriptor.yaml")
        (scratch / "libttprobe_sim.so").symlink_to(self._library)
        return {
            **super().environment(setup, scratch),
            "TT_METAL_SIMULATOR": str(scratch / "libttprobe_sim.so"),
            "TT_METAL_MOCK_CLUSTER_DESC_PATH": str(_descriptor(board)),
            # Two helpers of the dispatcher never stop reading the clock, so the chip never idles. One keeps
            # statistics. The other gathers prints, which the host fetches itself if that one has no room.
            "TT_METAL_DISPATCH_TELEMETRY_DISABLE": "1",
            "TT_METAL_DEVICE_PRINT_DISPATCH_L1_CACHE_BYTES": "1",
            "TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE": last_core,
            "TT_METAL_INSPECTOR": "1",  # its log leads to each kernel's file, compiled with its lines
            "TTPROBE_SIM_ARCH": board.arch,
            "TTPROBE_SIM_HARVESTING": str(board.harvesting),
            "TTPROBE_SIM_SCRATCH": str(scratch),
            source_lines.ADDR2LINE: str(self.tool("addr2line")),
        }

    def open(self, setup: Setup, scratch: Path) -> Session:
        from ttprobe_sim.session import SimSession

        return SimSession(setup)

    def progress(self, scratch: Path) -> str | None:
        return stops.progress(scratch, self.lines)

    def explain(self, status: str, log: str) -> tuple[str, str] | None:
        return stops.verdict(log, self.lines) or super().explain(status, log)


def _descriptor(board: Board) -> Path:
    path, text = (
        cache_dir() / "sim" / f"cluster-{board.name}-{board.harvesting}.yaml",
        board.cluster_descriptor(),
    )
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text.encode())
    return path
