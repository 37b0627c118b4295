"""Checks a variant again after it was timed, on calls that follow each other as the timed ones did."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from typing import Any

from ttprobe._contract.device import Session
from ttprobe._contract.statuses import Status
from ttprobe._worker.trial import Trial

Burst = Callable[[int], contextlib.AbstractContextManager[Any]]
"""Resets, makes that many calls with no pause, and gives the last one's result."""

MUST_RUN_ALONE: tuple[Status, str] = ("error", "another variant may have changed its tensors")
"""As a trial's `broken`, it gets no outcome. The supervisor then runs it on new tensors, by itself."""


def recheck(
    trial: Trial,
    session: Session,
    burst: Burst,
    length: int,
    *,
    alone: bool,
    stage: str = "check after timing",
) -> None:
    """`alone` says that no other variant was timed on the same tensors."""
    if _is_wrong(trial) or not trial.variant.checked:
        return
    if trial.expected is None and not trial.tolerance.same_as:
        return

    def judged(result: Any) -> Trial:
        """A copy takes the verdict, until it is known whose fault a wrong one is."""
        draft = copy.copy(trial)
        draft.check(result, stage)
        session.spoil(result)
        return draft

    def under_load(calls: int) -> Trial:
        with burst(calls) as result:
            return judged(result)

    def at_rest(calls: int) -> Trial:
        trial.reset()
        for _ in range(calls - 1):
            session.run(trial.name, trial.call)
        return judged(session.run(trial.name, trial.call))

    draft = under_load(length)
    if _is_wrong(draft) and (trial.variant.reset or trial.undoings) and _is_wrong(at_rest(length)):
        draft = under_load(1)  # it works in place, so only the call after a reset has a known answer
    if not _is_wrong(draft):
        return
    if alone or not _is_wrong(at_rest(1)):
        vars(trial).update(vars(draft))
    else:
        trial.broken = MUST_RUN_ALONE


def _is_wrong(trial: Trial) -> bool:
    return bool(trial.wrongness() or trial.later_outputs)
