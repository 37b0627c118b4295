"""The options of the commands that run probes."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from ttprobe._contract.settings import SETTING_FIELDS, Settings
from ttprobe._supervisor.options import Options
from ttprobe._system.discovery import installed_probes
from ttprobe._system.plugins import Plugins

Function = TypeVar("Function", bound=Callable[..., Any])

_FLAG = "turns_on_"


def _complete_probe(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    ids = [probe.id for probe in installed_probes()[0]]
    folder = os.path.dirname(incomplete)
    names = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    files = [os.path.join(folder, name) for name in sorted(names) if name.endswith(".py")]
    return [word for word in (*ids, *files) if word.startswith(incomplete)]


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


probe_and_words = _stacked(
    click.argument("probe", shell_complete=_complete_probe),
    click.argument("words", nargs=-1, metavar="[NAME=V1,V2 | WORD]..."),
)
case_options = _stacked(
    probe_and_words,
    click.option(
        "--variants", multiple=True, callback=_names, metavar="A,B", help="Run only these variants."
    ),
    click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Where to keep the results."),
    click.option("--resume", is_flag=True, help="Run only what the --out file lacks."),
    click.option("--overwrite", is_flag=True, help="Replace the results in the --out file."),
    click.option("--note", metavar="TEXT", help="A label for the run."),
    click.option(
        "--timeout",
        type=float,
        metavar="S",
        help="A case's time limit, compiling aside.  [default: the device's]",
    ),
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
    click.option("--device", metavar="D", help="card[:IDS] or a simulator. `probe doctor` lists them."),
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
        help="How long to wait for a busy card.  [default: 300]",
    ),
    click.option("--fresh-device", is_flag=True, help="Open the device anew for each case."),
)
search_options = _stacked(
    case_options,
    click.option("--strict", is_flag=True, help="Count every case that was turned down as a failure."),
    device_options,
    jobs_option,
    compile_ahead_option,
)


def run_options(function: Function) -> Function:
    """Those of `probe run`, with the instruments' own flags."""
    flags = {kind.run_flag: kind.run_flag_help for kind in Plugins().instruments.values() if kind.run_flag}
    return _stacked(
        case_options,
        device_options,
        sweep_options,
        *(
            click.option(f"--{flag}", f"{_FLAG}{index}", flag_value=flag, help=text)
            for index, (flag, text) in enumerate(flags.items())
        ),
        compile_ahead_option,
        click.option(
            "--save-failures", is_flag=True, help="Keep each wrong output and its reference as .npz."
        ),
    )(function)


def options_from(arguments: Mapping[str, Any]) -> Options:
    """`arguments` are what click made of these options."""
    fields: dict[str, Any] = {
        name: list(value) if name in ("words", "singles") else value for name, value in arguments.items()
    }
    if flagged := [flag for name in arguments if name.startswith(_FLAG) and (flag := fields.pop(name))]:
        fields["with_"] = [*(fields["with_"] or ()), *flagged]
    settings = Settings(**{name: fields.pop(name) for name in SETTING_FIELDS if name in fields})
    return Options(**fields, settings=settings, command=["probe", *sys.argv[1:]])
