"""`probe check`."""

from __future__ import annotations

from typing import Any

import click

from ttprobe._cli.running import case_options, execute, options_from, sweep_options
from ttprobe._supervisor.supervisor import Supervisor
from ttprobe._ttnn.mock import BOARDS


@click.command()
@case_options
@click.option("--board", default="p150", show_default=True, metavar="B", help=f"One of {', '.join(BOARDS)}.")
@sweep_options
@click.pass_context
def command(ctx: click.Context, /, board: str, **arguments: Any) -> None:
    """Validate and compile a probe's cases without a card.

    Each case is set up at model size on ttnn's mock device, which checks program configs and L1, and compiles
    every kernel. Nothing runs, and no card is opened.
    """
    ctx.exit(
        execute(
            options_from({**arguments, "device": f"mock:{board}"}), Supervisor.run, strict=arguments["strict"]
        )
    )
