"""`probe show`."""

from __future__ import annotations

import inspect
import textwrap
from dataclasses import replace

import click

from ttprobe._cli.inspection import STOCK_P150, inspector
from ttprobe._cli.options import probe_and_words
from ttprobe._contract.messages import ParamHelp
from ttprobe._contract.text import count_text, params_text, printable, value_text
from ttprobe._supervisor.devices import choose_devices, default_device
from ttprobe._supervisor.options import TeamDefaults
from ttprobe._supervisor.process import RequestFailed
from ttprobe._system.discovery import docstring_of, select_probes, the_only
from ttprobe._system.plugins import discover
from ttprobe.views.terminal import with_prose

_MOST_SHOWN = 40


@click.command()
@probe_and_words
@click.option("--device", metavar="D", help="Show the defaults for this device.")
@click.pass_context
def command(ctx: click.Context, probe: str, words: tuple[str, ...], device: str | None) -> None:
    """Describe a probe and its parameters, and the cases that any words give. No device is opened."""
    installed, plugins = discover()
    ref, defaults = the_only(select_probes(probe, installed), probe), TeamDefaults.read()
    chosen = choose_devices(plugins, device or default_device(plugins)[0], 1)[0]
    click.echo(f"{ref.id} ({f'{ref.package} {ref.version}' if ref.package else ref.file})\n")
    if docstring := docstring_of(ref):
        click.echo("\n".join(map(printable, inspect.cleandoc(docstring).splitlines())) + "\n")
    if target := chosen.target("worker"):
        target = replace(target, chips=chosen.mesh_chips())
    with inspector(target or STOCK_P150, defaults.dispatch, words) as describe:
        try:
            described = describe(ref)
        except RequestFailed as failure:
            click.echo(f"Error: {printable(failure.message)}", err=True)
            ctx.exit(1)
    click.echo(f"Parameters, with their defaults on {chosen.label if target else 'a stock p150'}:\n")
    click.echo(_parameter_table(described.parameters))
    if cases := described.cases:
        click.echo(
            f"\n{'With those words' if words else 'By default'} it runs {count_text(len(cases), 'case')}:\n"
        )
        for case in cases[:_MOST_SHOWN]:
            click.echo(f"  {printable(params_text(case))}")
        if len(cases) > _MOST_SHOWN:
            click.echo("  ...")
    for note in described.notes:
        click.echo(f"\n{printable(note)}")


def _parameter_table(parameters: list[ParamHelp]) -> str:
    rows = []
    for parameter in parameters:
        choices = f" ({', '.join(map(value_text, parameter.choices))})" if parameter.choices else ""
        more = ["..."] if len(parameter.defaults) > _MOST_SHOWN else []
        values = [*map(value_text, parameter.defaults[:_MOST_SHOWN]), *more]
        defaults = textwrap.fill(printable(", ".join(values)), 28)
        rows.append([parameter.name, defaults, printable(parameter.help + choices).strip()])
    return with_prose(["name", "default", "meaning"], rows)
