"""Runs one case: the hooks, the checks, the clock, and an outcome for each variant."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ttprobe._device import Session
from ttprobe._errors import UsageError, suggest
from ttprobe._model import Case, Target, Variant, Work
from ttprobe._timing.roofline import roofline
from ttprobe._tolerance import Tolerance, parse_tolerance
from ttprobe._verdict import differences
from ttprobe._worker import outputs
from ttprobe._worker.faults import ProbeFault
from ttprobe._worker.plain import plain
from ttprobe._worker.probe import Probe
from ttprobe._worker.trial import FIRST_CALL, Trial, fault_of

LONE_VARIANT = "op"


@dataclass(frozen=True)
class Order:
    """What the supervisor asks for."""

    id: str
    params: dict[str, Any]
    leave_out: list[str]
    """Variants that crashed or hung in an earlier attempt."""
    variants: list[str] | None
    seed: int
    tolerance: str | None
    quick: bool
    computes: bool
    save_to: str | None


class NoSuchVariant(UsageError):
    pass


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
            trials = self._trials(
                self._probe.call("build_op", device=self._session.handle, case=self._case, tensors=tensors)
            )
        except NoSuchVariant as error:
            return [{"variant": None, "status": "skip", "message": str(error)}]
        except (Exception, SystemExit) as error:
            status, message = fault_of(error, self._probe.root)
            return [{"variant": None, "status": status, "message": message}]

        chosen = [trial for name, trial in trials.items() if self._is_chosen(name)]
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
        return [self._outcome(trial, trials, times.get(trial.name)) for trial in live]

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

    def _is_chosen(self, name: str) -> bool:
        return self._order.variants is None or name.casefold() in map(str.casefold, self._order.variants)

    def _trials(self, built: Any) -> dict[str, Trial]:
        calls = built if isinstance(built, Mapping) else {LONE_VARIANT: built}
        if not calls:
            raise ProbeFault("build_op() returned an empty dict. Return at least one call, or raise Skip.")
        trials = {str(name): self._trial(str(name), call) for name, call in calls.items()}
        if sum(trial.variant.baseline for trial in trials.values()) > 1:
            raise ProbeFault("build_op() marks several variants as the baseline. Mark one.")
        for trial in trials.values():
            if (twin := trial.tolerance.same_as) and (twin not in trials or twin == trial.name):
                raise ProbeFault(
                    f"{trial.name} is to equal {twin!r}, which is no other variant. {suggest(twin, trials)}"
                )
        self._tell("offered", names=list(trials))
        if self._order.variants and not any(map(self._is_chosen, trials)):
            wanted = self._order.variants[0]
            raise NoSuchVariant(f"there is no variant {wanted!r} in this case. {suggest(wanted, trials)}")
        return trials

    def _trial(self, name: str, call: Any) -> Trial:
        variant = call if isinstance(call, Variant) else Variant(call)
        if not callable(variant.call):
            raise ProbeFault(
                f"build_op() must return a call, not {type(variant.call).__name__}. Return `lambda: ...`."
            )
        if isinstance(variant.work, (tuple, list)):
            variant = replace(variant, work=Work(*variant.work))
        tolerance = Tolerance() if variant.tolerance is None else parse_tolerance(variant.tolerance)
        if self._order.tolerance:
            tolerance = replace(parse_tolerance(self._order.tolerance), same_as=tolerance.same_as)
        return Trial(name, variant, tolerance, self._announce, self._probe.root)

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
        self._expect(self._probe.call("reference", case=self._case, tensors=tensors), trials)
        self._stage("running")
        for trial in live:
            with trial.attempt():
                self._check_two_calls(trial, tensors)
        self._stage("timing")
        return self._session.measure([trial for trial in live if not trial.broken], self._order.quick)

    def _expect(self, reference: Any, trials: dict[str, Trial]) -> None:
        if reference is None and self._probe.has("reference"):
            for trial in trials.values():
                trial.remark("reference() returned None")
        by_variant = reference if isinstance(reference, Mapping) else dict.fromkeys(trials, reference)
        converted: dict[int, list[Any]] = {}
        for name, tensors in by_variant.items():
            if name not in trials:
                raise ProbeFault(
                    f"reference() has the key {name!r}, which is no variant. {suggest(str(name), trials)}"
                )
            if tensors is not None:
                if id(tensors) not in converted:
                    converted[id(tensors)] = [
                        outputs.as_array(outputs.to_host(t), "reference()") for t in outputs.leaves(tensors)
                    ]
                trials[name].expected = converted[id(tensors)]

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

    def _outcome(self, trial: Trial, trials: dict[str, Trial], time: dict[str, Any] | None) -> dict[str, Any]:
        status, message = trial.broken or self._status(trial, trials)
        work = trial.variant.work if isinstance(trial.variant.work, Work) else None
        outcome = {
            "variant": trial.name,
            "status": status,
            "message": "; ".join(filter(None, [message, *trial.remarks])) or None,
            "outputs": [
                {"shape": list(output.values.shape), "dtype": output.dtype} for output in trial.outputs
            ],
            "accuracy": trial.verdict and trial.verdict.accuracy,
            "failure": trial.verdict.failure if trial.verdict and status in ("fail", "xfail") else None,
            "time": time,
            "work": work and asdict(work),
            "roofline": roofline(work, time, self._target) if work and time else None,
            **self._extras.get(trial.name, {}),
        }
        if self._order.save_to and status in ("fail", "xfail"):
            outcome["saved"] = self._save(trial, list(trials).index(trial.name))
        return dict(plain(outcome))

    def _status(self, trial: Trial, trials: dict[str, Trial]) -> tuple[str, str | None]:
        if not self._order.computes:
            return "compiled", None
        compared, wrong = trial.verdict is not None, trial.wrongness()
        if twin := trial.tolerance.same_as:
            if trials[twin].outputs and trial.outputs:
                compared = True
                if not wrong and (difference := differences(trial.outputs, trials[twin].outputs)):
                    wrong = f"not bit-equal to {twin}: {difference}"
            else:
                trial.remark(f"not compared with {twin}, which gave no output")
        if not trial.variant.checked or not compared:
            return "unchecked", None
        if known := trial.variant.known_fault:
            known = known if isinstance(known, str) else "declared"
            return (
                ("xfail", f"known fault ({known}): {wrong}")
                if wrong
                else ("xpass", f"the known fault is gone ({known}). Remove known_fault")
            )
        return ("fail", wrong) if wrong else ("pass", None)

    def _save(self, trial: Trial, index: int) -> str | None:
        path = Path(self._order.save_to or "", f"{self._order.id}-{index}.npz")
        arrays = {"output": [output.values for output in trial.outputs], "reference": trial.expected or []}
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez_compressed(
                path,
                **{
                    f"{kind}{i or ''}": array for kind, each in arrays.items() for i, array in enumerate(each)
                },
            )
        except OSError as error:
            print(f"ttprobe could not save {path}: {error}", file=sys.stderr)
            return None
        return str(path)


_NO_ROOM = object()
