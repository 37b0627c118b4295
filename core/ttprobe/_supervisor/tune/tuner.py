"""A run's source of jobs that proposes cases, has the best few measured again, and records the winner."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from ttprobe._contract.errors import UsageError
from ttprobe._contract.records import CaseRecord, Params, Time, TuneRecord
from ttprobe._contract.text import count_text, params_text
from ttprobe._supervisor.plan import Plan
from ttprobe._supervisor.schedule import Batch, Job, JobSource, Schedule
from ttprobe._supervisor.supervisor import Supervisor
from ttprobe._supervisor.tune.search import RANDOM_TRIALS, Search
from ttprobe._system.digest import case_id

_FINALISTS = 3
_MOST_SKIPS_PER_CASE = 20
"""A skip costs no device time, so it is not counted against the budget; but the search must end."""


@dataclass(frozen=True)
class _Timed:
    record: CaseRecord
    time: Time


def _by_time(timed: _Timed) -> float:
    return timed.time["value"]


def _fastest(records: Sequence[CaseRecord]) -> _Timed | None:
    """A case's time is that of its fastest passing variant. A baseline counts only where it is alone."""
    contenders = [record for record in records if not record.get("baseline")] or records
    timed = [_Timed(each, time) for each in contenders if each["status"] == "pass" and (time := each["time"])]
    return min(timed, key=_by_time, default=None)


class Tuner(JobSource):
    def __init__(self, budget: int) -> None:
        super().__init__()
        self._budget = budget
        self._ran = self._skipped = 0
        self._passed: list[_Timed] = []
        self.result: TuneRecord | None = None
        """Set once there is a winner."""

    def run(self, supervisor: Supervisor) -> None:
        if len(supervisor.probes) > 1:
            raise UsageError(f"{supervisor.options.probe!r} names {len(supervisor.probes)} probes. Tune one.")
        self._supervisor = supervisor
        supervisor.run(self._start, expand=False)

    def _start(self, plans: list[Plan]) -> JobSource:
        (self._plan,) = plans
        if self._plan.failure:
            self.planned = {self._plan.probe.id: 1}
        if self._plan.grids:
            self._search = Search(self._plan.grids, self._supervisor.options.settings.seed)
            if self._search.size == 1:
                raise UsageError(
                    "There is only one case, so nothing to search. Give a parameter several values."
                )
            earlier = self._supervisor.earlier
            for records in earlier.attempts() if earlier else ():
                if records[0]["probe"] == self._plan.probe.id:
                    self._learn(records)
            self.done = self._ran
        return self

    def batches(self, width: Callable[[], int]) -> Iterator[Batch]:
        supervisor, plan, earlier = self._supervisor, self._plan, self._supervisor.earlier
        # A search's own plan holds only what could not be planned, which is recorded as in a sweep.
        yield Batch(Schedule([plan], None, earlier.complete if earlier else ()).jobs)
        if not plan.grids:
            return
        supervisor.progress.step(f"Searching {count_text(self._search.size, 'configuration')}")
        while supervisor.live_lanes and (jobs := self._propose(width())):
            yield Batch(jobs.__iter__, self._learn, is_last=False)
        if not supervisor.live_lanes:
            return
        finished = earlier.tunings[-1] if earlier and earlier.tunings else None
        if (
            finished
            and self._ran == self.done == finished.get("cases")
            and finished.get("space") == self._search.size
        ):
            self.result = cast(TuneRecord, finished)
        else:
            yield from self._finals()

    def has_cases(self, plan: Plan) -> bool:
        return self._ran > 0

    def _propose(self, width: int) -> list[Job]:
        # The first proposals are random, so nothing is lost by making them all at once.
        room = max(width, RANDOM_TRIALS - self._ran - self._skipped) if width > 1 else 1
        jobs: list[Job] = []
        number, skipped = self._ran, self._skipped
        while number < min(self._ran + room, self._budget) and skipped < _MOST_SKIPS_PER_CASE * self._budget:
            if (point := self._search.ask(number / self._budget)) is None:
                break
            jobs.append(job := self._job(point, f"{number + 1}/{self._budget}"))
            if job.case.setup or job.case.status != "skip":
                number += 1
            else:
                skipped += 1
            if width == 1:
                break
        return jobs

    def _learn(self, records: list[CaseRecord]) -> None:
        fastest = _fastest(records)
        if not self._search.tell(records[0]["params"], _by_time(fastest) if fastest else None):
            return
        if all(record["status"] == "skip" for record in records):
            self._skipped += 1
            return
        self._ran += 1
        if fastest:
            self._passed.append(fastest)
        elif not self._passed and all(record["status"] == "pass" for record in records):
            raise UsageError(
                f"{records[0]['device']['kind']} gave no time to compare. Tune on a card or on wolfpine."
            )

    def _finals(self) -> Iterator[Batch]:
        """The best of many noisy times is a lucky one, so new ones decide, all from one device."""
        supervisor, final = self._supervisor, list[_Timed]()

        def keep(records: list[CaseRecord]) -> None:
            final.extend(filter(None, [_fastest(records)]))

        ranked = sorted(self._passed, key=_by_time)
        while ranked and not final:
            finalists, ranked = ranked[:_FINALISTS], ranked[_FINALISTS:]
            jobs = [self._job(each.record["params"], "finalist") for each in finalists]
            lane = supervisor.live_lanes[0]
            yield Batch(jobs.__iter__, keep, again_on=lane)
            if lane.dropped_out:  # a finalist that was not measured might have won
                supervisor.stopped.append(lane.dropped_out)
                return
        if final:
            self.result = self._record(min(final, key=_by_time))
            supervisor.recorder.write([self.result])

    def _record(self, winner: _Timed) -> TuneRecord:
        record = winner.record
        return TuneRecord(
            type="tune",
            run_id=self._supervisor.recorder.run_id,
            probe=self._plan.probe.id,
            space=self._search.size,
            cases=self._ran,
            case_id=record["case_id"],
            variant=record["variant"],
            time=winner.time,
            device=record["device"],
            params={name: value for name, value in record["params"].items() if self._must_type(name, value)},
        )

    def _must_type(self, name: str, value: object) -> bool:
        """Whether a command needs the value to run the winner alone."""
        untyped = self._plan.defaults.get(name, [])
        if value is None and None not in untyped:  # `none` would be refused
            return False
        return name in self._search.searched or untyped != [value]

    def _job(self, point: Params, stage: str) -> Job:
        plan = self._supervisor.plan(0, [point])  # alone, so that a crash in planning it costs no other
        (case,) = plan.cases()
        if plan.failure:
            case = replace(case, id=case_id(plan.probe.id, point, []), params=point)
        label = params_text({name: point[name] for name in self._search.searched if name in point})
        return Job(plan, case, f"[{stage}] {label}")
