"""How large a case wolfpine takes on. Time is reckoned in core cycles: cycles, summed over cores."""

from __future__ import annotations

import math
import os

from ttprobe import Skip, UsageError

COST_MODEL = 2
"""Its revision. Raise it with every change that moves cycles, or `probe compare` will blame the kernels."""
CORE_CYCLES_A_SECOND = 40_000
"""A round figure, for use before anything has run."""
VARIANT_SECONDS, CASE_SECONDS = 3600, 7200
_LAUNCH_CORE_CYCLES, _LAUNCH_CYCLES, _FORECAST_ERROR = 500_000, 100_000, 20
LAUNCH_LOG = "launches"
"""In the worker's scratch folder: a line for each launch, its cycles before, in and after its kernels,
and its core cycles."""
VERDICT_PREFIX = "[ttprobe wolfpine]"
"""Starts the line of the log in which the server says why it stopped."""


def scale() -> float:
    text = os.environ.get("TTPROBE_WOLFPINE_LIMIT") or "1"
    try:
        factor = float(text)
    except ValueError:
        factor = math.nan
    if not factor > 0:
        raise UsageError(f"TTPROBE_WOLFPINE_LIMIT is {text!r}. It must be a factor above 0, such as 10.")
    return factor


def launch_budget(cores: int, foreseen: float) -> float:
    """The core cycles after which a launch that is still at work is given up. It may never end."""
    return max(_LAUNCH_CORE_CYCLES, _LAUNCH_CYCLES * cores, _FORECAST_ERROR * foreseen) * scale()


def fits(seconds: float, core_cycles: float) -> bool:
    return core_cycles <= seconds * CORE_CYCLES_A_SECOND * scale()


def refuse_beyond(seconds: float, core_cycles: float) -> None:
    if not fits(seconds, core_cycles):
        needed = core_cycles / CORE_CYCLES_A_SECOND
        raise Skip(too_large(f"it would take about {duration(needed)}", math.ceil(2 * needed / seconds)))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5 * round(seconds / 5), 5)} s"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    hours = seconds / 3600
    return f"{hours:.1f} hours" if hours < 10 else f"{hours:,.0f} hours"


def too_large(cause: str, factor: float = 0) -> str:
    return (
        f"too large for wolfpine: {cause}. Use size=small or --device ttsim, or wait it out with "
        f"TTPROBE_WOLFPINE_LIMIT={factor or 10 * max(scale(), 1):.0f}"
    )
