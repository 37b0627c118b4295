"""The accuracy figures of one output, summed chunk by chunk."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from ttprobe._measure.verdict.output import Array, dot


@dataclass
class Figures:
    """Distances cover the elements where both sides are finite; `differing` covers all."""

    elements: int
    unit: float
    """Values are divided by this before they are squared, lest float64 overflow."""
    differing: int = 0
    non_finite: int = 0
    """Elements where a NaN or inf on either side is not matched on the other."""
    max_abs: float = 0.0
    max_ulp: float = 0.0
    _count: int = 0
    _error_squares: float = 0.0
    _out_mean: float = 0.0
    _ref_mean: float = 0.0
    _out_moment: float = 0.0
    _ref_moment: float = 0.0
    _cross_moment: float = 0.0

    def add(self, out: Array, ref: Array, error: Array) -> None:
        """Take in flat, finite values with their absolute errors."""
        if not (count := ref.size):
            return
        self.max_abs = max(self.max_abs, float(error.max()))
        if self.unit != 1:
            out, ref, error = (values / self.unit for values in (out, ref, error))
        self._error_squares += dot(error, error)
        # Moments about each chunk's mean, merged pairwise: raw sums would lose a narrow range.
        (out, out_mean), (ref, ref_mean) = _centred(out), _centred(ref)
        out_shift, ref_shift = out_mean - self._out_mean, ref_mean - self._ref_mean
        share = count / (self._count + count)
        weight = self._count * share
        self._out_moment += dot(out, out) + out_shift * out_shift * weight
        self._ref_moment += dot(ref, ref) + ref_shift * ref_shift * weight
        self._cross_moment += dot(out, ref) + out_shift * ref_shift * weight
        self._out_mean += out_shift * share
        self._ref_mean += ref_shift * share
        self._count += count

    def rel_l2(self) -> float:
        error = self._error_squares
        norm = self._ref_moment + self._ref_mean * self._ref_mean * self._count
        if not error:
            return 0.0
        return math.sqrt(error / norm) if norm else math.inf

    def record(self) -> dict[str, Any]:
        spread = math.sqrt(self._out_moment) * math.sqrt(self._ref_moment)
        pcc = finite_or_none(self._cross_moment / spread) if 0 < spread < math.inf else None
        if pcc is not None and not self._error_squares:
            pcc = 1.0
        elif pcc is not None and self._error_squares < 1e-10 * self._ref_moment:
            pcc = min(pcc, math.nextafter(1, 0))  # the sums cannot resolve so small an error
        elif pcc is not None and pcc > 1 - 1e-15:
            pcc = 1.0  # a multiple of the reference
        # A distance over the finite part alone would flatter an output that holds a stray NaN.
        defined = not self.non_finite
        max_ulp = finite_or_none(self.max_ulp)
        return {
            "pcc": max(-1.0, min(1.0, pcc)) if defined and pcc is not None else None,
            "rel_l2": finite_or_none(self.rel_l2()) if defined else None,
            "max_abs": finite_or_none(self.max_abs) if defined else None,
            "max_ulp": math.ceil(max_ulp) if defined and max_ulp is not None else None,
            "differing": self.differing,
            "elements": self.elements,
        }


def finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None


def worst_of(records: list[dict[str, Any] | None]) -> dict[str, Any] | None:
    """The worst of each figure over several outputs, with counts summed and each one's own figures."""
    known = [record for record in records if record is not None]
    if len(records) == 1 or not known:
        return known[0] if known else None
    worst: dict[str, Any] = {"pcc": min((r["pcc"] for r in known if r["pcc"] is not None), default=None)}
    for name in ("rel_l2", "max_abs", "max_ulp"):
        values = [record[name] if record else None for record in records]
        worst[name] = None if None in values else max(value for value in values if value is not None)
    if worst["max_abs"] is None:
        worst["pcc"] = None
    for name in ("differing", "elements"):
        worst[name] = sum(record[name] for record in known)
    return {**worst, "outputs": records}


def _centred(values: Array) -> tuple[Array, float]:
    # Going by way of the first value leaves a constant with no spread at all.
    centred = values - values[0]
    shift = float(centred.sum()) / values.size
    centred -= shift
    return centred, float(values[0]) + shift
