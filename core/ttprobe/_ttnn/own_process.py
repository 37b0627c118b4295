"""Runs code that opens a device by itself, in the environment that a worker would get."""

from __future__ import annotations

import contextlib
import math
import os
import select
import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ttprobe._contract.device import Device, Setup
from ttprobe._contract.errors import UsageError
from ttprobe._contract.messages import Exit, decode
from ttprobe._supervisor.devices import choose_devices, default_device
from ttprobe._supervisor.foreign import find_python, shared_modules_environment
from ttprobe._supervisor.options import TeamDefaults, seconds
from ttprobe._system.plugins import Plugins
from ttprobe._system.progress import StderrProgress
from ttprobe._ttnn.device import TtnnDevice

if TYPE_CHECKING:
    from ttprobe._system.guarded import Guarded

_TICK_SECONDS = 0.25
# With -c the working directory leads sys.path, where a user's file could shadow any module.
_START = (
    "import runpy, sys; sys.path[:] = filter(None, sys.path); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
)


@dataclass(frozen=True)
class Ended:
    """What became of `run_module`."""

    device: str
    """The label of the device that it was given."""
    fault: str | None
    """Such as "died of SIGSEGV"; None after exit status 0."""


def run_module(
    module: str,
    arguments: Sequence[str] = (),
    *,
    device: str | None = None,
    grid: tuple[int, int] | None = None,
    python: str | None = None,
    timeout: float | None = None,
) -> Ended:
    """As `python -m`, where ttnn finds `device` with all its chips: by default a card, or else the mock.

    What it prints goes to stderr. Ctrl-C and `timeout` end it, and nothing that it started outlives it.
    """
    from ttprobe._system.guarded import Guarded  # a worker imports this module too, and may lack psutil

    limit = math.inf if timeout is None else seconds(timeout, "--timeout")
    chosen, interpreter = _choose(device), find_python(python)
    progress = StderrProgress(plain=True)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ttprobe-")))
        stack.callback(chosen._release)
        chosen.prepare(interpreter, progress)
        progress.step(f"Device: {chosen.label}")
        setup = _setup(chosen, grid)
        chosen._turn_to(setup)
        changes = {
            **chosen.environment(setup, scratch),
            **shared_modules_environment(interpreter, [module], scratch),
        }
        # A card's wait for another process is a warning.
        quiet = {"TT_LOGGER_LEVEL": "warn" if chosen._computes else "error", "LOGURU_LEVEL": "INFO"}
        environment = {
            name: value for name, value in {**quiet, **os.environ, **changes}.items() if value is not None
        }
        process = Guarded([interpreter, "-u", "-c", _START, module, *arguments], environment, None)
        stack.callback(process.kill)
        process.allow(chosen._closing_seconds)
        return Ended(chosen.label, _wait(process, limit, lambda: chosen.death(scratch)))


def _choose(named: str | None) -> Device:
    plugins = Plugins()
    if not named:
        # A team's default counts only where it picks a card. A simulator is too slow to get unasked.
        found = choose_devices(plugins, TeamDefaults.read().device or default_device(plugins)[0], 1)[0]
        if not found._is_silicon():
            found = choose_devices(plugins, default_device(plugins)[0], 1)[0]
        if found._is_silicon() and isinstance(found, TtnnDevice):
            return found
    found = choose_devices(plugins, named or "mock", 1)[0]
    if not isinstance(found, TtnnDevice):
        raise UsageError(
            f"ttnn cannot open the device {found.label}. Choose a card, a simulator or the mock."
        )
    return found


def _setup(device: Device, grid: tuple[int, int] | None) -> Setup:
    target, chips = device.target("worker"), device.mesh_chips()
    if grid and target and (grid[0] > target.grid[0] or grid[1] > target.grid[1]):
        raise UsageError(
            f"{device.label} has {target.grid[0]}x{target.grid[1]} cores. Ask for a smaller grid."
        )
    return device.settle(Setup(grid=grid, mesh=(1, chips) if chips > 1 else None))


def _wait(process: Guarded, limit: float, death: Callable[[], str | None]) -> str | None:
    deadline = time.monotonic() + limit
    try:
        while not select.select([process.events], [], [], _TICK_SECONDS)[0]:
            if cause := death():
                return f"was ended, because {cause}"
            if time.monotonic() > deadline:
                return f"did not end within {limit:g} s"
    except KeyboardInterrupt:
        return "was interrupted"
    said = process.events.read().strip()
    ending = decode(said) if said else None
    if not isinstance(ending, Exit) or ending.code is None:
        return "vanished"
    if ending.code >= 0:
        return f"exited with status {ending.code}" if ending.code else None
    number = -ending.code
    return f"died of {signal.Signals(number).name if number in set(signal.Signals) else f'signal {number}'}"
