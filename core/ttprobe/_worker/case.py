"""Runs one case: the hooks, the checks, the clock, and an outcome for each variant."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ttprobe._device import Session
from ttprobe._errors import suggest
from ttprobe._model import Case, Skip, Target
from ttprobe._worker import outputs
from ttprobe._worker.faults import ProbeFault
from ttprobe._worker.order import Order
from ttprobe._worker.outcome import outcome_of
from ttprobe._worker.plain import plain
from ttprobe._worker.probe import Probe
from ttprobe._worker.trial import FIRST_CALL, Trial, fault_of
from ttprobe._worker.variants import expect, make_trials

_NO_ROOM = object()


class CaseRun:
    def __init__(
        self, probe: Probe, session: Session, target: Target, order: Order, tell: Callable[..., None]
    ) -> None:
        self._probe = probe
        self._session = session
        self._target = target
        self._order = order
        self._tell = tell
        self._case = Case(order.params)
        self._announced: str | None = None
        self._extras: dict[str, dict[str, Any]] = {}

    def run(self) -> list[dict[str, Any]]:
        """The outcome of each variant. Nothing that it returns holds a tensor."""
        self._seed()
        try:
            self._stage("making tensors")
            tensors = self._probe.call("setup_tensors", device=self._session.handle, case=self._case)
            self._session.admit()
            built = self._probe.call(
                "build_op", device=self._session.handle, case=self._case, tensors=tensors
            )
            trials = make_trials(built, self._order.tolerance, self._announce, self._probe.root)
            chosen = self._choose(trials)
        except (Exception, SystemExit) as error:
            status, message = fault_of(error, self._probe.root)
            return [{"variant": None, "status": status, "message": message}]

        baselines = [trial.name for trial in chosen if trial.variant.baseline]
        self._tell("variants", names=[trial.name for trial in chosen], baselines=baselines)
        live = [trial for trial in chosen if trial.name not in self._order.leave_out]
        times: Mapping[str, dict[str, Any]] = {}
        try:
            if self._order.computes:
                times = self._check_and_time(tensors, trials, live)
            else:
                self._compile(live)
        except (Exception, SystemExit) as error:
            fault = fault_of(error, self._probe.root)
            for trial in live:
                trial.broken = trial.broken or fault
        self._stage("tidying up")
        outcomes = [
            outcome_of(trial, trials, times.get(trial.name), self._target, self._order) for trial in live
        ]
        return [plain({**outcome, **self._extras.get(outcome["variant"], {})}) for outcome in outcomes]

    def _seed(self) -> None:
        random.seed(self._order.seed)
        np.random.seed(self._order.seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self._order.seed)

    def _stage(self, text: str) -> None:
        self._announced = None
        self._tell("stage", text=text)

    def _announce(self, name: str) -> None:
        if name != self._announced:
            self._announced = name
            self._tell("variant", name=name)

    def _choose(self, trials: dict[str, Trial]) -> list[Trial]:
        self._tell("offered", names=list(trials))
        chosen = [trial for name, trial in trials.items() if self._order.wants(name)]
        if self._order.variants and not chosen:
            wanted = self._order.variants[0]
            raise Skip(f"there is no variant {wanted!r} in this case. {suggest(wanted, trials)}")
        return chosen

    def _compile(self, live: list[Trial]) -> None:
        self._stage("validating")
        for trial in live:
            with trial.attempt():
                trial.reset()
                tensors = filter(outputs.is_ttnn, outputs.leaves(self._session.run(trial.name, trial.call)))
                self._extras[trial.name] = {
                    "outputs": [{"shape": list(t.shape), "dtype": t.dtype.name.lower()} for t in tensors]
                }

    def _check_and_time(
        self, tensors: Any, trials: dict[str, Trial], live: list[Trial]
    ) -> Mapping[str, dict[str, Any]]:
        self._stage("computing the reference")
        self._expect(tensors, trials)
        self._stage("running")
        for trial in live:
            with trial.attempt():
                self._check_two_calls(trial, tensors)
        self._stage("timing")
        return self._session.measure([trial for trial in live if not trial.broken], self._order.quick)

    def _expect(self, tensors: Any, trials: dict[str, Trial]) -> None:
        reference = self._probe.call("reference", case=self._case, tensors=tensors)
        if reference is None and self._probe.has("reference"):
            for trial in trials.values():
                trial.remark("reference() returned None")
        expect(reference, trials)

    def _check_two_calls(self, trial: Trial, tensors: Any) -> None:
        trial.reset()
        first = self._session.run(trial.name, trial.call)
        output = trial.check(first, FIRST_CALL)
        self._session.spoil(first)

        # The first output stays allocated, so that a cached program must follow its output to a new address.
        try:
            trial.reset()
            second = self._session.run(trial.name, trial.call)
        except RuntimeError as error:
            if "Out of Memory" not in str(error) and "clash with L1 buffers" not in str(error):
                raise
            second = _NO_ROOM
        del first
        if second is _NO_ROOM:
            trial.reset()
            second = self._session.run(trial.name, trial.call)
        trial.check(second, "second call")
        self._session.spoil(second)
        del second

        figures = self._probe.call(
            "metrics", case=self._case, tensors=tensors, variant=trial.name, output=output
        )
        if figures is not None and not isinstance(figures, Mapping):
            raise ProbeFault(f"metrics() must return a dict of name -> figure, not {type(figures).__name__}.")
        self._extras[trial.name] = {"metrics": plain(figures or {})}
