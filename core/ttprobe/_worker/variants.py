"""Reads what `build_op` and `reference` returned, and refuses what breaks their contract."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ttprobe._contract.errors import ContractError, suggest
from ttprobe._contract.nouns import Variant, Work
from ttprobe._contract.tolerance import Tolerance, parse_tolerance
from ttprobe._worker import outputs
from ttprobe._worker.trial import Trial

LONE_VARIANT = "op"


def make_trials(
    built: Any, tolerance: str | None, announce: Callable[[str], None], root: Path | None
) -> dict[str, Trial]:
    """`tolerance`, from the command line, replaces each variant's own."""
    calls = built if isinstance(built, Mapping) else {LONE_VARIANT: built}
    if not calls:
        raise ContractError("build_op() returned an empty dict. Return at least one call, or raise Skip.")
    trials = {}
    for index, (name, call) in enumerate(calls.items()):
        variant = _variant(call)
        trials[str(name)] = Trial(str(name), index, variant, _tolerance(variant, tolerance), announce, root)
    if sum(bool(trial.variant.baseline) for trial in trials.values()) > 1:
        raise ContractError("build_op() marks several variants as the baseline. Mark one.")
    for trial in trials.values():
        if (other := trial.tolerance.same_as) and (other not in trials or other == trial.name):
            others = trials.keys() - {trial.name}
            raise ContractError(
                f"{trial.name} is to equal {other!r}, which is no other variant. {suggest(other, others)}"
            )
    return trials


def expect(reference: Any, trials: dict[str, Trial]) -> None:
    """Give each trial its expected arrays. Variants that share a reference share its copy."""
    by_variant = reference if isinstance(reference, Mapping) else dict.fromkeys(trials, reference)
    converted: dict[int, list[Any]] = {}
    for name, tensors in by_variant.items():
        if str(name) not in trials:
            raise ContractError(
                f"reference() has the key {name!r}, which is no variant. {suggest(str(name), trials)}"
            )
        if tensors is not None:
            if id(tensors) not in converted:
                converted[id(tensors)] = [outputs.as_reference(tensor) for tensor in outputs.leaves(tensors)]
            trial = trials[str(name)]
            trial.expected = converted[id(tensors)]
            if (source := trial.tolerance.indices_into) is not None:
                trial.tolerance = replace(trial.tolerance, indices_into=outputs.as_reference(source))


def _variant(call: Any) -> Variant:
    variant = call if isinstance(call, Variant) else Variant(call)
    if not callable(variant.call):
        raise ContractError(
            f"build_op() must return a call, not {type(variant.call).__name__}. Return `lambda: ...`."
        )
    work: object = variant.work
    if isinstance(work, (tuple, list)):
        return replace(variant, work=Work(*work))
    if work is not None and not isinstance(work, Work):
        raise ContractError(f"A Variant's work must be Work(flops, bytes), not {work!r}.")
    return variant


def _tolerance(variant: Variant, override: str | None) -> Tolerance:
    own = Tolerance() if variant.tolerance is None else parse_tolerance(variant.tolerance)
    if not override:
        return own
    given = parse_tolerance(override)
    return replace(own, exact=given.exact, max_ulp=given.max_ulp, rel_l2=given.rel_l2)
