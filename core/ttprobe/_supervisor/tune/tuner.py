"""A run's source of jobs that proposes cases, has the best few measured again, and records the winner."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ttprobe._contract.errors import UsageError
from ttprobe._contract.messages import Spell
from ttprobe._contract.records import CaseRecord, Params, Time, TuneRecord
from ttprobe._contract.text import count_text, params_text
from ttprobe._supervisor.plan import Plan
from ttprobe._supervisor.process import RequestFailed
from ttprobe._supervisor.schedule import Batch, Job, JobSource, Schedule
from ttprobe._supervisor.supervisor import Supervisor
from ttprobe._supervisor.tune.search import RANDOM_TRIALS, Search
from ttprobe._system.case_ids import CaseIds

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
        self._known: set[str] = set()
        self.case_ids = self._known
        self.result: TuneRecord | None = None
        """Set once there is a winner."""
        self.words: list[str] | None = None
        """What `probe run` needs to run the winner alone, if that can be typed."""

    def run(self, supervisor: Supervisor) -> None:
        if len(supervisor.probes) > 1:
            raise UsageError(f"{supervisor.options.probe!r} names {len(supervisor.probes)} probes. Tune one.")
        self._supervisor = supervisor
        supervisor.run(self._start, expand=False)

    def _start(self, plans: list[Plan]) -> JobSource:
        (self._plan,) = plans
        self._ids = CaseIds(self._plan.probe.id, self._plan.files)
        self._known.update(case.id for case in self._plan.cases())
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
                # The id also covers the probe, the names that this space lacks, and the input files.
                found = self._search.find(records[0]["params"])
                if found is not None and self._ids.of(found) == records[0]["case_id"]:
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
            and self._ran == self.done
            and (finished.get("among"), finished.get("space")) == (self._among(), self._search.size)
            and (winner := self._passing(finished.get("case_id")))
        ):
            self.result = {**finished, "params": self._telling(winner.record["params"])}
        else:
            yield from self._finals()
        if self.result and (winner := self._passing(self.result["case_id"])):
            self._spell(winner.record["params"])

    def _passing(self, case_id: object) -> _Timed | None:
        return next((each for each in self._passed if each.record["case_id"] == case_id), None)

    def _among(self) -> str:
        """Tells the cases that a winner was chosen from."""
        passed = sorted(each.record["case_id"] for each in self._passed)
        return hashlib.sha256(repr([self._ran, passed]).encode()).hexdigest()[:16]

    def _spell(self, params: Params) -> None:
        supervisor, plan = self._supervisor, self._plan
        named = list(self._telling(params))
        lane = supervisor.live_lanes[0]
        with contextlib.suppress(RequestFailed):  # the winner stands without its command
            lane.load(plan.probe)
            self.words = lane.ask(
                Spell(params, named, supervisor.selection, plan.targets, supervisor.dispatch)
            )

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
        self._known.add(records[0]["case_id"])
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
            params=self._telling(record["params"]),
            among=self._among(),
        )

    def _telling(self, params: Params) -> Params:
        """Those that were searched, or are not the default. The next shell may lack the team's dispatch."""
        defaults = self._plan.defaults
        return {
            name: value
            for name, value in params.items()
            if name in self._search.searched
            or name not in defaults
            or repr(defaults[name]) != repr(value)
            or (name, value) == ("dispatch", "eth")
        }

    def _job(self, point: Params, stage: str) -> Job:
        plan = self._supervisor.plan(0, [point])  # alone, so that a crash in planning it costs no other
        (case,) = plan.cases()
        if plan.failure:
            case = replace(case, id=self._ids.of(point), params=point)
        self._known.add(case.id)
        label = params_text({name: point[name] for name in self._search.searched if name in point})
        return Job(plan, case, f"[{stage}] {label}")
