"""Sums and differences of recorded times, for a probe's report."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any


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
        return {"value": value, "unit": unit, "text": f"{value:,.{digits}f} {unit}"}
    spread = math.hypot(*((time["interval"][1] - time["interval"][0]) / 2 for time in times))
    text = f"{value:,.{digits}f} ± {spread:,.{digits}f} {unit}"
    return {"value": value, "unit": unit, "text": text, "interval": [value - spread, value + spread]}
