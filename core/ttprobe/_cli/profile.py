"""`probe profile`."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Any

import click

from ttprobe._cli import run
from ttprobe._cli.destination import refuse_result_file, refuse_unwritable, write
from ttprobe._cli.running import execute, options_from, program
from ttprobe._contract.errors import UsageError
from ttprobe._contract.records import CaseRecord
from ttprobe._contract.text import count_text, printable
from ttprobe._results.profile_files import TIMELINE, is_attached
from ttprobe._results.profiles import is_profiled
from ttprobe._results.reading import ResultFile
from ttprobe._supervisor.instruments import PROFILERS
from ttprobe._supervisor.supervisor import Supervisor
from ttprobe._views.profile.chapters import has_wrong_op
from ttprobe._views.profile.perfetto import UNIT_NOTE, trace_of

_LINES_DEVICE = "wolfpine"
_BY_OP = "ops"
"""The instrument that is known to give no timeline."""


@click.command(params=list(run.command.params))
@click.option(
    "--timeline",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Write the processors' timeline as JSON for Perfetto (on wolfpine).",
)
@click.pass_context
def command(ctx: click.Context, /, timeline: Path | None, **arguments: Any) -> None:
    """Run a probe's cases, and show where each call's time and accuracy go.

    It is `probe run` with the profiling instruments on. Every device gives a table of a call's ttnn ops.
    wolfpine also gives each processor's simulated cycles by source line.

    \b
      probe profile mlp.py
      probe profile matmul.cmm_sweep cfgs=8x3 --timeline trace.json
    """
    if timeline is not None:
        timeline = Path(os.path.expanduser(timeline))
        _check_destination(timeline, arguments["out"])
    asked = {name.casefold() for name in arguments["with_"] or ()}
    arguments["with_"] = [*asked, PROFILERS]
    started: list[Supervisor] = []

    def work(supervisor: Supervisor) -> None:
        started.append(supervisor)
        _check_profilers(supervisor, asked, wants_timeline=timeline is not None)
        supervisor.run()

    status = execute(options_from(arguments), work, strict=arguments["strict"])
    if status < 128:
        attached = _say_what_next(started[0])
        if timeline is not None and not _write_timeline(started[0], attached, timeline):
            status = status or 2
    ctx.exit(status)


def _check_destination(timeline: Path, out: Path | None) -> None:
    if out is not None and os.path.realpath(os.path.expanduser(out)) == os.path.realpath(timeline):
        raise UsageError(f"--timeline and --out both name {timeline}. Give each a file of its own.")
    refuse_unwritable(timeline, "--timeline")
    refuse_result_file(timeline, "--timeline", "timeline")


def _check_profilers(supervisor: Supervisor, asked: set[str], *, wants_timeline: bool) -> None:
    lane, without = supervisor.lanes[0], supervisor.options.without
    profilers, device = lane.instruments.profilers | asked, lane.device
    instead = f"--without leaves off {', '.join(without)}. " if without else ""
    if device.name != _LINES_DEVICE:
        instead += f"Use --device {_LINES_DEVICE}."
    if not profilers:
        raise UsageError(f"No instrument profiles on {device.label}. {instead}".strip())
    if wants_timeline and profilers == {_BY_OP}:
        why = f"--timeline needs a profile by line, and no instrument gives one on {device.label}."
        raise UsageError(f"{why} {instead}".strip())


def _say_what_next(supervisor: Supervisor) -> list[CaseRecord]:
    """Returns the records that have a timeline, without their profiles."""
    path, only, notice = supervisor.recorder.path, supervisor.case_ids, supervisor.progress.notice
    attached, profiled, by_line, wrong = [], 0, 0, 0
    for record in ResultFile(path).records():
        if only is None or record["case_id"] in only:
            profiled += is_profiled(record)
            wrong += has_wrong_op(record)
            by_line += bool(record.pop("profile", None))
            if is_attached(record, TIMELINE):
                record.pop("ops", None)
                attached.append(record)
    if wrong:  # it changes no status, so the summary does not count it
        notice(f"There is a wrong op in {count_text(wrong, 'result')}.")
    if not by_line and supervisor.lanes[0].device.name != _LINES_DEVICE:
        notice(f"{_LINES_DEVICE} also gives a profile by source line: use --device {_LINES_DEVICE}.")
    if profiled:
        what = "a page with the timeline and the kernels' sources" if attached else "a page"
        notice(f"For {what}: {program()} report {shlex.quote(str(path))} --out profile.html")
    return attached


def _write_timeline(supervisor: Supervisor, records: list[CaseRecord], path: Path) -> bool:
    """Whether it is whole."""
    notice, trace = supervisor.progress.notice, trace_of(records, supervisor.recorder.path.parent)
    for why in trace.left_out:
        notice(f"Left out of the timeline: {why}")
    if not trace.timelines:
        notice(printable(f"Error: no result has a timeline, so {path} was not written."))
        return False
    write(path, trace.content, "--timeline")
    notice(printable(f"Timeline: {path}. Open it at https://ui.perfetto.dev, where {UNIT_NOTE}."))
    return not trace.left_out
