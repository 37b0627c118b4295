"""Sums, differences and ratios of recorded times, for a probe's report."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ttprobe.records import interval, timed_alike


def combine(plus: Sequence[Mapping[str, Any]], *, minus: Sequence[Mapping[str, Any]] = ()) -> dict[str, Any]:
    """The sum of the `time`s in `plus`, less those in `minus`, as the fields of a report's figure.

    It has `value`, `unit`, a `text` such as "1.20 ± 0.03 us", and an `interval` if the times have them.
    Their errors are taken as independent, so the half-widths add in quadrature.
    """
    times = [*plus, *minus]
    if len(units := {time["unit"] for time in times}) != 1:
        raise ValueError(f"combine() needs times in one unit, not {sorted(units)}.")
    unit = units.pop()
    value = sum(time["value"] for time in plus) - sum(time["value"] for time in minus)
    digits = 0 if unit == "cycles" else 2
    if not all(time.get("interval") for time in times):
        return {"value": value, "unit": unit, "text": f"{value:,.{digits}f} {unit}"} | _unknown_scatter(times)
    spread = math.hypot(*((time["interval"][1] - time["interval"][0]) / 2 for time in times))
    text = f"{value:,.{digits}f} ± {spread:,.{digits}f} {unit}"
    return {"value": value, "unit": unit, "text": text, "interval": [value - spread, value + spread]}


def divide(above: Mapping[str, Any], below: Mapping[str, Any]) -> dict[str, Any] | None:
    """The ratio of two times. None if they are from different clocks, or `below` may be zero.

    Its interval runs between the extremes of theirs. So where neither time's interval has moved clear of an
    earlier run's, the ratio's has not either.
    """
    (least_above, most_above), (least_below, most_below) = map(_bounds, (above, below))
    if not timed_alike(above, below) or least_below <= 0:
        return None
    value = above["value"] / below["value"]
    fields = {"value": value, "unit": "", "text": f"{value:.2f}"}
    if unknown := _unknown_scatter([above, below]):
        return fields | unknown
    low, high = sorted((least_above / most_below, most_above / least_below))
    if interval(above) or interval(below):
        fields["text"] += f" ({low:.2f} to {high:.2f})"
    return fields | {"interval": [low, high]} if low < high else fields


def _bounds(time: Mapping[str, Any]) -> tuple[float, float]:
    return interval(time) or (time["value"], time["value"])


def _unknown_scatter(times: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """A card's `method` without an interval tells a comparison that a value is not exact."""
    for time in times:
        if time.get("method") in ("trace", "eager") and not interval(time):
            return {"method": time["method"]}
    return {}
