"""The checks of one output, each with the words for its failure."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ttprobe._contract.precision import Precision
from ttprobe._measure.verdict.bias import STANDARD_ERRORS
from ttprobe._measure.verdict.number_formats import SMALLEST_NORMAL
from ttprobe._measure.verdict.output import Array
from ttprobe._measure.verdict.regions import chance, regions_of, rms
from ttprobe._measure.verdict.scan import Scan

OVERRIDE = 'a tolerance such as "4%" overrides'


class Fault(NamedTuple):
    cause: str
    blamed: Array | None = None
    """The elements to blame; None where the error runs through the output."""
    is_spread: bool = False
    """Whether they are regions, over which the error is spread."""


def fault_of(scan: Scan) -> Fault | None:
    """The first check that the output fails."""
    if cause := _outright(scan):
        return Fault(cause, scan.wrong)
    precision = scan.precision
    if precision is None or precision.exact:
        return None
    local = _local_fault(scan, precision)
    if cause := _of_the_whole(scan, precision):
        # The wrong regions are the place only if the rest is right.
        if (
            local
            and local.blamed is not None
            and rms(np.where(local.blamed, 0, scan.severity)) < scan.allowed_error()
        ):
            return local._replace(cause=cause)
        return Fault(cause)
    if local:
        return local
    if scan.bias.gain_is_over:
        return Fault(f"scale error of {percent(scan.bias.gain)} is outside {_gains(precision)}{_why(scan)}")
    if scan.bias.offset_is_over:
        offset, most = percent(scan.bias.offset), percent(precision.offset)
        return Fault(f"offset error of {offset} is over the limit of {most}{_why(scan)}")
    return None


def percent(share: float) -> str:
    value = 100 * float(share)
    return f"{value:,.0f}%" if 100 <= abs(value) < 1e7 else f"{value:.3g}%"


def _outright(scan: Scan) -> str | None:
    """The checks that leave nothing to chance."""
    figures, tolerance = scan.figures, scan.tolerance
    of_all = f"of {figures.elements:,} elements"
    if figures.non_finite:
        return f"NaN or inf does not match the reference in {figures.non_finite:,} {of_all}"
    if not (wrong := np.count_nonzero(scan.wrong)):
        return None
    if scan.form is None:
        return f"{wrong:,} {of_all} differ, and integers compare exactly"
    if tolerance.exact:
        return f"{wrong:,} {of_all} differ, and the tolerance is exact"
    if tolerance.max_ulp is not None:
        return (
            f"error of {np.ceil(figures.max_ulp):.6g} ULP is over the limit of {float(tolerance.max_ulp):g}"
        )
    assert scan.precision
    name = scan.precision.name or "the call"
    return f"{wrong:,} {of_all} differ, and {name} only moves or picks values ({OVERRIDE} that)"


def _of_the_whole(scan: Scan, precision: Precision) -> str | None:
    rel_l2, limit = scan.figures.rel_l2(), scan.tolerance.rel_l2
    if limit is None and rel_l2 > 0.999 and not scan.actual.any() and scan.figures.max_abs >= SMALLEST_NORMAL:
        return "the output is all zero and the reference is not"
    if not (_is_noisy(scan, precision) if limit is None else rel_l2 > limit):
        return None
    if not scan.expected.any():
        return "the reference is all zero and the output is not"
    if limit is not None:
        return f"relative L2 error of {percent(rel_l2)} is over the limit of {percent(limit)}"
    error = f"relative L2 error of {percent(rel_l2)}"
    if rel_l2 < precision.noise:  # large values that are right dilute it
        beside = (
            f"beside the mask of size {scan.sizes.mask:.3g}" if scan.sizes.mask else "in the mean element"
        )
        error = f"relative error of {percent(rms(scan.noise))} {beside}"
    limits = f"{percent(precision.noise)} of noise and a gain of {_gains(precision)}"
    return f"{error} is over the limit of {limits}{_why(scan)}"


def _is_noisy(scan: Scan, precision: Precision) -> bool:
    """In the mean element, or in the few large ones that may carry the norm."""

    def most(count: float) -> float:
        return precision.noise * (1 + STANDARD_ERRORS / math.sqrt(2 * count))

    weighted, count = scan.weighted_noise()
    return rms(scan.noise) > most(scan.noise.size) or weighted > precision.uneven * most(count)


def _local_fault(scan: Scan, precision: Precision) -> Fault | None:
    """Of the kind of region that holds the error most closely: the most of it, in the fewest elements."""
    best, best_score = None, 0.0
    for fault in _wrong_regions(scan, precision):
        assert fault.blamed is not None
        held = np.einsum("ij,ij,ij->i", scan.noise, scan.noise, fault.blamed).sum(dtype=np.float64)
        if (score := held / np.count_nonzero(fault.blamed) ** 0.25) > 1.05 * best_score:
            best, best_score = fault, score
    return best


def _wrong_regions(scan: Scan, precision: Precision) -> Iterator[Fault]:
    for regions in regions_of(scan.noise, scan.output.values.shape) if scan.tolerance.is_default else ():
        is_over, noun = regions.over(precision.uneven * precision.noise), regions.noun
        if count := np.count_nonzero(is_over):
            which = f"one {noun} is off by" if count == 1 else f"{count:,} {noun}s are off by up to"
            error, most = percent(regions.noise[is_over].max()), percent(precision.noise)
            cause = f"{which} {error}, where the limit of the whole is {most}{_why(scan)}"
            yield Fault(cause, regions.elements(is_over), is_spread=True)
    if strays := np.count_nonzero(scan.strays):
        which, limit = f"{strays:,} of {scan.strays.size:,} elements", precision.noise * float(chance(1))
        yield Fault(f"{which} off by over {percent(limit)} of a typical value{_why(scan)}", scan.strays)


def _gains(precision: Precision) -> str:
    return " to ".join(f"{100 * gain:+.2g}%" for gain in precision.gain)


def _why(scan: Scan) -> str:
    name = scan.precision and scan.precision.name
    return f" for {name} ({OVERRIDE} it)" if name else ""
