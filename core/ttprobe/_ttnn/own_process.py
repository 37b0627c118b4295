"""Runs code that opens a device by itself, in the environment that a worker would get."""

from __future__ import annotations

import contextlib
import json
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ttprobe._contract.device import OWN_DEVICE, Device, Setup
from ttprobe._contract.errors import UsageError
from ttprobe._supervisor.devices import choose_devices, default_device
from ttprobe._supervisor.interpreter import (
    find_python,
    module_command,
    shared_modules_environment,
    worker_environment,
)
from ttprobe._supervisor.options import seconds
from ttprobe._system.guarded import Guarded, exit_text
from ttprobe._system.plugins import Plugins
from ttprobe._system.progress import StderrProgress
from ttprobe._ttnn.device import TtnnDevice

_TICK_SECONDS = 0.25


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
    dispatch: str | None = None,
    python: str | None = None,
    timeout: float | None = None,
    stop: Callable[[], bool] = bool,
) -> Ended:
    """As `python -m`, where ttnn finds `device` with its board's chips: by default that of `probe run`.

    `dispatch` is what the module will open it with, if that is not ttnn's default.
    What it prints goes to stderr. Ctrl-C and `timeout` end it, and nothing that it started outlives it.
    So does `stop` once it is true, for a thread, which gets no Ctrl-C.
    """
    limit = None if timeout is None else seconds(timeout, "--timeout")
    plugins, progress = Plugins(), StderrProgress(plain=True)
    chosen = choose_devices(plugins, device or default_device(plugins)[0], 1)[0]
    require_ttnn(chosen)
    interpreter = find_python(python)
    try:
        chosen.prepare(interpreter, progress)
        chosen.keep_to_board()
        progress.step(f"Device: {chosen.label}")
        return run_prepared(chosen, interpreter, module, arguments, grid, dispatch, limit, stop)
    finally:
        chosen.release_claims()


def require_ttnn(device: Device) -> None:
    if not isinstance(device, TtnnDevice):
        raise UsageError(f"ttnn cannot open the device {device.label}. Choose one that runs real ttnn.")


def run_prepared(
    device: Device,
    python: str,
    module: str,
    arguments: Sequence[str],
    grid: tuple[int, int] | None,
    dispatch: str | None,
    limit: float | None,
    stop: Callable[[], bool] = bool,
) -> Ended:
    setup = _setup(device, grid, dispatch or device.default_dispatch())
    device.switch_to(setup)
    kind, plugins = type(device), Plugins()
    hooks = {
        hook: [entry.module for entry in plugins.implementing(hook)] for hook in ("precision", "choices")
    }
    lent = [module, kind.__module__, *hooks["precision"], *hooks["choices"]]
    with tempfile.TemporaryDirectory(prefix="ttprobe-") as folder:
        scratch = Path(folder)
        own = {"module": kind.__module__, "name": kind.__qualname__, "argument": device.argument}
        own |= {"scratch": folder}
        changes = {
            **device.environment(setup, scratch),
            **shared_modules_environment(python, lent, scratch),
            OWN_DEVICE: json.dumps({**own, **asdict(setup), "hooks": hooks}),
        }
        # A card's wait for another process is a warning.
        quiet = {"TT_LOGGER_LEVEL": "warn" if device.is_silicon() else "error", "LOGURU_LEVEL": "INFO"}
        environment = {**quiet, **worker_environment(changes)}
        process = Guarded(module_command(python, module, *arguments), environment, None)
        try:
            process.allow(device.closing_seconds)
            fault = _wait(process, limit or math.inf, lambda: device.death(scratch), stop)
            return Ended(device.label, fault)
        finally:
            process.kill()


def _setup(device: Device, grid: tuple[int, int] | None, dispatch: str) -> Setup:
    target, chips = device.target("worker"), device.mesh_chips()
    largest = target and device.largest_grid(target)
    if grid and largest and (grid[0] > largest[0] or grid[1] > largest[1]):
        raise UsageError(f"{device.label} has {largest[0]}x{largest[1]} cores. Ask for a smaller grid.")
    return device.settle(Setup(dispatch, grid, mesh=(1, chips) if chips > 1 else None))


def _wait(
    process: Guarded, limit: float, death: Callable[[], str | None], stop: Callable[[], bool]
) -> str | None:
    deadline = time.monotonic() + limit
    try:
        while time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                code = process.wait(_TICK_SECONDS)
                return None if code == 0 else exit_text(code)
            if cause := death():
                return f"was ended, because {cause}"
            if stop():
                return "was interrupted"
    except KeyboardInterrupt:
        return "was interrupted"
    return f"did not end within {limit:g} s"
