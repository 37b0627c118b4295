"""What the command and the script's process tell each other about a search."""

from __future__ import annotations

from dataclasses import dataclass, field

from ttprobe_ops.scripts.journal import Order

Changes = dict[str, str]
"""An argument's name -> the code of its new value."""
Placement = dict[str, Changes]
"""A call's key -> where its output goes."""
LEAST_GAIN = 1.03
"""Of a candidate over the best so far. Less may be a card's noise."""


@dataclass(frozen=True)
class Trial:
    """One candidate for one call. The one with no changes is the call as written."""

    changes: Changes
    time: float | None = None
    error: float | None = None
    refusal: str | None = None


@dataclass(frozen=True)
class TuneOrder(Order):
    tuned: str | None = None
    """A module to import before the script."""
    outputs: str | None = None
    """A folder for what the script reads back. If an earlier run filled it, they are compared."""
    follows_tensors: bool = False
    """Whether to find which of them could go to L1."""
    budgets: dict[str, int] = field(default_factory=dict)
    """With these the run is a search: each call's key -> how many candidates to try."""
    trials: str = ""
    """The file of the trials so far."""
    progress: tuple[str, int] = ("", 0)
    """A file with a byte for each candidate that any process has tried, and how many they may try."""
    max_error: float | None = None


def reshard_label(which: str, key: str) -> str:
    """Of a call that a tuned module adds to the one with that key."""
    return f"{which} {key}"


def owner_of(label: str | None) -> tuple[str, str]:
    """The key of the script's call that it belongs to, and which reshard it is, if it is one."""
    which, bracket, rest = (label or "").partition("[")
    return bracket + rest, which.strip()


def winner(trials: list[Trial], max_error: float | None) -> Trial:
    """The fastest that is as accurate as the first, which is the call as written, or within `max_error`."""
    best = written = trials[0]
    for trial in trials[1:] if written.time and written.error is not None else ():
        if trial.time and trial.error is not None and trial.error <= max(written.error or 0, max_error or 0):
            best = trial if trial.time * LEAST_GAIN < (best.time or 0) else best
    return best
