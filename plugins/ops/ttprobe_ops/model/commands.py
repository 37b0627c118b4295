"""What `probe profile` and `probe tune` do with a file that is no probe."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

from ttprobe import UsageError
from ttprobe.commands import Plugins, Run, choose_devices, default_device
from ttprobe.views import printable
from ttprobe_ops.capture.saving import Destination
from ttprobe_ops.model.outcome import profile
from ttprobe_ops.model.tuning.command import Request, tune
from ttprobe_ops.scripts.script import Script

_SHARED = ("probe", "words", "overwrite", "timeout", "python", "device")
_OPTIONS = {
    "profile": (*_SHARED, "out", "note", "strict"),
    "tune": (*_SHARED, "to", "max_error", "budget", "jobs"),
}
_BUDGET = 60


def run_script(context: click.Context) -> int | None:
    if (options := _OPTIONS.get(context.command.name or "")) is None:
        return None
    given = context.params
    for option in context.command.params:
        if option.name not in options and _is_typed(context, option.name or ""):
            raise UsageError(
                printable(
                    f"{option.opts[0]} is for probes, and {given['probe']} is a script: it has no hooks. "
                )
                + "Put the script's own arguments after `--`."
            )
    script, arguments, plugins = Script.read(given["probe"]), list(given["words"]), Plugins()
    named = given["device"] or default_device(plugins)[0]
    device = choose_devices(plugins, named, 1)[0]
    if not device.computes:
        raise UsageError(f"{device.label} computes nothing, and gives no time. Use a card or a simulator.")
    if context.command.name == "profile":
        return _profile(script, arguments, given)
    destination = Destination(Path(given["to"] or "tuned.py").expanduser(), given["overwrite"])
    destination.check(script.path)
    if not destination.file.stem.isidentifier():
        raise UsageError(printable(f"--to {destination.file} could not be imported. Name it as a module."))
    if destination.file.stem in script.imports:
        raise UsageError(
            printable(f"{script.name} imports {destination.file.stem}, which would be written anew. ")
            + "Take that import out while you tune."
        )
    budget = given["budget"] if _is_typed(context, "budget") else _BUDGET
    where = {name: given[name] for name in ("device", "python", "timeout")}
    jobs = len(os.sched_getaffinity(0)) if device.simulated else 1
    devices = choose_devices(plugins, named, given["jobs"] if _is_typed(context, "jobs") else jobs)
    return tune(Request(script, arguments, budget, given["max_error"], devices, where), destination)


def _is_typed(context: click.Context, name: str) -> bool:
    return context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE


def _profile(script: Script, arguments: list[str], given: dict[str, Any]) -> int:
    of_a_run = {name: value for name, value in given.items() if name != "timeline"}
    run = Run({**of_a_run, "probe": str(script.path), "words": ()})
    status = profile(run, script, arguments)
    if status < 128 and any("ops" in record for record in run.records()):
        run.notice(f"For a page with pictures: {run.report_command('profile.html')}")
    return status
