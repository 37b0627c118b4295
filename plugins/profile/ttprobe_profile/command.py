"""`probe profile`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

from ttprobe import UsageError
from ttprobe.commands import Destination, Plugins, Run, run_options
from ttprobe.views import TIMELINE, CaseRecord, count_text
from ttprobe_profile.attachments import is_attached
from ttprobe_profile.perfetto import UNIT_NOTE, trace_of
from ttprobe_profile.records import is_profiled
from ttprobe_profile.view import has_wrong_op

_LINES_DEVICE = "sim"
_BY_OP = "ops"
"""The instrument that is known to give no timeline."""


@click.command("profile")
@run_options
@click.option(
    "--timeline",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Write the processors' timeline as JSON for Perfetto (on sim).",
)
@click.pass_context
def command(ctx: click.Context, /, timeline: Path | None, **arguments: Any) -> None:
    """Run a probe's cases, and show where each call's time and accuracy go.

    It is `probe run` with the profiling instruments on. Every device gives a table of a call's ttnn ops.
    sim also gives each processor's simulated cycles by source line.

    A file with no hooks is a script, and FILE::NAME a pytest test. It runs unchanged, with what follows `--`
    as its arguments, and each of its ops is judged and timed where it stands.

    \b
      probe profile mlp.py
      probe profile model.py --out model.jsonl -- --batch 8
      probe profile matmul.cmm_sweep cfgs=8x3 --timeline trace.json
    """
    destination = None if timeline is None else _destination(timeline, arguments["out"])
    if (of_a_script := Plugins().first("script", context=ctx)) is not None:
        ctx.exit(of_a_script)
    run = Run(arguments, profile=True)
    status = run.sweep(lambda: _check_profilers(run, arguments, wants_timeline=bool(destination)))
    if status < 128:
        by_line = _say_what_next(run)
        if destination and not _write_timeline(run, by_line, destination):
            status = status or 2
    ctx.exit(status)


def _destination(timeline: Path, out: Path | None) -> Destination:
    if out and len({os.path.realpath(os.path.expanduser(path)) for path in (out, timeline)}) == 1:
        raise UsageError(f"--timeline and --out both name {timeline}. Give each a file of its own.")
    return Destination(timeline, "--timeline")


def _check_profilers(run: Run, arguments: dict[str, Any], *, wants_timeline: bool) -> None:
    profilers = run.profilers | {name.casefold() for name in arguments["with_"] or ()}
    without, device = arguments["without"], run.device
    instead = f"--without leaves off {', '.join(without)}. " if without else ""
    if device.name != _LINES_DEVICE:
        instead += f"Use --device {_LINES_DEVICE}."
    if not profilers:
        raise UsageError(f"No instrument profiles on {device.label}. {instead}".strip())
    if wants_timeline and profilers == {_BY_OP}:
        why = f"--timeline needs a profile by line, and no instrument gives one on {device.label}."
        raise UsageError(f"{why} {instead}".strip())


def _say_what_next(run: Run) -> list[CaseRecord]:
    """Returns the records that have a timeline or should have one, without their profiles."""
    by_line, profiled, wrong = [], 0, 0
    for record in run.records():
        profiled += is_profiled(record)
        wrong += has_wrong_op(record)
        record.pop("ops", None)
        if record.pop("profile", None) or is_attached(record, TIMELINE):
            by_line.append(record)
    if wrong:  # it changes no status, so the summary does not count it
        run.notice(f"There is a wrong op in {count_text(wrong, 'result')}.")
    if not by_line and run.device.name != _LINES_DEVICE:
        run.notice(f"{_LINES_DEVICE} also gives a profile by source line: use --device {_LINES_DEVICE}.")
    if profiled:
        what = "a page with the timeline and the kernels' sources" if by_line else "a page"
        run.notice(f"For {what}: {run.report_command('profile.html')}")
    return by_line


def _write_timeline(run: Run, records: list[CaseRecord], destination: Destination) -> bool:
    """Whether it is whole."""
    trace = trace_of(records, run.path.parent)
    for why in trace.left_out:
        run.notice(f"Left out of the timeline: {why}")
    if not trace.timelines:
        run.notice(f"Error: no result has a timeline, so {destination.path} was not written.")
        return False
    destination.write(trace.content)
    what = "Part of the timeline" if trace.left_out else "Timeline"
    run.notice(f"{what}: {destination.path}. Open it at https://ui.perfetto.dev, where {UNIT_NOTE}.")
    return not trace.left_out
