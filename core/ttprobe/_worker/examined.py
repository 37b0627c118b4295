"""The `call` that an instrument is handed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ttprobe._contract.device import Session
from ttprobe._contract.instrument import Call, Judgement
from ttprobe._contract.nouns import Variant, Work
from ttprobe._contract.plain import plain
from ttprobe._contract.settings import Settings
from ttprobe._contract.tolerance import Tolerance
from ttprobe._measure.roofline import roofline
from ttprobe._worker import outputs
from ttprobe._worker.precision import precision_of
from ttprobe._worker.trial import FIRST_CALL, Trial


class ExaminedCall(Call):
    def __init__(self, trial: Trial, session: Session, settings: Settings, *, timed: bool = True) -> None:
        self._trial, self._timed = trial, timed
        self.name, self.variant, self.session = trial.name, trial.variant, session
        self.strict = settings.strict
        self.wrong, self.accuracy = _judgement(trial)
        self.tensors, self.has_reference = trial.tensors, trial.expected is not None

    def __call__(self, *, reset: bool = True) -> Any:
        if reset:
            self._trial.reset()
        return self.session.run(self.name, self._trial.call)

    def reset(self) -> None:
        self._trial.reset()

    def read(self, result: Any) -> list[Any]:
        tensors = outputs.leaves(self._trial.read_back(result))
        return [outputs.read(tensor)[1].values for tensor in tensors if hasattr(tensor, "dtype")]

    def before_each_reset(self, undo: Callable[[], object]) -> None:
        self._trial.undoings.append(undo)

    def judge(self, result: Any, expected: Any, ops: Sequence[Any] = ()) -> Judgement:
        trial = self._part(lambda: result)
        trial.expected = [outputs.as_reference(tensor) for tensor in outputs.leaves(expected)]
        trial.ops = [precision_of(op) for op in ops]
        trial.check(result, FIRST_CALL)
        return _judgement(trial)

    def time(self, part: Callable[[], Any]) -> dict[str, Any] | None:
        if not self._timed:
            return None
        trial = self._part(part)
        self.session.run(trial.name, part)
        # Always quick: a call has many parts, and each would take as long to sample as the whole.
        time = self.session.measure([trial], True).get(trial.name)
        if trial.broken:
            raise RuntimeError(trial.broken[1])
        timed: dict[str, Any] | None = plain(time)
        return timed

    def roofline(self, work: Work, time: dict[str, Any]) -> dict[str, Any] | None:
        return roofline(work, time, replace(self.session.target(), chips=1))

    def _part(self, call: Callable[[], Any]) -> Trial:
        return Trial(f"a part of {self.name}", 0, Variant(call), Tolerance(), lambda name: None, None)


def _judgement(trial: Trial) -> Judgement:
    return Judgement(trial.wrongness(), plain(trial.verdict and trial.verdict.accuracy))
