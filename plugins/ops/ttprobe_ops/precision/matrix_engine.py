"""The error of sums of products on the matrix engine, found by doing a sample of them as it does.

The arithmetic is that of MVMUL in Tenstorrent's ISA documentation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttprobe.plugin import FIDELITY_PASSES, Precision, measure_precision
from ttprobe_ops.precision.conditioning import NUDGE

Array = NDArray[Any]

SAMPLE = 64
"""Rows and columns: their gain is then known to a sixtieth of their noise."""
_USUAL = {
    "LoFi": (0.013, -0.022),
    "HiFi2": (0.003, -0.004),
    "HiFi3": (0.001, -0.002),
    "HiFi4": (0.001, -0.002),
}
"""The noise and gain of products of values with random bits. A sample may happen to have none of them."""
_HEADROOM = 1.08
"""The device may be this much noisier than the sample."""
_TERMS = 16
"""One instruction adds so many to each sum, in two halves."""
_PLACES = (0, 5, 7, 12)
"""By how many bits each pass's products lie below the first's."""
_NONE = -500
"""The exponent of a zero."""


@dataclass(frozen=True)
class Engine:
    fidelity: str
    float32_sums: bool
    runs: Sequence[int | None] = (None,)
    """How many terms may be summed in the registers before the packer adds them to the rest. None is all."""

    def __str__(self) -> str:
        return f"at {self.fidelity} with {'float32' if self.float32_sums else 'bfloat16'} sums"

    def of_products(self) -> Precision:
        noise, gain = _USUAL[self.fidelity]
        return Precision(noise=_HEADROOM * noise, gain=(gain, 0), scale="line")

    def of_sums(self, a: Array, w: Array, bias: Array | float = 0, is_whole: bool = False) -> Precision:
        """Of `a @ w + bias`, where `w` is the operand that a low fidelity cuts most."""
        exact = a @ w + bias
        unsummed, results = self._results(a, w)
        of_products = measure_precision(unsummed + bias, exact, "line")
        # Two halves show how much other rows may differ, unless there are no other rows.
        halves = [slice(0, None, 2), slice(1, None, 2)] if len(exact) > 1 and not is_whole else [slice(None)]
        found = [
            measure_precision((each + bias)[half], exact[half], "line") for each in results for half in halves
        ]
        nudged = a * (1 + NUDGE * np.random.default_rng(0).choice([-1, 1], a.shape))
        condition = measure_precision(nudged @ w + bias, exact, "line").noise / NUDGE
        usual, noise = self.of_products(), max(each.noise for each in found)
        is_the_fidelity = of_products.noise + of_products.most_gain > (noise + found[0].most_gain) / 2
        return replace(
            usual,
            noise=max(usual.noise, _HEADROOM * noise),
            gain=(min(each.gain[0] for each in (usual, *found)), max(each.gain[1] for each in found)),
            offset=_HEADROOM * max(each.offset for each in found),
            uneven=max(
                usual.uneven,
                _HEADROOM * max(each.uneven * each.noise for each in found) / max(usual.noise, noise),
            ),
            condition=max(condition, 1.0),
            cause=self.fidelity if is_the_fidelity else "summing in bfloat16",
        )

    def worst_among(self, a: Array, w: Array, bias: Array, rows: slice, columns: slice) -> float:
        """The most noise in a line of that part of `a @ w + bias`. The rest only gives it its size."""
        exact, worst = a @ w + bias, 0.0
        for result in self._results(a[rows], w[:, columns])[1]:
            values = exact.copy()
            values[rows, columns] = result + bias[columns]
            found = measure_precision(values, exact, "line")
            worst = max(worst, found.uneven * found.noise)
        return _HEADROOM * worst

    def _results(self, a: Array, w: Array) -> tuple[Array, list[Array]]:
        """With exact sums, and with each way in which the engine may sum."""
        products = self._products(a, w)
        unsummed = np.sum([x @ y for x, y in products], axis=0)
        return unsummed, [unsummed] if self.float32_sums else _summed(products, self.runs)

    def _products(self, a: Array, w: Array) -> list[tuple[Array, Array]]:
        """A pass multiplies 7 bits of one operand by 5 of the other. Further passes take the next bits."""
        a_high, w_high = _kept(a, 7, np.trunc), _kept(w, 5, np.trunc)
        a_low, w_low = _kept(a, 11, np.trunc) - a_high, _kept(w, 10, np.trunc) - w_high
        return [(a_high, w_high), (a_high, w_low), (a_low, w_high), (a_low, w_low)][
            : FIDELITY_PASSES[self.fidelity]
        ]


def _summed(products: list[tuple[Array, Array]], runs: Sequence[int | None]) -> list[Array]:
    """In bfloat16. In the registers, unlike in the packer, ties round away from zero, so long sums grow."""
    terms = products[0][0].shape[1]
    total, partial = np.zeros((2, len(runs), len(products[0][0]), products[0][1].shape[1]))
    exponents = [_exponents(products[0][0].T), _exponents(products[0][1])]
    for start in range(0, terms, _TERMS):
        middle, end = start + _TERMS // 2, start + _TERMS
        halves = (
            _half_sums(products, exponents, half) for half in (slice(start, middle), slice(middle, end))
        )
        for first, second in zip(*halves, strict=True):
            # The addends are aligned to 11 bits of the largest. Ties go up, so long sums drift upwards.
            largest = np.maximum(np.abs(partial), np.maximum(np.abs(first), np.abs(second)))
            step = np.ldexp(2.0**-11, np.frexp(largest)[1])
            added = (np.floor(first / step + 0.5) + np.floor(second / step + 0.5)) * step
            partial = _kept(partial + added, 8, _away)
        for way, run in enumerate(runs):
            if run and end % run == 0 and end < terms:
                total[way] = _kept(total[way] + partial[way], 8, np.rint)
                partial[way] = total[way] if end + run >= terms else 0  # the last run goes on from it
    return list(partial)


def _half_sums(products: list[tuple[Array, Array]], exponents: list[Array], half: slice) -> Iterator[Array]:
    """One for each pass. Each keeps 10 bits after its largest product's point, which makes ties common."""
    unit = np.ldexp(2.0**-10, (exponents[0][half, :, None] + exponents[1][half, None]).max(0, initial=_NONE))
    for (a, w), places in zip(products, _PLACES, strict=False):
        yield np.rint(a[:, half] @ w[half] / (own := unit / 2**places)) * own


def _exponents(values: Array) -> Array:
    return np.where(values == 0, _NONE, np.frexp(values)[1] - 1).astype(np.int16, order="C")


def _kept(values: Array, bits: int, rounding: Callable[[Array], Array]) -> Array:
    mantissa, exponent = np.frexp(values)
    kept: Array = np.ldexp(rounding(mantissa * 2**bits), exponent - bits)
    return kept


def _away(values: Array) -> Array:
    rounded: Array = np.trunc(values + np.copysign(0.5, values))
    return rounded
