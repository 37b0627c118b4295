"""The one sentence that a call's ops support."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ttprobe.plugin import Call

_BY_BITS = re.compile(r"tolerance is exact|compare exactly|ULP is over")
"""Rounding alone breaks these tolerances."""
_ROUNDING = 2.0**-6
"""More than a reference's own rounding to bfloat16 adds to its error."""
_GROSS_ERROR = re.compile(r"of a typical value|has shape|is all zero|output\(s\) and|NaN or inf does not")
"""What no tolerance of the user's makes of a small error."""


class Step(NamedTuple):
    name: str
    source: str

    def __str__(self) -> str:
        return f"{self.name} [{self.source}]"


@dataclass(frozen=True)
class Drift:
    """A tensor's relative L2 error against the chain of goldens, and the op at which it grew most."""

    error: float
    out_of_tolerance: bool
    step: Step
    before: float
    later: float
    own: float

    @classmethod
    def after(cls, inputs: Drift | None, step: Step, own: float, error: float, wrong: bool) -> Drift:
        before = inputs.error if inputs else 0.0
        if inputs and not error - before > inputs.later - inputs.before:
            return cls(error, wrong, inputs.step, inputs.before, inputs.later, inputs.own)
        return cls(error, wrong, step, before, error, own)


@dataclass
class Account:
    """What is kept of a call's ops, however many they are."""

    counts: dict[str, int] = field(default_factory=dict)
    first: dict[str, tuple[Step, str | None]] = field(default_factory=dict)
    """Status -> the first op that had it, and its message."""
    first_non_finite: Step | None = None
    rounded_inputs: set[str] = field(default_factory=set)
    """The coarse dtypes among the tensors that the call started from."""
    drift: Drift | None = None
    """Of the call's result."""

    def add(self, step: Step, status: str, message: str | None) -> None:
        self.counts[status] = self.counts.get(status, 0) + 1
        self.first.setdefault(status, (step, message))

    def note_non_finite(self, step: Step) -> None:
        self.first_non_finite = self.first_non_finite or step


def error_of(accuracy: Mapping[str, Any] | None) -> float:
    """An error that has no figure is the worst."""
    return math.inf if not accuracy or accuracy["rel_l2"] is None else float(accuracy["rel_l2"])


def conclusion(account: Account, call: Call, repeats: bool) -> str | None:
    """`repeats` is whether the examined call gave the result of the checked ones."""
    if failed := account.counts.get("fail"):
        step, why = account.first["fail"]
        if failed > 1:
            return f"the first of {failed:,} wrong ops is {step}: {why}"
        among = " among those checked" if "unchecked" in account.counts else ""
        return f"the one wrong op{among} is {step}: {why}"
    drift, wrong = account.drift, call.wrong
    if not wrong:
        return _loss(drift) if drift and drift.out_of_tolerance else None
    if not repeats:
        return "no op was found wrong in one more call, but the calls do not all give the same result"
    size, by_bits = (call.accuracy or {}).get("rel_l2"), bool(_BY_BITS.search(wrong))
    # The goldens' result is at least the call's error less the drift away from the reference.
    is_beyond_drift = (
        drift is not None
        and not drift.out_of_tolerance
        and (
            not drift.error
            or _GROSS_ERROR.search(wrong)
            or (size or 0) > 2 * drift.error + _ROUNDING * by_bits
        )
    )
    parts = []
    if "NaN or inf" in wrong and account.first_non_finite:
        parts.append(f"the first op to make NaN or inf of finite values is {account.first_non_finite}")
    if drift and not is_beyond_drift and ((size is not None and not by_bits) or drift.out_of_tolerance):
        parts.append(_loss(drift))
    elif unchecked := account.counts.get("unchecked"):
        step, why = account.first["unchecked"]
        which = f"{step} is unchecked" if unchecked == 1 else f"{unchecked:,} are unchecked, first {step}"
        parts.append(f"no op was found wrong, but {which}: {why}")
    elif is_beyond_drift:
        parts.append(_different_things(account))
    else:
        parts.append("every op did as it was asked")
        if drift:
            parts[-1] += f", and their errors add up to {_percent(drift.error)}, most of it at {drift.step}"
    return "; ".join(parts)


def _different_things(account: Account) -> str:
    text = "every op did as it was asked, so the call and the reference ask for different things"
    if account.rounded_inputs:
        dtypes = " and ".join(sorted(account.rounded_inputs))
        text += f" (or start from different values: the call's inputs in {dtypes} are rounded)"
    return text


def _loss(drift: Drift) -> str:
    text = (
        f"no op is wrong by itself, and most accuracy is lost at {drift.step}, where the error grows from "
        f"{_percent(drift.before)} to {_percent(drift.later)}"
    )
    if drift.own < (drift.later - drift.before) / 2:
        text += f": its own is {_percent(drift.own)}, and it magnifies that of its inputs"
    return text


def _percent(share: float) -> str:
    if not math.isfinite(share):
        return "more than can be measured"
    return f"{share:,.0%}" if share >= 0.1 else f"{100 * share:.2g}%"
