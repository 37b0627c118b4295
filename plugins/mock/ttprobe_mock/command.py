"""`probe check`."""

from __future__ import annotations

from typing import Any

import click

from ttprobe.commands import Run, case_options, sweep_options
from ttprobe_mock.device import BOARDS


@click.command("check")
@case_options
@click.option("--board", default="p150", show_default=True, metavar="B", help=f"One of {', '.join(BOARDS)}.")
@sweep_options
@click.pass_context
def command(ctx: click.Context, /, board: str, **arguments: Any) -> None:
    """Validate and compile a probe's cases without a card.

    Each case is set up at model size on ttnn's mock device, which checks program configs and L1, and compiles
    every kernel. Nothing runs, and no card is opened.
    """
    ctx.exit(Run({**arguments, "device": f"mock:{board}"}).sweep())
