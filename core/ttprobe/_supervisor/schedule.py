"""Which of the planned cases this run is to do, and in what order."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

from ttprobe._contract.messages import PlannedCase
from ttprobe._contract.records import CaseRecord, Shard
from ttprobe._contract.text import params_text
from ttprobe._supervisor.plan import Plan
from ttprobe._supervisor.runner import Runner


@dataclass(frozen=True)
class Job:
    plan: Plan
    case: PlannedCase
    label: str

    @property
    def has_mesh(self) -> bool:
        return bool(self.case.setup and self.case.setup.mesh)


@dataclass(frozen=True)
class Batch:
    """Jobs that do not depend on each other's results."""

    jobs: Callable[[], Iterator[Job]]
    ended: Callable[[list[CaseRecord]], None] = lambda records: None
    """Gets each case's records, one case at a time."""
    is_last: bool = True
    """False if more jobs to compile may follow."""
    again_on: Runner | None = None
    """For cases that have run before, and are now compared on this one device."""


class Lookahead:
    """Works on coming cases ahead of the devices. This one does nothing."""

    @property
    def width(self) -> int:
        """How many cases a batch should hold for its sake."""
        return 0

    def prepare(self, batch: Batch) -> None:
        """The devices wait until it returns."""

    def started(self, job: Job) -> None:
        """A device has taken the job."""

    def close(self) -> None:
        """End all its work. It may be called twice."""


class Schedule:
    def __init__(self, plans: list[Plan], shard: tuple[int, int] | None, recorded: Container[str]) -> None:
        """`recorded` has the ids of the cases that the result file already holds."""
        self._plans = plans
        self._shard = shard
        self._recorded = recorded
        self.planned = dict.fromkeys((plan.probe.id for plan in plans), 0)
        self.done = 0
        for plan, case in self._share():
            self.planned[plan.probe.id] += 1
            self.done += self._is_done(plan, case)

    def jobs(self) -> Iterator[Job]:
        varying = {plan.probe.id: _varying(plan) for plan in self._plans}
        missing = (each for each in self._share() if not self._is_done(*each))
        total = sum(self.planned.values())
        for number, (plan, case) in enumerate(missing, self.done + 1):
            params = params_text({name: case.params.get(name) for name in varying[plan.probe.id]})
            yield Job(plan, case, f"[{number}/{total}] {plan.probe.id} {params}".strip())

    def shard_record(self) -> Shard | None:
        if self._shard is None:
            return None
        sweep = hashlib.sha256()
        for plan in self._plans:
            for case in plan.cases():
                sweep.update(case.id.encode())
        return {"index": self._shard[0], "count": self._shard[1], "sweep": sweep.hexdigest()[:16]}

    def _is_done(self, plan: Plan, case: PlannedCase) -> bool:
        return plan.failure is None and case.id in self._recorded

    def _share(self) -> Iterator[tuple[Plan, PlannedCase]]:
        index, count = self._shard or (1, 1)
        cases = ((plan, case) for plan in self._plans for case in plan.cases())
        # Every shard tells of a probe that cannot be planned.
        return (each for number, each in enumerate(cases) if number % count == index - 1 or each[0].failure)


def _varying(plan: Plan) -> list[str]:
    cases = plan.cases()
    first = next((case.params for case in cases), {})
    changed = {
        name: None for case in cases for name, value in case.params.items() if first.get(name) != value
    }
    return [name for name in {**first, **changed} if name in changed]
