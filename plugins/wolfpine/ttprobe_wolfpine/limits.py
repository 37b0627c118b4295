"""How large a case wolfpine takes on. It simulates a few thousand core cycles a second."""

from __future__ import annotations

import math
import os

from ttprobe import UsageError

COST_MODEL = 2
"""Its revision. Raise it with every change that moves cycles, or `probe compare` will blame the kernels."""
TENSOR_BYTES = 2 << 20
CORE_CYCLES = 500_000
"""Of one launch, summed over its cores."""
LAUNCH_LOG = "launches"
"""In the worker's scratch folder: a line for each launch, of its cycles before, in and after its kernels."""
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


def too_large(cause: str) -> str:
    return (
        f"too large for wolfpine: {cause}. Use size=small or --device ttsim, or wait it out with "
        "TTPROBE_WOLFPINE_LIMIT=10"
    )
