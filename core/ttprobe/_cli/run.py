"""`probe run`."""

from __future__ import annotations

from typing import Any

import click

from ttprobe._cli.options import run_options
from ttprobe._cli.running import Run


@click.command()
@run_options
@click.pass_context
def command(ctx: click.Context, /, **arguments: Any) -> None:
    """Run, check and time a probe's cases.

    PROBE is an id, a glob or a .py file. Several values sweep, and several swept names form a product. A bare
    WORD sets the boolean of that name, or the parameter that has it as a choice.

    \b
      probe run team.my_op shape=fc2 blocks=8x3,16x3 packed
      probe run add.py rows=32..256:32 --device card:0,1
    """
    ctx.exit(Run(arguments).sweep())
