"""Runs one case: the hooks, the checks, the clock, and an outcome for each variant."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ttprobe._contract.device import Session
from ttprobe._contract.errors import ContractError, suggest
from ttprobe._contract.messages import Chosen, Doing, Event, Offered, RunCase
from ttprobe._contract.nouns import Case, Skip, Target
from ttprobe._contract.plain import plain
from ttprobe._contract.records import Outcome, OutputRecord
from ttprobe._worker import outputs
from ttprobe._worker.instrumentation import Instrumentation
from ttprobe._worker.outcome import outcome_of
from ttprobe._worker.placement import shape_of
from ttprobe._worker.precision import preparing, use_plugins
from ttprobe._worker.probe import Probe
from ttprobe._worker.recheck import MUST_RUN_ALONE
from ttprobe._worker.repeat import Tally, stage_of, tally_text
from ttprobe._worker.trial import Trial, status_of
from ttprobe._worker.variants import expect, make_trials

_NO_ROOM = object()


class CaseRun:
    def __init__(
        self, probe: Probe, session: Session, target: Target, order: RunCase, tell: Callable[[Event], None]
    ) -> None:
        self._probe = probe
        self._session = session
        self._target = target
        self._order = order
        self._settings = order.settings
        self._tell = tell
        self._case = Case(order.params)
        self._calls = max(self._settings.repeat or 0, 2)
        self._announced: str | None = None
        self._tallies: dict[str, Tally] = {}
        self._instruments = Instrumentation(session, order, tell)
        use_plugins(order.precision_modules)

    def run(self) -> list[Outcome]:
        """The outcome of each variant. Nothing that it returns holds a tensor."""
        self._instruments.begin_case()
        try:
            return self._outcomes()
        finally:
            self._instruments.end_checks()

    def _outcomes(self) -> list[Outcome]:
        self._seed()
        try:
            self._stage("making tensors")
            given = {"device": self._session.handle, "case": self._case}
            with preparing():
                tensors = self._probe.call("setup_tensors", **given)
                self._session.admit()
                built = self._probe.call("build_op", **given, tensors=tensors)
            trials = make_trials(built, self._settings.tolerance, self._announce, self._probe.root)
            undoings: list[Callable[[], object]] = []
            for trial in trials.values():
                trial.tensors, trial.undoings = tensors, undoings
            chosen = self._choose(trials)
        except (Exception, SystemExit) as error:
            status, message = status_of(error, self._probe.root)
            return [Outcome(variant=None, status=status, message=message)]

        baselines = [trial.name for trial in chosen if trial.variant.baseline]
        shared = [trial.name for trial in chosen if trial.variant.shared]
        known_faults = {
            trial.name: known if isinstance(known, str) else "declared"
            for trial in chosen
            if (known := trial.variant.known_fault)
        }
        self._tell(Chosen([trial.name for trial in chosen], baselines, shared, known_faults))
        live = [trial for trial in chosen if trial.name not in self._order.leave_out]
        times: Mapping[str, dict[str, Any]] = {}
        try:
            if self._order.computes:
                times = self._check_and_time(tensors, trials, live)
            else:
                self._compile(live)
        except (Exception, SystemExit) as error:
            broken = status_of(error, self._probe.root)
            for trial in live:
                trial.broken = trial.broken or broken
        live = [trial for trial in live if trial.broken is not MUST_RUN_ALONE]
        if self._order.instruments:
            self._inspect(live)
        self._stage("tidying up")
        outcomes = [
            outcome_of(trial, trials, times.get(trial.name), self._target, self._order) for trial in live
        ]
        for trial, outcome in zip(live, outcomes, strict=True):
            trial.findings.amend(outcome)
            if trial.name in self._tallies:
                outcome["repeat"] = counts = self._tallies[trial.name].record()
                outcome["message"] = "; ".join(filter(None, [outcome["message"], tally_text(counts)]))
        return outcomes

    def _seed(self) -> None:
        random.seed(self._settings.seed)
        np.random.seed(self._settings.seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self._settings.seed)

    def _stage(self, text: str) -> None:
        self._doing, self._announced = text, None
        self._tell(Doing(text))

    def _announce(self, name: str) -> None:
        if name != self._announced:
            self._announced = name
            self._tell(Doing(f"{self._doing} {name}", name))

    def _choose(self, trials: dict[str, Trial]) -> list[Trial]:
        self._tell(Offered(list(trials)))
        chosen = [trial for name, trial in trials.items() if self._settings.wants(name)]
        if self._settings.variants and not chosen:
            wanted = self._settings.variants[0]
            raise Skip(f"there is no variant {wanted!r} in this case. {suggest(wanted, trials)}")
        if self._order.without_shared:
            compared_with = {trial.tolerance.same_as for trial in chosen}
            return [
                trial for trial in chosen if not trial.variant.shared or trial.name in compared_with
            ] or chosen
        return chosen

    def _compile(self, live: list[Trial]) -> None:
        self._stage("validating")
        for trial in live:
            with trial.attempt():
                trial.reset()
                tensors = filter(outputs.is_ttnn, outputs.leaves(self._instruments.checked_call(trial)))
                trial.output_forms = [
                    OutputRecord(shape=shape_of(tensor), dtype=tensor.dtype.name.lower())
                    for tensor in tensors
                ]

    def _inspect(self, live: list[Trial]) -> None:
        self._stage("inspecting")
        for trial in live:
            if not trial.broken:
                self._announce(trial.name)
                self._instruments.inspect(trial)

    def _check_and_time(
        self, tensors: Any, trials: dict[str, Trial], live: list[Trial]
    ) -> Mapping[str, dict[str, Any]]:
        self._session.foresee(live, self._calls)
        self._stage("computing the reference")
        with preparing():
            self._expect(tensors, trials)
        self._stage("running")
        for trial in live:
            with trial.attempt():
                self._check_calls(trial, tensors)
        self._instruments.end_checks()
        if not self._order.timed:
            return {}
        self._stage("timing")
        return self._session.measure([trial for trial in live if not trial.broken], self._settings.quick)

    def _expect(self, tensors: Any, trials: dict[str, Trial]) -> None:
        reference = self._probe.call("reference", case=self._case, tensors=tensors)
        if reference is None and "reference" in self._probe.hooks:
            for trial in trials.values():
                trial.remark("reference() returned None")
        expect(reference, trials)

    def _check_calls(self, trial: Trial, tensors: Any) -> None:
        count = self._calls
        first = self._call(trial, 1, count)
        output = self._check(trial, first, 1)

        # The first output stays allocated, so that a cached program must follow its output to a new address.
        for number in range(2, count + 1):
            try:
                later = self._call(trial, number, count)
            except RuntimeError as error:
                is_full = "Out of Memory" in str(error) or "clash with L1 buffers" in str(error)
                if first is _NO_ROOM or not is_full:
                    trial.remark(f"it raised only on call {number}, and a call must be repeatable")
                    raise
                later = _NO_ROOM
            if later is _NO_ROOM:
                first = _NO_ROOM
                later = self._call(trial, number, count)
            if number == count:
                del first  # a readback may need the room
            self._check(trial, later, number)
            del later

        figures = self._probe.call(
            "metrics", case=self._case, tensors=tensors, variant=trial.name, output=output
        )
        if figures is not None and not isinstance(figures, Mapping):
            raise ContractError(
                f"metrics() must return a dict of name -> figure, not {type(figures).__name__}."
            )
        trial.metrics = plain(figures or {})

    def _call(self, trial: Trial, number: int, count: int) -> Any:
        if self._settings.repeat:
            text = f"{self._doing} {trial.name} (call {number:,} of {count:,})"
            self._tell(Doing(text, trial.name, renews_limit=True))
        trial.reset()
        return self._instruments.checked_call(trial)

    def _check(self, trial: Trial, result: Any, number: int) -> Any:
        if self._settings.repeat:
            tally = self._tallies.get(trial.name) or Tally(trial)
            output = tally.check(result, had_hazard=self._instruments.had_hazard)
            self._tallies[trial.name] = tally
        else:
            output = trial.check(result, stage_of(number))
        self._session.spoil(result)
        return output
