"""Judges each output of a call against its reference."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ttprobe._contract.chips import TILE
from ttprobe._contract.errors import suggest
from ttprobe._contract.precision import Precision, Scale
from ttprobe._contract.tolerance import Tolerance
from ttprobe._measure.verdict import model
from ttprobe._measure.verdict.checks import OVERRIDE, Fault, fault_of, percent
from ttprobe._measure.verdict.chips import copies, disagreement, parts_alone
from ttprobe._measure.verdict.figures import worst_of
from ttprobe._measure.verdict.locate import locate, where
from ttprobe._measure.verdict.number_formats import FLOATS, INTEGERS
from ttprobe._measure.verdict.output import FACE, Array, Output, as_matrix, without_leading_ones
from ttprobe._measure.verdict.regions import chance, regions_of, rms
from ttprobe._measure.verdict.scan import Scan
from ttprobe._measure.verdict.sizes import Sizes, finite
from ttprobe._measure.verdict.ties import ties_hint, with_ties

_PARTIAL_SUMS = "the chips hold partial sums, which were added on the host; the time has no all_reduce"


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
    outputs: Sequence[Output], expected: Sequence[Array], tolerance: Tolerance, ops: model.Ops = ()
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
                figures, cause, located, raised = _judge_copies(output, reference, tolerance, ops)
                records.append(figures)
                remark = remark or raised
                cause = cause and (kinds or cause)
                if located and not faults:
                    failure = {"output": number, "outputs": len(outputs), "cause": cause, **located}
                    cause = f"{cause}; {where(failure)}"
            if cause:
                faults.append((number, cause + _unfinished_sum(output)))
            elif output.spread and output.spread.is_summed:
                remark = remark or _PARTIAL_SUMS
    if not faults:
        return Verdict(True, worst_of(records), remark=remark)
    (first, message), *others = faults
    if len(outputs) > 1:
        message = f"output {first}: {message}"
    if others:
        message += f" (and {len(others)} more of the {len(outputs)} outputs)"
    if failure and first == len(outputs) - 1 and tolerance.indices_into is None:
        message += ties_hint(outputs, np.asarray(expected[-1]), any(op and op.ranks for op in ops))
    return Verdict(False, worst_of(records), message, failure)


def measure(values: Array, exact: Array, scale: Scale) -> Precision:
    """The least precision under which `values` pass against `exact`."""
    output, expected = Output(values, "float64"), as_matrix(exact)
    anything = Precision(gain=(-1, 1), scale=scale)
    with np.errstate(all="ignore"):
        scan = Scan(output, expected, Sizes(expected), Tolerance(), anything)
    noise, gain = rms(scan.noise), scan.bias.allowed_gain
    regions = (
        each for each in regions_of(scan.noise, values.shape) if each.heights[0] * each.widths[0] >= FACE
    )
    worst_element = float(scan.noise.max() * Precision.uneven / chance(1))
    worst = max([worst_element, *(float(each.noise.max()) for each in regions)])
    return replace(
        anything,
        noise=noise,
        gain=(min(gain, 0), max(gain, 0)),
        offset=abs(scan.bias.offset),
        uneven=max(Precision.uneven, worst / (noise or 1)),
    )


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
    output: Output, reference: Array, tolerance: Tolerance, ops: model.Ops
) -> tuple[dict[str, Any] | None, str | None, dict[str, Any] | None, str | None]:
    """The figures, cause and place of the first wrong replica, with the chips of all; and a remark."""
    expected = as_matrix(reference.reshape(output.values.shape))
    if output.spread and output.spread.is_summed:
        ops = [*ops, model.summed_over_chips(output.dtype)]
    sizes = Sizes(
        expected, FLOATS.get(output.dtype, FLOATS["float32"]).flushed, block_axes=model.block_axes(ops)
    )
    uncapped = _precision(output.dtype, expected, sizes, tolerance, ops)
    precision = uncapped if tolerance.rel_l2 is not None else uncapped and model.capped(uncapped)
    coarse = model.too_coarse(ops) if uncapped != precision else None
    located: dict[str, Any] | None = None
    figures = cause = remark = None
    for copy in copies(output):
        scan = Scan(copy, expected, sizes, tolerance, precision)
        for wrong, fault in _faults(scan):
            if located:
                chips = located["chips"]
                chips["chips"] = sorted([*chips["chips"], *locate(wrong, fault)["chips"]["chips"]])
            elif coarse and uncapped and _passes(wrong, uncapped):
                figures, cause = scan.figures.record(), _too_coarse(scan, coarse)
                located = locate(wrong, Fault(cause)) | {"pattern": None}  # rounding leaves no pattern
            else:
                figures, cause, located = scan.figures.record(), fault.cause, locate(wrong, fault)
        figures, remark = figures or scan.figures.record(), remark or (None if cause else _remark(scan))
    return figures, cause or disagreement([output]), located, remark


def _faults(whole: Scan) -> Iterator[tuple[Scan, Fault]]:
    """The default limits also hold on each chip, or a larger mesh would hide more of one chip's error."""
    if fault := fault_of(whole):
        yield whole, fault
        return
    for window, part in parts_alone(whole.output) if whole.precision and whole.tolerance.is_default else ():
        expected = as_matrix(whole.expected.reshape(whole.output.values.shape)[window])
        sizes = Sizes(expected, whole.sizes.smallest, block_axes=whole.sizes.block_axes)
        # Where values are few, or small as in a distribution's tail, a right op has large relative errors.
        if expected.size >= TILE * TILE and sizes.typical >= whole.sizes.typical / 2:
            scan = Scan(part, expected, sizes, Tolerance(), whole.precision)
            if fault := fault_of(scan):
                yield scan, fault._replace(cause=f"within one chip's part, {fault.cause}")


def _precision(
    dtype: str, expected: Array, sizes: Sizes, tolerance: Tolerance, ops: model.Ops
) -> Precision | None:
    if tolerance.rel_l2 is not None and dtype in FLOATS:
        return model.given(tolerance.rel_l2)
    if not tolerance.is_default or dtype not in FLOATS:
        return None
    precision = model.precision_of(ops, dtype, sizes.variation)
    if not model.only_moves(ops):
        return precision
    # A move may regroup a block format's values, which rounds them again unless they fit.
    blocks = [form for form in (FLOATS[dtype], *model.formats_of(precision)) if form.shared_exponent]
    if any((form.round(finite(expected)) != finite(expected)).any() for form in blocks):
        return precision
    return replace(precision, noise=0, gain=(0, 0), offset=0)


def _passes(scan: Scan, precision: Precision) -> bool:
    return not fault_of(Scan(scan.output, scan.expected, scan.sizes, scan.tolerance, precision))


def _too_coarse(scan: Scan, op: Precision) -> str:
    return (
        f"relative L2 error of {percent(scan.figures.rel_l2())}, caused by {op.cause}: on these inputs "
        f"{op.name} loses that much, and no call may lose over {percent(model.CEILING)} "
        "(a tolerance overrides that)"
    )


def _remark(scan: Scan) -> str | None:
    """Of a large error that passes only because of the call's arithmetic."""
    error, name = scan.figures.rel_l2(), scan.precision and scan.precision.name
    if not name or error <= model.UNKNOWN.most_gain or _passes(scan, model.UNKNOWN):
        return None
    return f"an error of {percent(error)} passes because {name} can cause it ({OVERRIDE} that)"


def _unfinished_sum(output: Output) -> str:
    if not (output.spread and output.spread.adds_up):
        return ""
    return (
        ". The chips' values add up to the reference. If the call is to leave partial sums, give the "
        "Variant a readback that adds them"
    )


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
