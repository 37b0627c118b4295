"""The one sentence that a call's ops support."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ttprobe.plugin import Call

_BY_BITS = re.compile(r"tolerance is exact|compare exactly|ULP is over")
"""Rounding alone breaks these tolerances."""
_ROUNDING = 2.0**-6
"""More than a reference's own rounding to bfloat16 adds to its error."""
_GROSS_ERROR = re.compile(r"of a typical value|has shape|is all zero|output\(s\) and|NaN or inf does not")
"""What no tolerance of the user's makes of a small error."""
_MAGNIFIES = 4
"""A ReLU or a residual sum often doubles a relative error, which is not worth a word."""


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
    accuracy: dict[str, Any] | None = None
    """The figures of `error`."""
    sources: Mapping[Step, float] = field(default_factory=dict)
    """Of a script: each line's share of the squared error, by what its ops added and what became of that."""

    @classmethod
    def after(cls, inputs: Drift | None, step: Step, own: float, error: float, wrong: bool) -> Drift:
        before = inputs.error if inputs else 0.0
        if inputs and not error - before > inputs.later - inputs.before:
            return replace(inputs, error=error, out_of_tolerance=wrong)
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
    causes: dict[Step, tuple[float, str]] = field(default_factory=dict)
    """Of a script: each line's largest error of its own, and its cause if that was shown."""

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
    if "fail" in account.counts:
        return _wrong_op(account)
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


def script_conclusion(account: Account, is_read_back: bool) -> str | None:
    """A script has no reference, so its outputs are held against the chain of goldens."""
    parts = [_wrong_op(account)] if "fail" in account.counts else []
    if account.first_non_finite:
        parts.append(f"the first op to make NaN or inf of finite values is {account.first_non_finite}")
    if (drift := account.drift) and drift.error:
        parts.append(
            f"{'its' if is_read_back else 'the last'} output is {_percent(drift.error)} from exact arithmetic"
        )
        if drift.sources and "fail" not in account.counts:
            parts.append(_largest_source(drift, account))
    return "; ".join(parts) or None


def _largest_source(drift: Drift, account: Account) -> str:
    step, share = max(drift.sources.items(), key=lambda source: source[1])
    own, cause = account.causes[step]
    text = (
        f"most accuracy is lost at {step}: about {share:.0%} of that error, with up to {_percent(own)} a call"
    )
    text += f", mostly by {cause}" if cause else ""
    if drift.step != step and drift.own < drift.before < drift.later / _MAGNIFIES:
        text += f"; {drift.step} magnifies the error from {_percent(drift.before)} to {_percent(drift.later)}"
    return text


def _wrong_op(account: Account) -> str:
    step, why = account.first["fail"]
    if (failed := account.counts["fail"]) > 1:
        return f"the first of {failed:,} wrong ops is {step}: {why}"
    among = " among those checked" if "unchecked" in account.counts else ""
    return f"the one wrong op{among} is {step}: {why}"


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
