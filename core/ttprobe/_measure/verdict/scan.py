"""One pass over an output, which sums its figures and marks each element that is wrong."""

from __future__ import annotations

from typing import Any

import numpy as np

from ttprobe._contract.errors import UsageError
from ttprobe._contract.tolerance import Tolerance
from ttprobe._measure.verdict.arithmetic import Arithmetic
from ttprobe._measure.verdict.figures import Figures
from ttprobe._measure.verdict.limits import DEFAULT_LIMITS, Limits, limits_for
from ttprobe._measure.verdict.number_formats import FLOATS, NumberFormat
from ttprobe._measure.verdict.output import Array, Output, as_matrix, chunks
from ttprobe._measure.verdict.survey import line_factors, survey

# Below this share of the typical value, a ULP shrinks no further.
ULP_FLOOR = 1 / 16
# The median error is two thirds of a standard deviation, so this is eight of those.
NOISE_HEADROOM = 12

Window = tuple[slice, slice]


class Scan:
    """`wrong` marks the elements that break a limit; `severity` is each error over max(|value|, typical)."""

    def __init__(self, output: Output, expected: Array, tolerance: Tolerance, arithmetic: Arithmetic) -> None:
        self.output = output
        self.actual = as_matrix(output.values)
        self.returned = self.actual
        """As the call returned it. `actual` may have zeros in place of a mask."""
        self.expected = expected.reshape(self.actual.shape)
        self.form = FLOATS.get(output.dtype)
        self.tolerance = tolerance
        self.arithmetic = arithmetic
        self.by_default = not tolerance.exact and tolerance.max_ulp is None and tolerance.rel_l2 is None
        self.survey = survey(self.actual, self.expected, self.form)
        self.limits = self._limits()
        self.blamed: Array | None = None
        """The regions that a local check found wrong."""
        typical = self.survey.typical
        self.figures = Figures(self.actual.size, unit=1.0 if 1e-60 < typical < 1e60 else max(typical, 1e-150))
        self._ulp_floor = _given_floor(tolerance.ulp_floor, expected.shape, self.actual.shape)
        self.wrong: Array = np.zeros(self.actual.shape, bool)
        self.severity: Array = np.empty(self.actual.shape, np.float32)
        self._column_factors: dict[int, Array] = {}
        if self.actual.size > 2**18:
            _keep_freed_memory()
        for window in chunks(self.actual.shape):
            if self.form is None:
                self._compare_integers(window)
            else:
                self._compare_floats(window, self.form)

    def judged_rel_l2(self) -> float:
        """A limit that the user gave is held against the recorded figure; the default, net of rounding."""
        return self.figures.rel_l2(net_of_rounding=self.tolerance.rel_l2 is None)

    def _limits(self) -> Limits | None:
        if self.form is None:
            return None
        if self.tolerance.rel_l2 is not None:
            return DEFAULT_LIMITS[self.output.dtype].with_rel_l2(self.tolerance.rel_l2)
        return limits_for(self.output.dtype, self.arithmetic, self.survey) if self.by_default else None

    def _compare_integers(self, window: Window) -> None:
        actual, expected = self.actual[window], self.expected[window]
        wrong = actual != expected
        if expected.dtype.kind == "f" and actual.dtype.itemsize == 8:
            # Numpy compares these as float64, which drops the low bits.
            wrong |= actual != expected.astype(actual.dtype)
        out, ref = actual.astype(np.float64), expected.astype(np.float64)
        error = np.abs(out - ref)
        error[wrong & (error == 0)] = 1
        finite = np.isfinite(error)
        figures = self.figures
        figures.add(out[finite], ref[finite], error[finite], error[finite])
        figures.max_ulp = figures.max_abs
        figures.differing += np.count_nonzero(wrong)
        figures.non_finite += finite.size - np.count_nonzero(finite)
        self.wrong[window] = wrong
        self.severity[window] = np.where(finite, error / np.maximum(np.abs(ref), self.survey.typical), np.inf)

    def _compare_floats(self, window: Window, form: NumberFormat) -> None:
        figures, tolerance, typical = self.figures, self.tolerance, self.survey.typical
        out, ref = self.actual[window].astype(np.float64), self.expected[window].astype(np.float64)
        size, error = np.abs(ref), np.abs(out - ref)
        special = unmatched = None
        if not (error.max() < np.inf and size.max() <= form.largest):
            special, unmatched = _non_finite(out, ref, form)
            for values in (out, ref, size, error):
                values[special] = 0

        step = form.step(ref)
        rounded = form.round(ref, step, self.survey.truncated)
        distance = np.abs(out - rounded)
        differs = distance > 0
        figures.differing += np.count_nonzero(differs)
        # A reference that rounds up to a power of two has the wider spacing above it.
        ulp = step if form.shared_exponent else form.step(rounded)
        floor = typical * ULP_FLOOR if self._ulp_floor is None else self._ulp_floor[window]
        ulps = distance / np.maximum(ulp, _floor_step(form, floor))
        figures.max_ulp = max(figures.max_ulp, float(ulps.max()))

        net = np.minimum(self._beyond_rounding(out, ref, error, form) if form.coarse else error, distance)
        if special is None:
            figures.add(out.ravel(), ref.ravel(), error.ravel(), net.ravel())
        else:
            figures.add(*(values[~special] for values in (out, ref, error, net)))

        wrong = self.wrong[window]
        if tolerance.exact:
            wrong |= differs
        if tolerance.max_ulp is not None:
            wrong |= np.ceil(ulps) > tolerance.max_ulp
        if self.limits is not None and net.max() > self.limits.element * typical:
            wrong |= self._stands_out(window, net, size, step, self.limits)
        severity = self.severity[window]
        np.divide(net if self.limits else distance, np.maximum(size, typical), out=size)
        np.minimum(size, 1e15, out=severity, casting="same_kind")
        if unmatched is not None:
            wrong |= unmatched
            severity[unmatched] = np.inf
            count = np.count_nonzero(unmatched)
            figures.non_finite += count
            figures.differing += count

    def _beyond_rounding(self, out: Array, ref: Array, error: Array, form: NumberFormat) -> Array:
        """The least error that the value can have had before the device rounded it."""
        half_step = form.step(out)
        half_step *= 0.5
        if self.survey.truncated:
            error = np.abs(out - ref + np.copysign(half_step, ref))
        beyond: Array = np.maximum(error - half_step, 0)
        return beyond

    def _stands_out(self, window: Window, error: Array, size: Array, step: Array, limits: Limits) -> Array:
        """Errors too large both for the element's own size and for the typical value around it."""
        # After exp or softmax all errors are relative, and the largest of millions is far above the median.
        # A coarse format hides that median under its rounding.
        least = limits.element / (2 if self.form and self.form.coarse else 4)
        relative = min(limits.element, max(least, NOISE_HEADROOM * self.survey.noise))
        allowed = limits.element * self.survey.typical
        suspect: Array = error > np.maximum(np.maximum(relative * size, 0.5 * step), allowed)
        if suspect.any():
            # A matmul's error follows the scale of its row and column, however small the element itself.
            rows, columns = window
            if columns.start not in self._column_factors:
                factors = line_factors(self.expected[:, columns].T, self.survey.typical)
                self._column_factors = {columns.start: factors}
            by_row = allowed * line_factors(self.expected[rows], self.survey.typical)
            suspect &= error > by_row[:, None] * self._column_factors[columns.start]
        return suspect


