"""Turn the scan of each output into a verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttprobe._contract.errors import suggest
from ttprobe._contract.tolerance import Tolerance
from ttprobe._measure.verdict.arithmetic import UNSEEN, Arithmetic
from ttprobe._measure.verdict.causes import cause_of, local_cause_of, raised_limit
from ttprobe._measure.verdict.chips import copies, disagreement, parts_alone
from ttprobe._measure.verdict.figures import worst_of
from ttprobe._measure.verdict.locate import locate, where
from ttprobe._measure.verdict.masks import find_mask, without_mask
from ttprobe._measure.verdict.number_formats import FLOATS, INTEGERS
from ttprobe._measure.verdict.output import TILE, Array, Output, without_leading_ones
from ttprobe._measure.verdict.scan import Scan
from ttprobe._measure.verdict.ties import ties_hint, with_ties


@dataclass(frozen=True)
class Verdict:
    passed: bool
    accuracy: dict[str, Any] | None = None
    message: str | None = None
    failure: dict[str, Any] | None = None
    """Where the first wrong output is wrong; None if its elements could not be compared at all."""
    remark: str | None = None
    """Of outputs that pass only because their arithmetic raised a limit."""


def judge(
    outputs: Sequence[Output],
    expected: Sequence[Array],
    tolerance: Tolerance,
    arithmetic: Arithmetic = UNSEEN,
) -> Verdict:
    """Check each output against its reference. `tolerance.same_as` is left to `differences`."""
    if len(outputs) != len(expected):
        return Verdict(False, message=_miscount(outputs, expected))
    if not outputs:
        return Verdict(False, message="the call returned no output")
    records: list[dict[str, Any] | None] = []
    faults: list[tuple[int, str]] = []
    failure = remark = None
    with np.errstate(all="ignore"):
        for number, (output, reference) in enumerate(zip(outputs, map(np.asarray, expected), strict=True)):
            _require_numbers(output, reference)
            if cause := _misfit(output.values, reference):
                records.append(None)
                cause += _placement(output)
            else:
                kinds = None
                if tolerance.indices_into is not None and number == len(outputs) - 1:
                    reference, kinds = with_ties(output, reference, tolerance)
                figures, cause, located, raised = _judge_copies(
                    output, reference, tolerance, arithmetic, place=not faults
                )
                records.append(figures)
                remark = remark or raised
                cause = cause and (kinds or cause)
                if located:
                    failure = {"output": number, "outputs": len(outputs), "cause": cause, **located}
                    cause = f"{cause}; {where(failure)}"
            if cause:
                faults.append((number, cause))
    if not faults:
        return Verdict(True, worst_of(records), remark=remark)
    (first, message), *others = faults
    if len(outputs) > 1:
        message = f"output {first}: {message}"
    if others:
        message += f" (and {len(others)} more of the {len(outputs)} outputs)"
    if failure and first == len(outputs) - 1 and tolerance.indices_into is None:
        message += ties_hint(outputs, np.asarray(expected[-1]), arithmetic)
    return Verdict(False, worst_of(records), message, failure)


def _miscount(outputs: Sequence[Output], expected: Sequence[Array]) -> str:
    message = f"the call returned {len(outputs)} output(s) and the reference {len(expected)}"
    if len(outputs) < len(expected) or not expected:
        return message
    pick = "result[0]" if len(expected) == 1 else f"result[:{len(expected)}]"
    shapes = ", ".join(
        str(list(each.values.shape)) if each.values.ndim else "a number" for each in outputs[:6]
    )
    return (
        f"{message}. The outputs are {shapes}{', ...' if outputs[6:] else ''}; pick what to check with a "
        f"readback, such as Variant(call, readback=lambda result: {pick})"
    )


def _judge_copies(
    output: Output, reference: Array, tolerance: Tolerance, arithmetic: Arithmetic, *, place: bool
) -> tuple[dict[str, Any] | None, str | None, dict[str, Any] | None, str | None]:
    """The figures, the cause, with `place` the place, and a remark.

    They are of the first wrong copy, with the chips of all.
    """
    figures = cause = located = remark = None
    for copy in copies(output):
        whole = Scan(copy, reference, tolerance, arithmetic)
        for scan, own in _faults(whole):
            if not cause:
                figures, cause, located = whole.figures.record(), own, locate(scan) if place else None
            elif located:
                chips = located["chips"]
                chips["chips"] = sorted([*chips["chips"], *locate(scan)["chips"]["chips"]])
        figures, remark = figures or whole.figures.record(), remark or raised_limit(whole)
    return figures, cause or disagreement([output]), located, remark


def _faults(whole: Scan) -> list[tuple[Scan, str]]:
    """The scans that show the output to be wrong, each with its cause. Only a mesh has several."""
    if cause := cause_of(whole):
        return [(whole, cause)]
    if not (whole.by_default and whole.limits):
        return []
    if parts := list(_wrong_parts(whole)):
        return parts
    if mask := find_mask(whole.survey.ref):
        rest = Scan(*without_mask(whole.output, whole.expected, mask), whole.tolerance, whole.arithmetic)
        rest.returned = whole.actual
        if cause := cause_of(rest) or local_cause_of(rest):
            return [(rest, f"beside the mask of {mask.value:.3g}, {cause}")]
    return [(whole, cause)] if (cause := local_cause_of(whole)) else []


def _wrong_parts(whole: Scan) -> Iterator[tuple[Scan, str]]:
    """The default limits also hold on each chip, or a larger mesh would hide more of one chip's error."""
    spread = whole.output.spread
    if not (spread and spread.parts[1:]):
        return
    for window, part in parts_alone(whole.output):
        if part.values.size < TILE * TILE:  # too few for their averages to be steady
            return
        scan = Scan(part, whole.expected.reshape(spread.shape)[window], Tolerance(), whole.arithmetic)
        # Where values are small, as in the tail of a softmax, a right op has large relative errors.
        is_typical = scan.expected.any() and scan.survey.typical >= whole.survey.typical / 2
        if is_typical and (cause := cause_of(scan)):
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
