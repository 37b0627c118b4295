"""What became of a variant: its status, and the fields of its record."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ttprobe._model import Target, Work
from ttprobe._timing.roofline import roofline
from ttprobe._verdict import differences
from ttprobe._worker.order import Order
from ttprobe._worker.trial import Trial


def outcome_of(
    trial: Trial, trials: dict[str, Trial], time: dict[str, Any] | None, target: Target, order: Order
) -> dict[str, Any]:
    status, message = trial.broken or (_status(trial, trials) if order.computes else ("compiled", None))
    work = trial.variant.work if isinstance(trial.variant.work, Work) else None
    is_wrong = status in ("fail", "xfail")
    saved = {}
    if order.save_to and is_wrong:
        index = list(trials).index(trial.name)
        saved["saved"] = _save(trial, Path(order.save_to, f"{order.id}-{index}.npz"))
    return {
        "variant": trial.name,
        "status": status,
        "message": "; ".join(filter(None, [message, *trial.remarks])) or None,
        "outputs": [{"shape": list(output.values.shape), "dtype": output.dtype} for output in trial.outputs],
        "accuracy": trial.verdict and trial.verdict.accuracy,
        "failure": trial.verdict.failure if trial.verdict and is_wrong else None,
        "time": time,
        "work": work and asdict(work),
        "roofline": roofline(work, time, target) if work and time else None,
        **saved,
    }


def _status(trial: Trial, trials: dict[str, Trial]) -> tuple[str, str | None]:
    compared, wrong = trial.verdict is not None, trial.wrongness()
    if twin := trials.get(trial.tolerance.same_as or ""):
        if twin.outputs and trial.outputs:
            compared, wrong = True, wrong or _inequality(trial, twin)
        else:
            trial.remark(f"not compared with {twin.name}, which gave no output")
    if not trial.variant.checked or not compared:
        return "unchecked", None
    if known := trial.variant.known_fault:
        known = known if isinstance(known, str) else "declared"
        if wrong:
            return "xfail", f"known fault ({known}): {wrong}"
        return "xpass", f"the known fault is gone ({known}). Remove known_fault"
    return ("fail", wrong) if wrong else ("pass", None)


def _inequality(trial: Trial, twin: Trial) -> str | None:
    if difference := differences(trial.outputs, twin.outputs):
        return f"not bit-equal to {twin.name}: {difference}"
    if trial.later_outputs and (difference := differences(trial.later_outputs[1], twin.outputs)):
        return f"not bit-equal to {twin.name} on the {trial.later_outputs[0]}: {difference}"
    return None


def _save(trial: Trial, path: Path) -> str | None:
    kinds = {"output": [output.values for output in trial.outputs], "reference": trial.expected or []}
    arrays = {
        f"{kind}{index or ''}": array for kind, each in kinds.items() for index, array in enumerate(each)
    }
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, **arrays)
    except OSError as error:
        trial.remark(f"could not save {path}: {error.strerror}")
        return None
    return str(path)
