"""`probe run`."""

from __future__ import annotations

from typing import Any

import click

from ttprobe._cli.running import (
    case_options,
    compile_ahead_option,
    device_options,
    execute,
    options_from,
    sweep_options,
)
from ttprobe._supervisor.supervisor import Supervisor


@click.command()
@case_options
@device_options
@sweep_options
@click.option("--kernel-time", is_flag=True, help="Also record device kernel time (needs a profiler build).")
@click.option("--sanitize", is_flag=True, help="Run under ttnn's watcher, and take no time.")
@compile_ahead_option
@click.option("--save-failures", is_flag=True, help="Keep each wrong output and its reference as .npz.")
@click.pass_context
def command(ctx: click.Context, /, **arguments: Any) -> None:
    """Run, check and time a probe's cases.

    PROBE is an id, a glob or a .py file. Several values sweep, and several swept names form a product. A bare
    WORD sets the boolean of that name, or the parameter that has it as a choice.

    \b
      probe run matmul.cmm_sweep shape=fc2 cfgs=8x3,16x3 packed
      probe run add.py rows=32..256:32 --device ttsim
    """
    ctx.exit(execute(options_from(arguments), Supervisor.run, strict=arguments["strict"]))
