"""Loads probes in a worker to read their parameters. No device is opened, and nothing is downloaded."""

from __future__ import annotations

import contextlib
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ttprobe._contract.chips import CHIPS, P150_DRAM_BANKS, P150_GRID
from ttprobe._contract.device import Device, Setup
from ttprobe._contract.messages import Describe, Description
from ttprobe._contract.nouns import Target
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._supervisor.options import Options
from ttprobe._supervisor.process import RequestFailed
from ttprobe._supervisor.runner import Runner
from ttprobe._system.progress import StderrProgress
from ttprobe._ttnn import install

STOCK_P150 = Target("blackhole", P150_GRID, P150_DRAM_BANKS, False, CHIPS["blackhole"].l1_bytes)


class NoDevice(Device):
    name = "none"

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str]:
        return {"TT_METAL_LOGS_PATH": str(scratch)}


@contextlib.contextmanager
def inspector(
    target: Target = STOCK_P150, dispatch: str = "worker", words: Sequence[str] = ()
) -> Iterator[Callable[[ProbeRef], Description]]:
    """A function that gives a probe's `parameters` and `cases` for `target`.

    It raises `RequestFailed`, or `NotReady` where the machine is at fault.
    """
    with tempfile.TemporaryDirectory(prefix="ttprobe-") as folder:
        runner = Runner(
            NoDevice(), Options(probe=""), sys.executable, Path(folder), StderrProgress(quiet=True)
        )

        def inspect(probe: ProbeRef) -> Description:
            loaded = False
            try:
                loaded = bool(runner.load(probe))
                return runner.ask(Describe(target, dispatch, list(words)))
            except RequestFailed as failure:
                if failure.status == "skip":
                    return Description([], None)
                if re.search("No module named '(ttnn|torch|numpy)'", failure.message):
                    install.find_ttnn()
                cause = f"{probe.label} cannot list its parameters: " if loaded else ""
                raise RequestFailed(failure.status, cause + failure.message) from None

        try:
            yield inspect
        finally:
            runner.stop()
