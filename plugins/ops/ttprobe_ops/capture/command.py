"""`probe capture`."""

from __future__ import annotations

import json
import os
import re
import shlex
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from ttprobe import UsageError
from ttprobe.plugin import run_module
from ttprobe.views import printable
from ttprobe_ops.capture.journal import Capture, Request
from ttprobe_ops.capture.probe_file import named, not_captured, probe_file
from ttprobe_ops.capture.ranking import tune_command, tune_words
from ttprobe_ops.capture.reproducer import is_captured_probe, reproducer, values_folder_of
from ttprobe_ops.capture.saving import Destination, note_signals
from ttprobe_ops.scripts.script import Script

_RECORDING = "ttprobe_ops.capture.recording"
_ON_THE_MOCK = "The mock computes nothing, so any value or time that the script printed means nothing."
_GUESSED = "an input whose values were not captured. They can fail, but at best are unchecked."
_ASSERTED = "The mock's outputs are zeros, so a check of them fails there."
_CUT_BY_A_CHECK = "Ops may follow that check. To capture them, name a --device that computes."


def _grid(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r" *([1-9]\d?) *[xX] *([1-9]\d?) *", text)):
        raise click.BadParameter(f"{text!r} is no grid. Give columns x rows, such as 8x4.")
    return int(found[1]), int(found[2])


@click.command()
@click.argument("target", metavar="SCRIPT")
@click.argument("arguments", metavar="[-- ARGS]", nargs=-1)
@click.option("--to", metavar="FILE.py", help="Where to write. By default SCRIPT_probe.py, in this folder.")
@click.option("--overwrite", is_flag=True, help="Replace that file.")
@click.option(
    "--values/--no-values",
    default=True,
    help="Keep the inputs' values beside the file (the default), or only their ranges.",
)
@click.option("--op", metavar="NAME", help="Write this op alone, as a script that needs only ttnn and torch.")
@click.option("--device", metavar="D", help="By default a card, or else sim. The mock computes nothing.")
@click.option(
    "--grid", metavar="CxR", callback=_grid, help="The cores that the script needs; sim has up to 13x10."
)
@click.option("--python", metavar="PATH", help="Run the script in this environment, with its ttnn.")
@click.option("--timeout", type=float, metavar="S", help="End the script after so many seconds.")
@click.pass_context
def capture(
    ctx: click.Context,
    /,
    target: str,
    arguments: tuple[str, ...],
    to: str | None,
    overwrite: bool,
    values: bool,
    op: str | None,
    **where: Any,
) -> None:
    """Run a ttnn script or pytest test, and write its ops as a probe.

    \b
      probe capture model.py -- --batch 8
      probe capture test_mlp.py::test_mlp --to mlp_ops.py
      probe capture mlp_ops.py --op linear_2
    """
    script = Script.read(target)
    is_probe = is_captured_probe(script.tree)
    if is_probe and op is None:
        raise UsageError(
            printable(f"{script.path} is a captured probe. Run it, or pick one op with --op NAME.")
        )
    default = f"{script.path.stem}_{'probe' if op is None else 'repro'}.py"
    destination = Destination(Path(to or default).expanduser(), overwrite)
    destination.check(script.path)
    signals = note_signals()
    with tempfile.TemporaryDirectory(prefix="ttprobe-capture-") as scratch:
        if op is not None and is_probe:
            kept = script.path.parent / (values_folder_of(script.tree) or "")
            _write_alone(script.text, op, {each.name: each for each in kept.glob("*.pt")}, destination, where)
            return
        request = Request(scratch, script.target, script.is_test, list(arguments), values, where["grid"])
        captured, device = _record(request, where)
        if captured.ops:
            probe = probe_file(captured, script.name, device, destination.values_folder.name)
            files = {name: Path(scratch, source) for name, source in probe.values.items()}
            if op is None:
                destination.write(probe.text, files)
            _show(captured)
            if op is None:
                _show_next(captured, device, destination, len(files))
            else:
                _write_alone(probe.text, op, files, destination, where)
        else:
            _show(captured)
            _say("No op was captured, so nothing was written.", err=True)
    went_well = captured.ops and captured.is_whole
    ctx.exit(128 + signals[0] if signals else 0 if went_well else 1)


