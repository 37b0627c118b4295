"""`probe tune`."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from ttprobe import NotReady, UsageError
from ttprobe.commands import Plugins, Run, search_options, show_section
from ttprobe.views import CaseRecord, params_text, printable
from ttprobe_tune.pasting import run_command
from ttprobe_tune.ranking import key_of
from ttprobe_tune.view import Leader, Tuning, titles

if TYPE_CHECKING:
    from ttprobe_tune.problem import Problem
    from ttprobe_tune.tuner import Tuner


def _problem_names(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    return [] if [name.casefold() for name in names] == ["none"] else names or None


@click.command("tune")
@click.option(
    "--budget",
    type=click.IntRange(1),
    default=30,
    show_default=True,
    metavar="N",
    help="Cases to run for each problem. For a script, candidates in all, and 60 by default.",
)
@click.option(
    "--problem",
    multiple=True,
    callback=_problem_names,
    metavar="A,B",
    help="The parameters whose values are tuned apart, or none.  [default: the probe's]",
)
@click.option(
    "--to", metavar="FILE.py", help="For a script: where to write its choices.  [default: tuned.py]"
)
@click.option(
    "--max-error",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="X",
    help="For a script: let its outputs move by that relative L2 error, such as 0.02.",
)
@search_options
@click.pass_context
def command(ctx: click.Context, /, budget: int, problem: list[str] | None, **arguments: Any) -> None:
    """Search for the fastest configuration that passes.

    The space is what `probe run` would sweep, and may be of any size. Each problem in it, such as a shape, is
    tuned by itself. The best three are measured again, and the winner is printed as a command, and as Python
    where the probe gives that.

    A file with no hooks is a script. Its costliest calls are searched, and the choices that make the whole of
    it faster are written as a module to import.

    \b
      probe tune matmul.cmm_sweep cfgs=2x2,2x4,4x2,4x4,8x2,8x4 packed=no,yes rot=no,yes --budget 10
      probe tune model.py --to tuned.py -- --batch 8
    """
    if (of_a_script := Plugins().first("script", context=ctx)) is not None:
        ctx.exit(of_a_script)
    if any([arguments.pop("to"), arguments.pop("max_error")]):
        raise UsageError("--to and --max-error are for a script, which is a .py file with no hooks.")
    if importlib.util.find_spec("numpy") is None:
        raise NotReady("`probe tune` needs numpy. Install it with: pip install 'ttprobe[tune]'")
    from ttprobe_tune.tuner import Tuner

    run, tuner = Run(arguments), Tuner(budget, problem)
    status = run.search(tuner)
    is_finished = status in (0, 1) and not run.stopped
    outcomes = [each for each in _outcomes(tuner) if is_finished or each[0].result or each[0].leader]
    if any(tuned.front and tuned.result for tuned, _ in outcomes):
        click.echo(f"\nFor a plot of error against time: {run.report_command('tune.html')}")
    for tuned, own in outcomes:
        show_section(tuned.section("table"))
        if own and own.result:
            click.echo(
                ("\n" if tuned.python() else "")
                + _command(arguments["probe"], run, own.words, own.result["params"])
            )
    # As in a sweep, a problem that the device has no room for is no failure.
    lost = any(
        not tuned.result and any(r["status"] != "skip" for r in tuned.candidates) for tuned, _ in outcomes
    )
    ctx.exit(status or int(lost or not any(tuned.result for tuned, _ in outcomes)))


def _outcomes(tuner: Tuner) -> Iterator[tuple[Tuning, Problem | None]]:
    """Each problem, and after them those for which the probe could list no case."""
    problems = {key_of(each.params, tuner.names): each for each in tuner.problems}
    found: dict[str, tuple[dict[str, Any], list[CaseRecord]]] = {
        key: (each.params, each.records) for key, each in problems.items()
    }
    for record in tuner.unlisted:
        params = {name: record["params"].get(name) for name in tuner.names}
        # A parameter that the probe's cases would have filled in does not make a problem of its own.
        given = [name for name, value in params.items() if value is not None]
        alike = [key for key, each in problems.items() if key_of(each.params, given) == key_of(params, given)]
        key = alike[0] if len(alike) == 1 else key_of(params, tuner.names)
        found.setdefault(key, (params, []))[1].append(record)
    for title, (key, (_, records)) in zip(titles([p for p, _ in found.values()]), found.items(), strict=True):
        own = problems.get(key)
        yield Tuning(title, records, own.result if own else None, _leader(tuner, own) if own else None), own
    if not found:
        yield Tuning("", [], None), None


def _leader(tuner: Tuner, problem: Problem) -> Leader | None:
    if problem.result or not (contenders := problem.contenders()) or not problem.is_one_size:
        return None
    best = contenders[0]
    return Leader(
        best, printable(tuner.label(problem, best["params"])), problem.ran, problem.rerun_failure(best)
    )


def _command(probe: str, run: Run, words: list[str] | None, params: dict[str, Any]) -> str:
    if words is None:
        return f"It is {printable(params_text(params))}. No command was found that runs it alone."
    return run_command(probe, words, run.flags)
