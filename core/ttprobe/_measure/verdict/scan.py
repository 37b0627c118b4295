"""One pass over an output, which sums its figures and measures each element's error."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ttprobe._contract.errors import UsageError
from ttprobe._contract.precision import Precision
from ttprobe._contract.tolerance import Tolerance
from ttprobe._measure.verdict.bias import STANDARD_ERRORS, Bias, bias_of
from ttprobe._measure.verdict.figures import Figures
from ttprobe._measure.verdict.model import formats_of
from ttprobe._measure.verdict.number_formats import FLOATS, SMALLEST_NORMAL, NumberFormat
from ttprobe._measure.verdict.output import Array, Output, Window, as_matrix, chunks, dot
from ttprobe._measure.verdict.regions import chance
from ttprobe._measure.verdict.sizes import Sizes, finite

ULP_FLOOR = 1 / 16
"""Below this share of the typical value, a ULP shrinks no further."""
_LARGEST = 1e15
"""Its square, summed, still fits a float32."""


class Scan:
    """Without a `precision` it holds the output to its tolerance alone; with an exact one, to be a copy."""

    def __init__(
        self, output: Output, expected: Array, sizes: Sizes, tolerance: Tolerance, precision: Precision | None
    ) -> None:
        self.output, self.actual, self.expected = output, as_matrix(output.values), expected
        self.sizes, self.tolerance, self.precision = sizes, tolerance, precision
        self.form = FLOATS.get(output.dtype)
        self.typical = sizes.typical if self.form else max(sizes.typical, 1.0)
        self.figures = Figures(
            expected.size, unit=1.0 if 1e-60 < self.typical < 1e60 else max(self.typical, 1e-300)
        )
        self.wrong: Array = np.zeros(expected.shape, bool)
        """The elements that are wrong beyond doubt."""
        self.severity: Array = np.empty(expected.shape, np.float32)
        """Each error over the element or the typical value, whichever is larger."""
        self.noise: Array = np.zeros(expected.shape, np.float32)
        """Each error over the element's size, less rounding and the gain that is allowed."""
        self.strays: Array = np.zeros(expected.shape, bool)
        """The elements that are further off than noise can take one."""
        self._weighted = np.zeros(3)
        self.bias = Bias()
        self._ulp_floor = _given_floor(tolerance.ulp_floor, output.values.shape, expected.shape)
        if self.form:
            self._fit_sample(self.form)
        _keep_freed_memory()
        for window in chunks(expected.shape):
            if self.form:
                self._compare_floats(window, self.form)
            else:
                self._compare_integers(window)

    def weighted_noise(self) -> tuple[float, float]:
        """The noise as an L2 norm weighs it, and how many equal elements would weigh as evenly."""
        noise, weight, square = self._weighted
        return math.sqrt(noise / weight), weight * weight / square

    def allowed_error(self) -> float:
        """Roughly, as a `severity`. It tells right parts from wrong ones in an output that has failed."""
        assert self.precision and self.form
        return self.tolerance.rel_l2 or math.hypot(
            self.precision.noise, self.precision.most_gain / 2, self.form.noise
        )

    def _fit_sample(self, form: NumberFormat) -> None:
        sample = self.sizes.sample
        out, ref = self.actual[sample].astype(np.float64), self.expected[sample]
        out, ref = np.where(np.isfinite(out) & np.isfinite(ref), out, finite(ref)), finite(ref)
        if form.packer_truncates:  # the host rounds, so there are two right answers
            forms = form, replace(form, truncates=True)
            self.form = form = min(forms, key=lambda each: np.abs(out - each.round(ref)).sum())
        if self.precision and not self.precision.exact:
            self.bias = bias_of(
                out, ref, self.sizes.usual(sample, self.precision.scale), form, self.precision
            )

    def _compare_integers(self, window: Window) -> None:
        actual, expected = self.actual[window], self.expected[window]
        wrong = actual != expected
        if expected.dtype.kind == "f" and actual.dtype.itemsize == 8:
            # Numpy compares these as float64, which drops the low bits.
            wrong |= actual != expected.astype(actual.dtype)
        out, ref = actual.astype(np.float64), expected.astype(np.float64)
        error = np.abs(out - ref)
        error[wrong & (error == 0)] = 1
        usable = np.isfinite(error)
        figures = self.figures
        figures.add(out[usable], ref[usable], error[usable])
        figures.max_ulp = figures.max_abs
        figures.differing += np.count_nonzero(wrong)
        figures.non_finite += usable.size - np.count_nonzero(usable)
        self.wrong[window] = wrong
        self.severity[window] = np.where(usable, error / np.maximum(np.abs(ref), self.typical), np.inf)

    def _compare_floats(self, window: Window, form: NumberFormat) -> None:
        figures, tolerance, precision = self.figures, self.tolerance, self.precision
        out, ref = self.actual[window].astype(np.float64), self.expected[window].astype(np.float64)
        size, error = np.abs(ref), np.abs(out - ref)
        unmatched = None
        if error.max() < np.inf and size.max() <= form.largest:
            figures.add(out.ravel(), ref.ravel(), error.ravel())
        else:
            special, unmatched = _non_finite(out, ref, form)
            figures.add(out[~special], ref[~special], error[~special])
            for values in (out, ref, size, error):
                values[special] = 0

        step = form.step(ref)
        rounded = form.round(ref, step)
        distance = np.abs(out - rounded)
        figures.differing += np.count_nonzero(distance)
        # A reference that rounds up to a power of two has the wider spacing above it.
        ulp = step if form.shared_exponent else form.step(rounded)
        floor = self.typical * ULP_FLOOR if self._ulp_floor is None else self._ulp_floor[window]
        ulps = distance / np.maximum(ulp, _floor_step(form, floor))
        figures.max_ulp = max(figures.max_ulp, float(ulps.max()))

        wrong = self.wrong[window]
        if tolerance.exact:
            wrong |= distance > 0
        if tolerance.max_ulp is not None:
            wrong |= np.ceil(ulps) > tolerance.max_ulp
        if precision and precision.exact and distance.any():
            wrong |= (distance > 0) & ~_is_copy(out, ref, [form, *formats_of(precision)])
        elif precision and not precision.exact:
            gained = ref * (1 + self.bias.allowed_gain)
            if form.shared_exponent:  # noise may lift a block into the next exponent
                step = form.step(np.abs(gained) * (1 + STANDARD_ERRORS * precision.uneven * precision.noise))
            self._measure_noise(window, form.beyond_rounding(out, gained, step), size, precision)
        self.severity[window] = np.minimum(distance / np.maximum(size, self.typical), _LARGEST)
        if unmatched is not None:
            wrong |= unmatched
            self.severity[window][unmatched] = np.inf
            figures.non_finite += np.count_nonzero(unmatched)
            figures.differing += np.count_nonzero(unmatched)

    def _measure_noise(self, window: Window, beyond: Array, size: Array, precision: Precision) -> None:
        usual = self.sizes.usual(window, precision.scale)
        sizes = np.maximum(size, usual)
        noise = self.noise[window]
        np.clip(beyond / sizes, 0, _LARGEST, out=noise, casting="same_kind")
        sizes /= self.typical
        weights = np.square(np.minimum(sizes, _LARGEST, out=sizes), out=sizes)
        self._weighted += dot(weights, np.square(noise)), weights.sum(), dot(weights, weights)
        most = precision.uneven * precision.noise * chance(1)
        if noise.max() * Precision.uneven > most:
            # An element's own size is no estimate, so it does without the usual room for that.
            self.strays[window] = beyond > np.maximum(size / Precision.uneven, usual) * most


