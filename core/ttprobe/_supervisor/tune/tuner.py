"""Runs what the search proposes, measures the best few again, and records the winner."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, cast

from ttprobe._contract.errors import UsageError
from ttprobe._contract.messages import Selection
from ttprobe._contract.records import TuneRecord
from ttprobe._contract.text import count_text, params_text
from ttprobe._supervisor.plan import Plan, refuse_unknown_words
from ttprobe._supervisor.schedule import Job
from ttprobe._supervisor.supervisor import Supervisor
from ttprobe._supervisor.tune.search import Params, Search
from ttprobe._system.digest import case_id

Record = Any
_FINALISTS = 3
_MOST_SKIPS_PER_CASE = 20
"""A skip costs no device time, so it is not counted against the budget; but the search must end."""


@dataclass(frozen=True)
class _Timed:
    record: Record

    @property
    def value(self) -> float:
        return float(self.record["time"]["value"])


def _fastest(records: list[Record]) -> _Timed | None:
    """A case's time is that of its fastest passing variant. A baseline counts only where it is alone."""
    contenders = [record for record in records if not record.get("baseline")] or records
    timed = [_Timed(record) for record in contenders if record["status"] == "pass" and record["time"]]
    return min(timed, key=lambda each: each.value, default=None)


class Tuner:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._ran = self._skipped = 0
        self._passed: list[_Timed] = []
        self.result: Record | None = None
        """The `tune` record, once there is a winner."""

    def run(self, supervisor: Supervisor) -> None:
        if len(supervisor.probes) > 1:
            raise UsageError(f"{supervisor.options.probe!r} names {len(supervisor.probes)} probes. Tune one.")
        self._supervisor = supervisor
        supervisor.prepare()
        supervisor.progress.step(f"Planning {supervisor.probes[0].id}")
        plan = supervisor.plan(0, Selection(supervisor.options.words), expand=False)
        if plan.failure:
            supervisor.begin([plan], {plan.probe.id: 1})
            supervisor.work(Job(plan, case, plan.probe.id) for case in plan.cases())
            return
        refuse_unknown_words([plan])
        self._search = Search(plan.grids, supervisor.options.settings.seed)
        if self._search.size == 1:
            raise UsageError("There is only one case, so nothing to search. Give a parameter several values.")
        supervisor.begin([plan], {})
        supervisor.progress.step(f"Searching {count_text(self._search.size, 'configuration')}")

        earlier = supervisor.earlier
        for records in earlier.attempts() if earlier else ():
            if records[0]["probe"] == plan.probe.id:
                self._learn(records)
        known = self._ran
        self._explore()
        if not supervisor.live_lanes:
            return
        finished = earlier.tunings[-1] if earlier and earlier.tunings else {}
        if self._ran == known == finished.get("cases") and finished.get("space") == self._search.size:
            self.result = finished
        elif self._passed:
            self._decide(plan)

    def _explore(self) -> None:
        supervisor = self._supervisor
        while self._ran < self._budget and self._skipped < _MOST_SKIPS_PER_CASE * self._budget:
            room = min(len(supervisor.live_lanes), self._budget - self._ran)
            points = [
                point
                for _ in range(room)
                if (point := self._search.ask(self._ran / self._budget)) is not None
            ]
            if not points:
                return
            supervisor.work(self._jobs(points, f"{self._ran + 1}/{self._budget}"), self._learn)

    def _learn(self, records: list[Record]) -> None:
        fastest = _fastest(records)
        if not self._search.tell(records[0]["params"], fastest.value if fastest else None):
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

    def _decide(self, plan: Plan) -> None:
        """The best of many noisy times is a lucky one, so new ones decide, all from one device."""
        supervisor, final = self._supervisor, list[_Timed]()

        def keep(records: list[Record]) -> None:
            final.extend(filter(None, [_fastest(records)]))

        ranked = sorted(self._passed, key=lambda each: each.value)
        while ranked and not final:
            finalists, ranked = ranked[:_FINALISTS], ranked[_FINALISTS:]
            jobs = self._jobs([each.record["params"] for each in finalists], "finalist")
            lane = supervisor.live_lanes[0]
            supervisor.work(jobs, keep, [lane])
            if lane.dropped_out:  # a finalist that was not measured might have won
                supervisor.stopped.append(lane.dropped_out)
                return
        if not final:
            return
        winner = min(final, key=lambda each: each.value).record
        self.result = {
            "type": "tune",
            "run_id": supervisor.recorder.run_id,
            "probe": plan.probe.id,
            "space": self._search.size,
            "cases": self._ran,
            **{name: winner[name] for name in ("case_id", "variant", "time", "device")},
            "params": {
                name: value
                for name, value in winner["params"].items()
                if value is not None and (name in self._search.searched or plan.defaults[name] != [value])
            },
        }
        supervisor.recorder.write([cast(TuneRecord, self.result)])

    def _jobs(self, points: list[Params], stage: str) -> list[Job]:
        jobs = []
        for point in points:  # one at a time, so that a point whose planning crashes costs no other
            plan = self._supervisor.plan(0, [point])
            for case in plan.cases():
                if plan.failure:
                    case = replace(case, id=case_id(plan.probe.id, point, []), params=point)
                jobs.append(Job(plan, case, f"[{stage}] {self._label(point)}"))
        return jobs

    def _label(self, params: Params) -> str:
        return params_text({name: params[name] for name in self._search.searched})
