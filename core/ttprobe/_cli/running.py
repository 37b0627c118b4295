"""What the commands that run probes share: their options, and how they end."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import shlex
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

from ttprobe._cli.common import complete_probe
from ttprobe._contract.errors import NotReady, UsageError
from ttprobe._contract.records import CaseRecord
from ttprobe._contract.settings import SETTING_FIELDS, Settings
from ttprobe._contract.statuses import FATAL, WENT_WRONG, succeeded
from ttprobe._contract.text import count_text
from ttprobe._results.reading import ResultFile, ResultSet
from ttprobe._supervisor.options import Options
from ttprobe._supervisor.supervisor import Supervisor
from ttprobe._system.progress import StderrProgress
from ttprobe._views.layout import terminal_style
from ttprobe._views.profile.chapters import has_wrong_op
from ttprobe._views.table import render_summary, render_table

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_ROWS = 500
_MOST_WRONG_ROWS = 50
_INSTRUMENT_FLAGS = {"kernel_time": "kernel-time", "sanitize": "watcher"}


class _Interrupted(BaseException):
    """Ctrl-C, SIGTERM or SIGHUP; its argument is the signal."""


def _names(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    return sorted({name.strip() for text in texts for name in text.split(",") if name.strip()}) or None


def _shard(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r" *(\d+) */ *(\d+) *", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N. The first of four parts is 1/4.")
    return int(found[1]), int(found[2])


def _stacked(*decorators: Callable[[Function], Function]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


case_options = _stacked(
    click.argument("probe", shell_complete=complete_probe),
    click.argument("words", nargs=-1, metavar="[NAME=V1,V2 | WORD]..."),
    click.option(
        "--variants", multiple=True, callback=_names, metavar="A,B", help="Run only these variants."
    ),
    click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Where to keep the results."),
    click.option("--resume", is_flag=True, help="Run only what the --out file lacks."),
    click.option("--overwrite", is_flag=True, help="Replace the --out file."),
    click.option("--note", metavar="TEXT", help="A label for the run."),
    click.option("--timeout", type=float, metavar="S", help="A case's time limit, compiling aside."),
    click.option(
        "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Seeds each case."
    ),
    click.option("--python", metavar="PATH", help="Run the worker in this environment, with its ttnn."),
    click.option("--live", is_flag=True, help="Show the probe's prints and DPRINT as they come."),
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 256), default=1, metavar="N", help="Simulators to run side by side."
)
compile_ahead_option = click.option(
    "--compile-ahead",
    type=click.IntRange(0, 64),
    metavar="N",
    help="Processes that compile coming cases. By default a few on a card, and 0 on a simulator.",
)
sweep_options = _stacked(
    click.option("--case", "singles", multiple=True, metavar="'N=V ...'", help="One case; may be repeated."),
    click.option("--strict", is_flag=True, help="Count skip and unchecked as failures."),
    jobs_option,
    click.option("--shard", callback=_shard, metavar="I/N", help="Run part I of N, counted from 1."),
    click.option(
        "--debug", is_flag=True, help="Run in the foreground, with no time limit, for breakpoint()."
    ),
)
device_options = _stacked(
    click.option("--device", metavar="D", help="card[:IDS], wolfpine, ttsim[:LIBRARY] or ttsim-trace."),
    click.option("--tolerance", metavar="T", help="exact, 2ulp or 5%, in place of the probe's."),
    click.option(
        "--with", "with_", multiple=True, callback=_names, metavar="NAME", help="Turn an instrument on."
    ),
    click.option("--without", multiple=True, callback=_names, metavar="NAME", help="Turn one off."),
    click.option("--repeat", type=click.IntRange(1), metavar="N", help="Check N calls of each variant."),
    click.option("--quick", is_flag=True, help="On a card, trade precision for time."),
    click.option("--reset", is_flag=True, help="Allow a reset of the card in use after a hang."),
    click.option(
        "--wait",
        type=click.FloatRange(0),
        default=300.0,
        metavar="S",
        help="How long to wait for a busy card.",
    ),
    click.option("--fresh-device", is_flag=True, help="Open the device anew for each case."),
)


def options_from(arguments: dict[str, Any]) -> Options:
    fields: dict[str, Any] = {
        name: list(value) if name in ("words", "singles") else value for name, value in arguments.items()
    }
    if flagged := [name for flag, name in _INSTRUMENT_FLAGS.items() if fields.pop(flag, False)]:
        fields["with_"] = [*(fields["with_"] or ()), *flagged]
    settings = Settings(**{name: fields.pop(name) for name in SETTING_FIELDS if name in fields})
    return Options(**fields, settings=settings, command=["probe", *sys.argv[1:]])


def program() -> str:
    """How the user calls us."""
    return shlex.quote(os.environ.get("TTPROBE_COMMAND", "probe"))


def execute(
    options: Options, work: Callable[[Supervisor], None], *, strict: bool = False, lenient: bool = False
) -> int:
    """Do the work, show what is done however it ends, and return the exit status.

    `lenient` is for a search, where a case that is refused or wrong is no failure.
    """
    progress = StderrProgress(plain=options.debug or options.live)
    supervisor = Supervisor(options, progress)
    interruption = 0
    try:
        with _signals_raise(options.debug), supervisor:
            work(supervisor)
    except _Interrupted as stop:
        interruption = stop.args[0]
    except UsageError as error:
        if not supervisor.recorder.begun:
            raise
        if isinstance(error, NotReady):
            supervisor.stopped.append(str(error))
        else:
            supervisor.wrong_call = str(error)
    if not supervisor.recorder.begun:
        progress.notice("Interrupted before any case had run.")
        return 128 + interruption

    statuses = _show(supervisor)
    progress.notice(f"Results: {supervisor.recorder.path}")
    for why in dict.fromkeys(supervisor.stopped):
        progress.notice(f"Stopped: {why}")
    if interruption or supervisor.stopped:
        progress.notice(f"To run the rest: {_resume_command(options, supervisor.recorder.path)}")
    if interruption:
        return 128 + interruption
    if supervisor.wrong_call:
        progress.notice(f"Error: {supervisor.wrong_call}")
        return 2
    if supervisor.stopped:
        return 2 if statuses.isdisjoint(WENT_WRONG) else 1
    if lenient:
        return 0 if statuses.isdisjoint(FATAL) else 1
    return 0 if succeeded(statuses, strict=strict) and not supervisor.report_failed else 1


def _show(supervisor: Supervisor) -> set[str]:
    path, only = supervisor.recorder.path, supervisor.case_ids
    file = ResultFile(path)
    reports = list(file.reports.values())
    if only is not None:
        reports = [report for report in reports if report.get("run_id") == supervisor.recorder.run_id]
        if others := len(file.complete.keys() - only):
            supervisor.progress.notice(f"Not shown: {count_text(others, 'case')} outside this space.")

    def records() -> Iterator[CaseRecord]:
        return (record for record in file.records() if only is None or record["case_id"] in only)

    statuses = Counter[str](record["status"] for record in records())
    if sum(statuses.values()) <= _MOST_ROWS:
        results, left_out = replace(ResultSet.read(path), _tunings=[]), ""  # `probe tune` adds its own
        if only is not None:
            results = replace(results, cases=list(records()), reports=reports)
    else:
        wrong = (record for record in records() if record["status"] in WENT_WRONG or has_wrong_op(record))
        shown = list(itertools.islice(wrong, _MOST_WRONG_ROWS))
        results = ResultSet(file.runs, shown, reports, [path])
        left_out = (
            f". Too many for a table here: `{program()} report {shlex.quote(str(path))}` shows them all"
        )
    text = render_summary(statuses) + left_out
    if results.cases or results.reports:
        width, colour = terminal_style()
        text = f"{render_table(results, width=width, colour=colour).rstrip()}\n\n{text}"
    try:
        click.echo(text)
    except OSError:  # the pipe or the terminal is gone, and the exit status still counts
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115 (it stays open)
    return set(statuses)


def _resume_command(options: Options, path: Path) -> str:
    words = [word for word in options.command[1:] if word not in ("--overwrite", "--resume")]
    return f"{program()} {shlex.join([*words, *([] if options.out else ['--out', str(path)]), '--resume'])}"


@contextlib.contextmanager
def _signals_raise(debugging: bool) -> Iterator[None]:
    def interrupt(number: int, frame: object) -> None:
        for each in numbers:  # a second Ctrl-C must not cut the tidying short
            signal.signal(each, signal.SIG_IGN)
        raise _Interrupted(number)

    # nohup ignores SIGHUP for us, and should have its way.
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    numbers = [signal.SIGINT, signal.SIGTERM, *hang_up]
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    if debugging:
        signal.signal(signal.SIGINT, lambda *_: None)  # it is the debugger's
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
