"""Turn the scan of each output into a verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttprobe._contract.errors import suggest
from ttprobe._contract.tolerance import Tolerance
from ttprobe._measure.verdict.chips import copies, disagreement, parts_alone
from ttprobe._measure.verdict.figures import worst_of
from ttprobe._measure.verdict.locate import locate, where
from ttprobe._measure.verdict.number_formats import FLOATS, INTEGERS
from ttprobe._measure.verdict.output import TILE, Array, Output, without_leading_ones
from ttprobe._measure.verdict.scan import Scan


@dataclass(frozen=True)
class Verdict:
    passed: bool
    accuracy: dict[str, Any] | None = None
    message: str | None = None
    failure: dict[str, Any] | None = None
    """Where the first wrong output is wrong; None if its elements could not be compared at all."""


def judge(outputs: Sequence[Output], expected: Sequence[Array], tolerance: Tolerance) -> Verdict:
    """Check each output against its reference. `tolerance.same_as` is left to `differences`."""
    if len(outputs) != len(expected):
        message = f"the call returned {len(outputs)} output(s) and the reference {len(expected)}"
        return Verdict(False, message=message)
    if not outputs:
        return Verdict(False, message="the call returned no output")
    records: list[dict[str, Any] | None] = []
    faults: list[tuple[int, str]] = []
    failure = None
    with np.errstate(all="ignore"):
        for number, (output, reference) in enumerate(zip(outputs, map(np.asarray, expected), strict=True)):
            _require_numbers(output, reference)
            if cause := _misfit(output.values, reference):
                records.append(None)
                cause += _placement(output)
            else:
                figures, cause, located = _judge_copies(output, reference, tolerance, place=not faults)
                records.append(figures)
                if located:
                    failure = {"output": number, "outputs": len(outputs), "cause": cause, **located}
                    cause = f"{cause}; {where(failure)}"
            if cause:
                faults.append((number, cause))
    if not faults:
        return Verdict(True, worst_of(records))
    (first, message), *others = faults
    if len(outputs) > 1:
        message = f"output {first}: {message}"
    if others:
        message += f" (and {len(others)} more of the {len(outputs)} outputs)"
    return Verdict(False, worst_of(records), message, failure)


def _judge_copies(
    output: Output, reference: Array, tolerance: Tolerance, *, place: bool
) -> tuple[dict[str, Any] | None, str | None, dict[str, Any] | None]:
    """The figures, the cause and with `place` the place: of the first wrong copy, with the chips of all."""
    figures = cause = located = None
    for copy in copies(output):
        whole = Scan(copy, reference, tolerance)
        of_whole = _cause(whole)
        for scan, own in [(whole, of_whole)] if of_whole else _wrong_parts(whole):
            if not cause:
                figures, cause, located = whole.figures.record(), own, locate(scan) if place else None
            elif located:
                chips = located["chips"]
                chips["chips"] = sorted([*chips["chips"], *locate(scan)["chips"]["chips"]])
        figures = figures or whole.figures.record()
    return figures, cause or disagreement([output]), located


def _wrong_parts(whole: Scan) -> Iterator[tuple[Scan, str]]:
    """The default limits also hold on each chip, or a larger mesh would hide more of one chip's error."""
    spread = whole.output.spread
    if not (spread and spread.parts[1:] and whole.limits and whole.tolerance.rel_l2 is None):
        return
    for window, part in parts_alone(whole.output):
        if part.values.size < TILE * TILE:  # too few for their averages to be steady
            return
        scan = Scan(part, whole.expected.reshape(spread.shape)[window], Tolerance())
        # Where values are small, as in the tail of a softmax, a right op has large relative errors.
        is_typical = scan.expected.any() and scan.survey.typical >= whole.survey.typical / 2
        if is_typical and (cause := _cause(scan)):
            yield scan, f"within one chip's part, {cause}"


def _placement(output: Output) -> str:
    if output.spread is None:
        return ""
    parts = output.spread.parts
    how = f"{len(parts)} parts of {list(parts[0][0].values.shape)}" if parts[1:] else "replicas"
    return f". By its placement the chips hold {how}; if they do not, give the Variant a readback"


def _require_numbers(output: Output, reference: Array) -> None:
    if output.dtype not in FLOATS and output.dtype not in INTEGERS:
        raise ValueError(
            f"Cannot check dtype {output.dtype!r}. {suggest(output.dtype, [*FLOATS, *INTEGERS])}"
        )
    for name, values in (("output", output.values), ("reference", reference)):
        if values.dtype.kind not in "biuf":
            raise TypeError(f"The {name} must hold real numbers, not {values.dtype}.")


def _misfit(values: Array, reference: Array) -> str | None:
    if not values.size:
        return f"the output is empty, of shape {list(values.shape)}"
    if without_leading_ones(values.shape) != without_leading_ones(reference.shape):
        return f"the output has shape {list(values.shape)} and the reference {list(reference.shape)}"
    return None


def _cause(scan: Scan) -> str | None:
    """The first check that the output fails."""
    figures, tolerance, limits, survey = scan.figures, scan.tolerance, scan.limits, scan.survey
    of_all = f"of {figures.elements:,} elements"
    if figures.non_finite:
        return f"NaN or inf does not match the reference in {figures.non_finite:,} {of_all}"
    if scan.form is None or tolerance.exact:
        rule = "integers compare exactly" if scan.form is None else "the tolerance is exact"
        return f"{figures.differing:,} {of_all} differ, and {rule}" if figures.differing else None
    if tolerance.max_ulp is not None and (ulps := np.ceil(figures.max_ulp)) > tolerance.max_ulp:
        return f"error of {ulps:.6g} ULP is over the limit of {float(tolerance.max_ulp):g}"
    if limits is None:
        return None

    by_default = tolerance.rel_l2 is None
    rel_l2 = scan.judged_rel_l2()
    if by_default and figures.rel_l2() > 0.999 and not scan.actual.any():
        return "the output is all zero and the reference is not"
    if rel_l2 == np.inf and not scan.expected.any():
        return "the reference is all zero and the output is not"
    if rel_l2 > limits.rel_l2:
        net = " beyond rounding" if by_default and scan.form.coarse else ""
        return f"relative L2 error{net} of {_over(rel_l2, limits.rel_l2)}"
    if wrong := np.count_nonzero(scan.wrong):
        return f"{wrong:,} {of_all} off by over {_percent(limits.element)} of a typical value"
    if abs(survey.scale) > limits.scale:
        return f"scale error of {_over(survey.scale, limits.scale)}"
    if abs(survey.offset) > limits.offset:
        return f"offset error of {_over(survey.offset, limits.offset)}"
    return None


def _over(value: float, limit: float) -> str:
    return f"{_percent(value)} is over the limit of {_percent(limit)}"


def _percent(share: float) -> str:
    percent = 100 * float(share)
    return f"{percent:,.0f}%" if 100 <= abs(percent) < 1e7 else f"{percent:.3g}%"