def _is_copy(out: Array, ref: Array, formats: list[NumberFormat]) -> Array:
    """A value that some format on its way cannot hold may be rounded either way. Subnormals are flushed."""
    is_copy: Array = (out == 0) & (np.abs(ref) < SMALLEST_NORMAL)
    for form in formats:
        step = form.step(ref)
        is_copy |= (np.abs(out - ref) < step) & (out % step == 0)
    return is_copy


def _keep_freed_memory() -> None:
    # glibc hands each chunk's temporaries back to the kernel, and faulting them in again triples the time.
    # Freeing one larger block raises its threshold for doing so (see M_MMAP_THRESHOLD in mallopt(3)).
    np.empty(4 * 2**20, np.uint8)


def _given_floor(floor: Any, shape: tuple[int, ...], matrix: tuple[int, ...]) -> Array | None:
    if floor is None:
        return None
    try:
        floors = np.asarray(floor, np.float64)
        floors = np.broadcast_to(floors, (1,) * (floors.ndim - len(shape)) + shape).reshape(matrix)
    except (TypeError, ValueError):
        raise UsageError(
            f"ulp_floor must be a number, or an array of the reference's shape {shape}."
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
    overflows = np.abs(form.round(finite(ref))) > form.largest
    ref = np.where(overflows, ref * np.inf, ref)
    return special, special & (out != ref) & ~(np.isnan(out) & np.isnan(ref))
