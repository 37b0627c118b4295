"""ttnn's mock device, and what runs on it: `probe check`, and compiling a run's cases ahead."""

from __future__ import annotations

from typing import Any

from ttprobe import hookimpl
from ttprobe.plugin import Device, TtnnDevice
from ttprobe_mock.device import Mock


@hookimpl
def devices() -> list[type[Device]]:
    return [Mock]


@hookimpl
def commands() -> list[Any]:
    from ttprobe_mock.command import command

    return [command]


@hookimpl
def lookahead(runners: list[Any]) -> Any:
    from ttprobe_mock.ahead import CompileAhead
    from ttprobe_mock.compiler import MockCompiler

    device = runners[0].device
    if not (isinstance(device, TtnnDevice) and device.computes):
        return None
    return CompileAhead(
        runners, [device.name, device.install.build, str(device.tool("g++"))], MockCompiler.of
    )
