"""Loads probes in a worker to read their parameters. No device is opened, and nothing is downloaded."""

from __future__ import annotations

import contextlib
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ttprobe._device import Device, Setup
from ttprobe._devices.ttnn_device import BLACKHOLE_L1_BYTES
from ttprobe._discovery import ProbeRef
from ttprobe._model import Target
from ttprobe._progress import Progress
from ttprobe._run.lane import Lane
from ttprobe._run.options import Options
from ttprobe._run.process import Fault
from ttprobe._setup.ttnn_install import find_ttnn

STOCK_P150 = Target("blackhole", (11, 10), 8, False, BLACKHOLE_L1_BYTES)
_LACKS_TTNN = re.compile("No module named '(ttnn|torch|numpy)'")


class NoDevice(Device):
    name = "none"

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str]:
        return {"TT_METAL_LOGS_PATH": str(scratch)}


@contextlib.contextmanager
def inspector(
    target: Target = STOCK_P150, dispatch: str = "worker"
) -> Iterator[Callable[[ProbeRef], dict[str, Any]]]:
    """A function that gives a probe's `parameters` and `cases` for `target`, or raises `Fault`.

    It raises `NotReady` where the probe needs ttnn and there is none.
    """
    with tempfile.TemporaryDirectory(prefix="ttprobe-") as folder:
        lane = Lane(NoDevice(), Options(probe=""), sys.executable, Path(folder), Progress(quiet=True))

        def inspect(probe: ProbeRef) -> dict[str, Any]:
            loaded = False
            try:
                loaded = bool(lane.load(probe))
                return dict(lane.ask("describe", target=asdict(target), dispatch=dispatch))
            except Fault as fault:
                if fault.status == "skip":
                    return {"parameters": [], "cases": None}
                if _LACKS_TTNN.search(fault.message):
                    find_ttnn()  # says what is needed, if the machine is at fault and not the probe
                cause = f"{probe.label} cannot list its parameters: " if loaded else ""
                raise Fault(fault.status, cause + fault.message) from None

        try:
            yield inspect
        finally:
            lane.stop()