def _keep_freed_memory() -> None:
    # glibc hands each chunk's temporaries back to the kernel, and faulting them in again triples the time.
    # Freeing one larger block raises its threshold for doing so (see M_MMAP_THRESHOLD in mallopt(3)).
    np.empty(4 * 2**20, np.uint8)


def _given_floor(floor: Any, expected: tuple[int, ...], matrix: tuple[int, ...]) -> Array | None:
    if floor is None:
        return None
    try:
        floors = np.broadcast_to(np.asarray(floor, np.float64), expected).reshape(matrix)
    except (TypeError, ValueError):
        raise UsageError(
            f"ulp_floor must be a number, or an array of the reference's shape {expected}."
        ) from None
    if not (np.isfinite(floors) & (floors >= 0)).all():
        raise UsageError("ulp_floor must be finite, and 0 or more.")
    return floors


def _floor_step(form: NumberFormat, floor: float | Array) -> Array:
    mantissa, exponent = np.frexp(floor)
    step: Array = np.ldexp(np.ceil(mantissa), exponent - form.bits)  # a floor of 0 is no floor
    return step


def _non_finite(out: Array, ref: Array, form: NumberFormat) -> tuple[Array, Array]:
    """Where either side is NaN or inf, and which of those places do not match."""
    special = ~(np.isfinite(out) & np.isfinite(ref))
    if (too_large := np.isfinite(ref) & (np.abs(ref) > form.largest)).any():
        finite = np.where(too_large, ref, 0.0)
        overflows = np.abs(form.round(finite, form.step(finite))) > form.largest
        ref = np.where(overflows, ref * np.inf, ref)
    return special, special & (out != ref) & ~(np.isnan(out) & np.isnan(ref))
