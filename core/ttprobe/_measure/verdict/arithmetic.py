"""How much error the ops of a call can put into a right output."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

Kind = Literal["move", "select", "add", "subtract", "multiply", "sum", "matmul", "normalise", "activation"]

BFLOAT16_STEP = 2.0**-7
# A pass of the matrix engine takes 5 bits of one operand and 7 of the other, and drops the rest.
# These are a product's error, with room for cancellation, and the most that it can lose.
_FIDELITIES = {"LoFi": (0.026, 0.07), "HiFi2": (0.007, 0.008), "HiFi3": (0.001, 0.001), "HiFi4": (0.0, 0.0)}
_STEPS = {"bfloat8_b": 2.0**-6, "bfloat4_b": 2.0**-2, "fp8_e4m3": 2.0**-3, "float32": 2.0**-16}
# The matrix engine takes no more of a float32.
_ENGINE_STEP = 2.0**-9
_APPROXIMATION = 2.0**-5
_ROUNDING = 0.002
# The packer rounds a block format twice, with halves away from zero.
_PACKING = 0.01
# A sum in bfloat16 grows by this for each term, and scatters about as much.
_DRIFT = 1.2e-5
_MOST_GRAIN = 0.2
_SHORT_SUM = 256
_CURVES = ("activation", "normalise")
_MOST_NAMED = 3


@dataclass(frozen=True)
class Step:
    """One op of a call, without its tensors."""

    name: str
    kind: Kind | None = None
    """None where its error is not known."""
    operands: tuple[str, ...] = ()
    makes: tuple[str, ...] = ()
    """The dtypes that it was asked for."""
    fidelity: str | None = None
    float32_sums: bool = False
    terms: int = 1
    """The most that it adds up for one element."""
    may_spill: bool = False
    """Whether partial sums may pass through a narrower format, or `terms` is only a bound."""
    approximate: bool = False
    scaled: bool = False
    """Whether it uses a number, which it may cut to bfloat16."""
    ranks: bool = False
    """Whether it returns indices by the order of values."""
    has_softmax: bool = False


@dataclass(frozen=True)
class Arithmetic:
    """Errors are relative. The defaults stand for a call of which nothing was seen."""

    text: str = ""
    bias: float | None = None
    """The most by which it scales an output; None where some op's error is not known."""
    noise: float | None = None
    """Its usual L2 error; None where that depends on the values."""
    cut: float = 0.0
    """The most that a low fidelity takes off."""
    drift: float = 0.0
    """The gain that long sums in bfloat16 may add."""
    grain: float = BFLOAT16_STEP
    """The largest error of its coarsest operation."""
    shared_exponents: bool = False
    four_bit_operands: int = 0
    proportional: bool = False
    """Whether small values have errors as small."""
    selects: bool = False
    """Whether each output value is an input value."""
    ranks: bool = False
    has_softmax: bool = False
    """A row with two large scores that are nearly equal then has far more error than the others."""


UNSEEN = Arithmetic()


def arithmetic_of(steps: Sequence[Step]) -> Arithmetic:
    if not steps:
        return UNSEEN
    dtypes = {dtype for step in steps for dtype in (*step.operands, *step.makes)}
    shared = bool(dtypes & {"bfloat8_b", "bfloat4_b"})
    computing = [step for step in steps if step.kind not in ("move", "select")]
    drift = sum(_DRIFT * step.terms for step in steps if _sums_in_bfloat16(step) and not step.may_spill)
    grain = max(*map(_grain, steps), min(2 * drift, _MOST_GRAIN))
    seen = Arithmetic(
        drift=drift,
        grain=max(grain, BFLOAT16_STEP),
        shared_exponents=shared,
        selects=not (computing or shared or "fp8_e4m3" in dtypes),
        ranks=any(step.ranks for step in steps),
        has_softmax=any(step.has_softmax for step in steps),
    )
    if not _is_known(steps, computing):
        return seen
    bias = squares = 0.0
    for step in computing:
        own_noise, own_bias = _errors(step)
        # A curve can magnify the error of its input.
        bias = own_bias + bias * (2 if step.kind in _CURVES else 1)
        squares += own_noise**2
    proportional = not (shared or any(step.kind in (*_CURVES, "subtract") for step in computing))
    return replace(
        seen,
        text=_text(computing or [step for step in steps if step.kind == "select"]),
        bias=bias + _PACKING * shared,
        cut=sum(_FIDELITIES[step.fidelity or "HiFi4"][1] for step in computing),
        noise=math.sqrt(squares) if proportional else None,
        grain=grain if proportional else seen.grain,
        four_bit_operands=sum(step.operands.count("bfloat4_b") for step in computing),
        proportional=proportional,
    )


def _is_known(steps: Sequence[Step], computing: Sequence[Step]) -> bool:
    return not (
        any(step.kind is None or step.approximate for step in steps)
        or all(step.kind == "move" for step in steps)  # the work may be done by what is no op of ttnn's
        or any(step.kind == "subtract" for step in computing[1:])  # it may magnify the errors before it
        or any("bfloat4_b" in step.makes for step in steps[:-1])  # a call may not loosen its own limit
    )


def _sums_in_bfloat16(step: Step) -> bool:
    return step.kind == "matmul" and not step.float32_sums


def _grain(step: Step) -> float:
    formats = [_STEPS.get(dtype, BFLOAT16_STEP) for dtype in (*step.operands, *step.makes)]
    fidelity = _FIDELITIES[step.fidelity][1] if step.fidelity else 0
    sums = BFLOAT16_STEP if _sums_in_bfloat16(step) or step.may_spill else _ENGINE_STEP * bool(step.fidelity)
    return max(*formats, fidelity, sums, _APPROXIMATION * step.approximate)


def _errors(step: Step) -> tuple[float, float]:
    """An op's noise and bias, without the drift of its sums."""
    noise, bias = _FIDELITIES[step.fidelity or "HiFi4"]
    if step.kind in _CURVES:
        return noise, 2 * bias + 0.008
    if _sums_in_bfloat16(step) or step.may_spill:
        noise = math.hypot(noise, 0.003 + _DRIFT * step.terms)
        bias += 0.003 + 2 * _DRIFT * step.terms * step.may_spill
    return math.hypot(noise, _ROUNDING), bias + 0.002 * ("float32" in step.operands) + 0.008 * step.scaled


def _text(steps: Sequence[Step]) -> str:
    texts = list(dict.fromkeys(map(_described, steps)))
    return ", then ".join(texts[:_MOST_NAMED]) + (" and more" if texts[_MOST_NAMED:] else "")


def _described(step: Step) -> str:
    text = step.name
    if set(step.operands) - {"bfloat16"}:
        text += f" of {' and '.join(dict.fromkeys(step.operands))}"
    if step.fidelity:
        text += f" at {step.fidelity}"
    if step.float32_sums:
        return f"{text} with float32 sums"
    if _sums_in_bfloat16(step):
        is_long = step.terms > _SHORT_SUM and not step.may_spill
        return f"{text} with bfloat16 sums" + (f" of {step.terms:,} terms" if is_long else "")
    return text
