"""What became of a variant: its status, and the fields of its record."""

from __future__ import annotations

import io
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ttprobe._contract.instrument import hazard_text
from ttprobe._contract.messages import RunCase
from ttprobe._contract.nouns import Target, Work
from ttprobe._contract.plain import plain
from ttprobe._contract.records import Outcome, OutputRecord
from ttprobe._contract.statuses import Status
from ttprobe._measure.roofline import roofline
from ttprobe._measure.verdict import differences, disagreement
from ttprobe._results.rewriting import write_whole
from ttprobe._worker.dtypes import wrong_dtype
from ttprobe._worker.holdings import held_tensors
from ttprobe._worker.trial import Trial


def outcome_of(
    trial: Trial, trials: dict[str, Trial], time: dict[str, Any] | None, target: Target, order: RunCase
) -> Outcome:
    status, message = trial.broken or _status(trial, trials, computed=order.computes)
    work = trial.variant.work if isinstance(trial.variant.work, Work) else None
    is_wrong = status in ("fail", "xfail")
    outcome = Outcome(
        variant=trial.name,
        status=status,
        message=None,
        outputs=trial.output_forms
        or [OutputRecord(shape=list(output.values.shape), dtype=output.dtype) for output in trial.outputs],
        accuracy=plain(trial.verdict and trial.verdict.accuracy),
        failure=plain(trial.verdict.failure) if trial.verdict and is_wrong else None,
        time=plain(time),
        work=plain(work and asdict(work)),
        roofline=plain(roofline(work, time, target)) if work and time else None,
        metrics=trial.metrics,
    )
    if inputs := [tensor for _, tensor in held_tensors({"": trial.tensors}, through_code=False)]:
        outcome["input_elements"] = sum(math.prod(tensor.shape) for tensor in inputs)
    if trial.expected:
        outcome["reference_norm"] = plain(math.hypot(*map(_norm, trial.expected)))
    if order.save_to and is_wrong:
        outcome["saved"] = _save(trial, Path(order.save_to, f"{order.id}-{trial.index}.npz"))
    hazards = map(hazard_text, trial.findings.hazards[:1]) if not is_wrong else ()
    outcome["message"] = "; ".join(filter(None, [message, *hazards, *trial.remarks])) or None
    return outcome


def _norm(values: Any) -> float:
    return float(np.linalg.norm(values[np.isfinite(values)].astype(np.float64)))


def _status(trial: Trial, trials: dict[str, Trial], *, computed: bool) -> tuple[Status, str | None]:
    compared, wrong = trial.verdict is not None, trial.wrongness()
    if computed and (other := trials.get(trial.tolerance.same_as or "")):
        if other.outputs and trial.outputs:
            compared, wrong = True, wrong or _inequality(trial, other)
        else:
            trial.remark(f"not compared with {other.name}, which gave no output")
    forms = [] if trial.variant.readback else trial.output_forms
    if forms and (misfit := wrong_dtype(trial.dtypes, [form["dtype"] for form in forms])):
        compared, wrong = True, misfit
    if hazards := trial.findings.hazards:
        compared, wrong = True, "; ".join(filter(None, [hazard_text(hazards[0]), wrong]))
    if not trial.variant.checked or not compared:
        return "unchecked" if computed else "compiled", None
    if known := trial.variant.known_fault:
        known = known if isinstance(known, str) else "declared"
        if wrong:
            return "xfail", f"known fault ({known}): {wrong}"
        return "xpass", f"the known fault is gone ({known}). Remove known_fault"
    if wrong:
        return "fail", wrong
    return ("unchecked", str(doubt)) if (doubt := trial.variant.inconclusive) else ("pass", None)


def _inequality(trial: Trial, other: Trial) -> str | None:
    if difference := differences(trial.outputs, other.outputs):
        return f"not bit-equal to {other.name}: {difference}"
    if trial.later_outputs and (difference := differences(trial.later_outputs[1], other.outputs)):
        return f"not bit-equal to {other.name} on the {trial.later_outputs[0]}: {difference}"
    return None


def _save(trial: Trial, path: Path) -> str | None:
    kinds = {"output": [output.values for output in trial.outputs], "reference": trial.expected or []}
    arrays = {
        f"{kind}{index or ''}": array for kind, each in kinds.items() for index, array in enumerate(each)
    }
    for index, output in enumerate(trial.outputs):
        if output.spread and disagreement([output]):
            pieces = (piece for replicas in output.spread.parts for piece in replicas)
            arrays |= {f"output{index or ''}_chip{piece.chip}": piece.values for piece in pieces}
    np.savez_compressed(packed := io.BytesIO(), **arrays)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, packed.getvalue())
    except OSError as error:
        trial.remark(f"could not save {path}: {error.strerror}")
        return None
    return str(path)
