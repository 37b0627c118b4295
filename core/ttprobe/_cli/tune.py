"""`probe tune`."""

from __future__ import annotations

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
)
from ttprobe._contract.text import count_text, params_text, printable
from ttprobe._supervisor.options import TeamDefaults
from ttprobe._supervisor.tune.tuner import Tuner


@click.command()
@case_options
@click.option(
    "--budget", type=click.IntRange(1), default=30, show_default=True, metavar="N", help="Cases to run."
)
@device_options
@jobs_option
@compile_ahead_option
@click.pass_context
def command(ctx: click.Context, /, budget: int, **arguments: Any) -> None:
    """Search for the fastest configuration that passes.

    The space is what `probe run` would sweep, and may be of any size. The best three are measured again, and
    the winner is printed as a command.

    \b
      probe tune matmul.cmm_sweep cfgs=2x2,2x4,4x2,4x4,8x2,8x4 packed=no,yes rot=no,yes --budget 10
    """
    options, tuner = options_from(arguments), Tuner(budget)
    status = execute(options, tuner.run)
    if (result := tuner.result) is None:
        if status in (0, 1):
            click.echo("No winner: no configuration both passed and was timed.")
        ctx.exit(status or 1)
    time = result["time"]
    estimate = f" (estimated by {result['device']['kind']})" if result["device"]["simulated"] else ""
    click.echo(
        f"\nThe fastest of {count_text(result['cases'], 'case')}, out of {result['space']:,}: "
        f"{printable(str(result['variant']))} at {time['value']:,.5g} {time['unit']}{estimate}."
    )
    if tuner.words is None:
        winner = printable(params_text(result["params"]))
        click.echo(f"It is {winner}. No command was found that runs it alone.")
    else:
        click.echo(run_command(options, TeamDefaults.read(), tuner.words))
    ctx.exit(status)