def _record(request: Request, where: dict[str, Any]) -> tuple[Capture, str]:
    ended = run_module(_RECORDING, [json.dumps(asdict(request))], dispatch=request.dispatch, **where)
    captured = Capture.read(Path(request.folder))
    if captured.needs_dispatch:
        _say(f"Starting the script again, on a mock with {captured.needs_dispatch} dispatch.", err=True)
        return _record(replace(request, dispatch=captured.needs_dispatch), where)
    captured.end(ended)
    if ended.device.startswith("mock") and captured.ops:
        captured.notes.insert(0, _ASSERTED if captured.fault_is_expected else _ON_THE_MOCK)
        if captured.fault_is_expected and not captured.is_whole:
            captured.notes.insert(1, _CUT_BY_A_CHECK)
    return captured, ended.device


def _write_alone(
    text: str, op: str, files: dict[str, Path], destination: Destination, where: dict[str, Any]
) -> None:
    alone = reproducer(text, op, destination.values_folder.name)
    if missing := [name for name in alone.values if name not in files]:
        raise UsageError(printable(f"{alone.case} loads {missing[0]}, which is not beside the probe."))
    needed = {name: files[name] for name in alone.values}
    code = alone.plain
    if alone.compared:
        with tempfile.TemporaryDirectory(prefix="ttprobe-capture-") as scratch:
            trial = Destination(Path(scratch, destination.file.name))
            trial.write(alone.plain, needed)
            if run_module(f"{_RECORDING}.golden_check", [str(trial.file)], **where).fault is None:
                code = alone.compared
    destination.write(code, needed)
    _say(f"Wrote {destination.file}: {alone.case} alone{_beside(destination, len(needed))}.")
    if code is alone.plain:
        _say(
            "It only prints the output, since ttnn's golden function was not shown to be right for this call."
        )


def _show(captured: Capture) -> None:
    ops = named(captured)
    rows = [(name, str(max(op.calls, 1)), op.sources[0], op.description.summary) for name, op in ops.items()]
    rows = [("op", "calls", "source", "inputs"), *rows] if rows else []
    widths = [max(len(row[column]) for row in rows) for column in range(3)] if rows else []
    for name, calls, source, inputs in rows:
        _say(f"{name:{widths[0]}}  {calls:>{widths[1]}}  {source:{widths[2]}}  {inputs}")
    guessed = sum(op.description.guessed for op in ops.values())
    remarks = [
        *(f"Not captured: {line}" for line in not_captured(captured)),
        *(f"{name} runs only when named, as op={name}: {op.failed}" for name, op in ops.items() if op.failed),
        *(f"{name} was wrong in the script: {op.wrong}" for name, op in ops.items() if op.wrong),
        *([f"{guessed} of {len(ops)} ops have {_GUESSED}"] if guessed else []),
        *captured.notes,
    ]
    for line in ["", *remarks] if rows and remarks else remarks:
        _say(line)


def _show_next(captured: Capture, device: str, destination: Destination, files: int) -> None:
    program = shlex.quote(os.environ.get("TTPROBE_COMMAND", "probe"))
    path = str(destination.file)
    file = shlex.quote(f"./{path}" if path.startswith("-") else path)
    ops = named(captured)
    kind, _, board = device.partition(":")
    on_board = f" --board {board}" if kind == "mock" and board != "p150" else ""
    steps = [f"{program} check {file}{on_board}", f"{program} run {file}"]
    matmuls = [(name, words) for name, op in ops.items() if (words := op.description.tune) and not op.failed]
    tunes = [
        f"{tune_command(program, tune_words(words, str(destination.file), rank))}  # {name}"
        for rank, (name, words) in enumerate(matmuls, 1)
    ]
    _say("")
    _say(f"Wrote {destination.file}{_beside(destination, files)}. Next:")
    for step in steps + tunes:
        _say(f"  {step}")


def _beside(destination: Destination, files: int) -> str:
    return f", with values in {destination.values_folder}" if files else ""


def _say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)
