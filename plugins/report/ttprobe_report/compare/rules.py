"""Decides whether one time, figure, accuracy or status is worse than another."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ttprobe.records import figure_text, interval, number, unit_text

DEFAULT_THRESHOLD = 0.02
REGRESSIONS = ("vanished", "worse", "slower")

_ACCURACY_FACTORS = {"rel_l2": 1.1, "max_abs": 2.0}
_NEGLIGIBLE_REL_L2 = 1e-7  # The host's own float32 rounding, which varies with its processor.
_STATUS_RANKS = {"pass": 0, "xpass": 0, "unchecked": 1, "xfail": 2, "compiled": 3, "skip": 4, "fail": 5}
_FAULT_RANK = 6


@dataclass(frozen=True)
class Shift:
    """How a value moved. The direction is `up`, `down`, `same` or `inconclusive`."""

    old: float
    new: float
    direction: str
    span: tuple[float, float] | None = None
    """The 95% interval of new - old."""


def shift(
    old: Mapping[str, Any], new: Mapping[str, Any], threshold: float, *, scatter: float = 0
) -> Shift | None:
    """Compare two times, figures or measurements: dicts with `value`, `unit` and perhaps `interval`.

    Where only one has an interval, the other gets one as wide, and at least `scatter` of its value each way.
    """
    before, after = number(old.get("value")), number(new.get("value"))
    if before is None or after is None:
        return None
    margin = threshold * abs(before)
    if any(side.get("method") in ("trace", "eager") and not interval(side) for side in (old, new)):
        # Too few samples for an interval: the scatter is unknown.
        return Shift(before, after, "inconclusive")
    old_low, old_high = interval(old) or _assumed(before, interval(new), scatter)
    new_low, new_high = interval(new) or _assumed(after, interval(old), scatter)
    # The runs are independent, so their uncertainties add in quadrature.
    low = after - before - math.hypot(after - new_low, old_high - before)
    high = after - before + math.hypot(new_high - after, before - old_low)
    # The intervals must also be apart, since a figure near zero has next to no margin.
    if low > margin and new_low > old_high:
        direction = "up"
    elif high < -margin and new_high < old_low:
        direction = "down"
    else:
        direction = "same" if -margin <= low and high <= margin else "inconclusive"
    return Shift(before, after, direction, (low, high) if low < high else None)


def _assumed(value: float, other: tuple[float, float] | None, scatter: float) -> tuple[float, float]:
    reach = max((other[1] - other[0]) / 2, scatter * abs(value)) if other else 0
    return value - reach, value + reach


def assumption(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """What `shift` had to assume about these two, if anything."""
    lacking = [name for name, side in (("OLD", old), ("NEW", new)) if not interval(side)]
    return f"{lacking[0]}'s interval is assumed" if len(lacking) == 1 else ""


def verdict(direction: str, unit: Any, better: Any = "lower") -> str:
    if direction in ("same", "inconclusive"):
        return direction
    if better not in ("lower", "higher"):
        return "changed"
    improved = (direction == "down") == (better == "lower")
    if better == "lower" and unit in ("cycles", "ns", "us", "µs", "ms", "s"):
        return "faster" if improved else "slower"
    return "better" if improved else "worse"


def is_gated(figure: Mapping[str, Any]) -> bool:
    return figure.get("better") in ("lower", "higher")


def mismatch(old: Mapping[str, Any], new: Mapping[str, Any]) -> tuple[str, str] | None:
    """A verdict and its reason, where a figure or measurement can no longer be held to its old value."""
    if is_gated(old) and new.get("better") != old["better"]:
        now = f"is now {new['better']}" if is_gated(new) else "is gone"
        return "worse", f"its `better` was {old['better']}, and {now}"
    if number(old.get("value")) is not None and number(new.get("value")) is None:
        return "worse" if is_gated(new) else "changed", "no longer a finite number"
    if (before := unit_text(old.get("unit"))) != (after := unit_text(new.get("unit"))):
        return "vanished" if is_gated(old) else "changed", f"unit {before or 'none'} -> {after or 'none'}"
    return None


def status_verdict(old: str, new: str) -> str:
    if old == new:
        return "same"
    before, after = (_STATUS_RANKS.get(status, _FAULT_RANK) for status in (old, new))
    if after > before:
        return "worse"
    # A failure that is now skipped or unchecked was not fixed.
    return "better" if after == 0 < before else "changed"


def accuracy_change(old: Mapping[str, Any], new: Mapping[str, Any]) -> tuple[str, str] | None:
    """`worse` or `better`, and the figures that show it."""
    for outcome, smaller, larger in ("worse", old, new), ("better", new, old):
        rel_l2 = number(larger.get("rel_l2"))
        if rel_l2 is not None and rel_l2 <= _NEGLIGIBLE_REL_L2:
            continue
        for name, factor in _ACCURACY_FACTORS.items():
            small, large = number(smaller.get(name)), number(larger.get(name))
            if small is not None and large is not None and large > small * factor:
                return outcome, f"{name} {figure_text(old[name])} -> {figure_text(new[name])}"
    return None


def error_change(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    """The figures that show another error in an output that is wrong or unchecked."""
    for name in _ACCURACY_FACTORS:
        if name in old and name in new and (number(old[name]) is None) != (number(new[name]) is None):
            before, after = (figure_text(side[name]) or "no value" for side in (old, new))
            return f"{name} {before} -> {after}"
    change = accuracy_change(old, new)
    return change[1] if change else None
