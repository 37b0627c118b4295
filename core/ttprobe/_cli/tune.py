"""`probe tune`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

from ttprobe._cli.pasting import run_command
from ttprobe._cli.running import (
    case_options,
    compile_ahead_option,
    device_options,
    execute,
    jobs_option,
    options_from,
    program,
)
from ttprobe._contract.records import CaseRecord, Params
from ttprobe._contract.text import params_text, printable
from ttprobe._supervisor.options import Options, TeamDefaults
from ttprobe._supervisor.supervisor import Supervisor
from ttprobe._supervisor.tune.problem import Problem, key_of
from ttprobe._supervisor.tune.tuner import Tuner
from ttprobe._views.layout import terminal_style
from ttprobe._views.tuning import Tuning, titles, tuning_blocks


def _problem_names(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    return [] if [name.casefold() for name in names] == ["none"] else names or None


@click.command()
@case_options
@click.option(
    "--budget",
    type=click.IntRange(1),
    default=30,
    show_default=True,
    metavar="N",
    help="Cases to run for each problem.",
)
@click.option(
    "--problem",
    multiple=True,
    callback=_problem_names,
    metavar="A,B",
    help="The parameters whose values are tuned apart, or none.  [default: the probe's]",
)
@click.option("--strict", is_flag=True, help="Count every case that was turned down as a failure.")
@device_options
@jobs_option
@compile_ahead_option
@click.pass_context
def command(ctx: click.Context, /, budget: int, problem: list[str] | None, **arguments: Any) -> None:
    """Search for the fastest configuration that passes.

    The space is what `probe run` would sweep, and may be of any size. Each problem in it, such as a shape, is
    tuned by itself. The best three are measured again, and the winner is printed as a command, and as Python
    where the probe gives that.

    \b
      probe tune matmul.cmm_sweep cfgs=2x2,2x4,4x2,4x4,8x2,8x4 packed=no,yes rot=no,yes --budget 10
    """
    options, tuner, strict = options_from(arguments), Tuner(budget, problem), arguments["strict"]
    paths: list[Path] = []

    def work(supervisor: Supervisor) -> None:
        paths.append(supervisor.recorder.path)
        tuner.run(supervisor)

    status = execute(options, work, strict=strict, lenient=not strict)
    # After an interruption, a problem without a winner may only be unfinished.
    outcomes = [
        each for each in _outcomes(tuner) if each[0].result or (status in (0, 1) and not tuner.stopped)
    ]
    if any(tuned.front and tuned.result for tuned, _ in outcomes):
        plot = f"{program()} report {shlex.quote(str(paths[0]))} --out tune.html"
        click.echo(f"\nFor a plot of error against time: {printable(plot)}")
    for tuned, own in outcomes:
        click.echo("\n" + "\n\n".join(tuning_blocks(tuned, *terminal_style())))
        if own and own.result:
            click.echo("\n" * bool(tuned.python()) + _command(options, own.words, own.result["params"]))
    # As in a sweep, a problem that the device has no room for is no failure.
    lost = any(
        not tuned.result and any(r["status"] != "skip" for r in tuned.candidates) for tuned, _ in outcomes
    )
    ctx.exit(status or int(lost or not any(tuned.result for tuned, _ in outcomes)))


def _outcomes(tuner: Tuner) -> list[tuple[Tuning, Problem | None]]:
    """Each problem, and after them those for which the probe could list no case."""
    problems = {key_of(each.params, tuner.names): each for each in tuner.problems}
    found: dict[str, tuple[Params, list[CaseRecord]]] = {
        key: (each.params, each.records) for key, each in problems.items()
    }
    for record in tuner.unlisted:
        params = {name: record["params"].get(name) for name in tuner.names}
        found.setdefault(key_of(params, tuner.names), (params, []))[1].append(record)
    headings = titles([params for params, _ in found.values()])
    return [
        (Tuning(title, records, problems[key].result if key in problems else None), problems.get(key))
        for title, (key, (_, records)) in zip(headings, found.items(), strict=True)
    ] or [(Tuning("", [], None), None)]


def _command(options: Options, words: list[str] | None, params: Params) -> str:
    if words is None:
        return f"It is {printable(params_text(params))}. No command was found that runs it alone."
    return run_command(options, TeamDefaults.read(), words)
