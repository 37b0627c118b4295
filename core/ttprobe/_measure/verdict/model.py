"""The error model: what a call may be off by. It follows from the ops and the reference, never the output."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

from ttprobe._contract.precision import Precision
from ttprobe._measure.verdict.number_formats import FLOATS, NumberFormat

Ops = Sequence[Precision | None]
"""A call's ops in order; None for one whose error is not known."""

UNKNOWN = Precision(noise=0.03, gain=(-0.035, 0.035), offset=0.015, scale="tensor")
"""For arithmetic that is not known: above the error of LoFi products, and below an error of 5%."""
_FLOAT64 = Precision(noise=1e-6, gain=(-1e-6, 1e-6), offset=1e-6, scale="tensor")
"""No device holds float64, so the host computed it."""
_PACKER = Precision(noise=FLOATS["bfloat16"].noise, gain=(0, 2**-7))
"""It makes a block format by way of bfloat16, and rounds halves away from zero."""
CEILING = 0.1
"""A result that is further off is of no use, whatever arithmetic explains it."""
_MOST_BIAS = 0.02
"""Of rounding to a format. Even at 3 bits, the values that round up and down nearly balance."""
_MOST_NAMED = 3


def precision_of(ops: Ops, dtype: str, variation: float = math.inf) -> Precision:
    """Of a call whose output has that dtype, and whose reference has that relative spread."""
    if not ops and dtype == "float64":
        return _FLOAT64
    known = [op for op in ops if op is not None]
    computing = [op for op in known if not op.exact]
    last = max((place for place, op in enumerate(known) if not op.exact), default=0)
    # An earlier op's bias to one side may reach only some terms of a later one, and is then noise.
    stages = [
        replace(op, noise=math.hypot(op.noise, sum(op.gain))) if place < last else op
        for place, op in enumerate(known)
    ]
    whole = functools.reduce(Precision.then, map(_with_rounding, stages), Precision())
    if FLOATS[dtype].shared_exponent:
        whole = whole.then(_PACKER)
    if not ops or None in ops:
        return _at_least_unknown(whole, variation, _names(computing))
    return replace(whole, name=_names(computing or known))


def summed_over_chips(dtype: str) -> Precision:
    """Each chip rounded its partial sum, which may be larger than the total."""
    form = FLOATS[dtype]
    lost = form.epsilon if form.packer_truncates else 0
    return Precision(noise=form.noise, gain=(-lost, 0), scale="line")


def only_moves(ops: Ops) -> bool:
    return bool(ops) and all(op is not None and op.exact for op in ops)


def block_axes(ops: Ops) -> tuple[int, ...]:
    """Blocks that share an exponent lie along an operand's rows, which a move may turn into columns."""
    if not any(FLOATS[name].shared_exponent for op in ops if op for name in op.operands):
        return ()
    return (0, 1) if only_moves(ops) else (1,)


def formats_of(precision: Precision) -> list[NumberFormat]:
    return [FLOATS[name] for name in (*precision.operands, *precision.makes)]


def capped(precision: Precision) -> Precision:
    """The ceiling gives way only to the rounding of the call's inputs, which is not the call's doing."""
    most = max([CEILING, *(FLOATS[name].epsilon for name in precision.operands)])
    low, high = precision.gain
    return replace(
        precision,
        noise=min(precision.noise, most),
        gain=(max(low, -most), min(high, most)),
        offset=min(precision.offset, most),
    )


def too_coarse(ops: Ops) -> Precision | None:
    """The first op that was shown to be beyond the ceiling by itself, on its inputs."""
    return next((op for op in ops if op and op.cause and op.noise + op.most_gain > CEILING), None)


def given(rel_l2: float) -> Precision:
    """What goes with an L2 limit of the user's: who allows 10% of error expects a gain of 9% to pass."""
    most = max(rel_l2, UNKNOWN.most_gain)
    return Precision(noise=max(rel_l2, 0.04), gain=(-most, most), offset=most, scale="tensor")


def _with_rounding(op: Precision) -> Precision:
    """The reference may hold an operand's values from before they were rounded to its dtype."""
    if not (formats := [FLOATS[name] for name in op.operands]):
        return op
    if op.exact:  # what it moves was rounded once, however many operands it has
        formats = [max(formats, key=lambda form: form.noise)]
    noise = op.condition * math.hypot(*(form.noise for form in formats))
    bias = min(max(form.epsilon for form in formats) / 4, _MOST_BIAS)
    return replace(
        op,
        noise=math.hypot(op.noise, noise),
        gain=(op.gain[0] - bias, op.gain[1] + bias),
        offset=op.offset + max(bias, noise / 4),
        scale="tensor" if any(form.shared_exponent for form in formats) else op.scale,
    )


def _at_least_unknown(known: Precision, variation: float, name: str) -> Precision:
    # A guess must not allow noise that drowns the variation around a large mean.
    noise = min(UNKNOWN.noise, max(variation / 2, 2 * FLOATS["bfloat16"].noise))
    return replace(
        known,
        noise=max(known.noise, noise),
        gain=(min(known.gain[0], UNKNOWN.gain[0]), max(known.gain[1], UNKNOWN.gain[1])),
        offset=max(known.offset, UNKNOWN.offset),
        scale="tensor",
        name=f"{name} and ops of unknown precision" if name else "",
    )


def _names(ops: Sequence[Precision]) -> str:
    names = list(dict.fromkeys(op.name for op in ops if op.name))
    return ", then ".join(names[:_MOST_NAMED]) + (" and more" if names[_MOST_NAMED:] else "")
