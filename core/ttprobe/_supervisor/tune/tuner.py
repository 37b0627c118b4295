"""A run's source of jobs that proposes cases, has the best few measured again, and records the winners."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ttprobe._contract.errors import UsageError, suggest
from ttprobe._contract.messages import Advice, Advise, AsPython, Estimate, Request, Spell
from ttprobe._contract.records import CaseRecord, Gain, Params, TuneRecord
from ttprobe._contract.statuses import FATAL
from ttprobe._contract.text import count_text, params_text, printable
from ttprobe._results.fields import part
from ttprobe._results.tuning import are_comparable, duration, fastest, passing, yardsticks
from ttprobe._supervisor.plan import Plan
from ttprobe._supervisor.process import RequestFailed
from ttprobe._supervisor.schedule import Batch, Job, JobSource, Schedule
from ttprobe._supervisor.supervisor import Supervisor
from ttprobe._supervisor.tune.problem import Problem, key_of, split
from ttprobe._supervisor.tune.search import RANDOM_TRIALS
from ttprobe._supervisor.tune.unlike import are_alike, telling_names
from ttprobe._system.case_ids import CaseIds

Reply = TypeVar("Reply")

_FINALISTS = 3
_MOST_PROBLEMS = 1000
_MOST_FOUND_PROBLEMS = 32
"""Each gets the whole budget, which nobody asked for."""


class Tuner(JobSource):
    def __init__(self, budget: int, names: Sequence[str] | None = None) -> None:
        """`names` are the parameters that define a problem, in place of those that the probe marks."""
        super().__init__()
        self._budget = budget
        self._asked_names = names
        self._known: set[str] = set()
        self.case_ids = self._known
        self._advice = Advice([], has_estimate=False, has_python=False)
        self.names: list[str] = []
        """The parameters that define a problem."""
        self.problems: list[Problem] = []
        self.unlisted: list[CaseRecord] = []
        """Why the probe listed no case for some values."""
        self._by_key: dict[str, Problem] = {}
        self._marked: list[str] = []
        self._varying: list[str] = []
        self._may_find_more = False

    def run(self, supervisor: Supervisor) -> None:
        if len(supervisor.probes) > 1:
            raise UsageError(f"{supervisor.options.probe!r} names {len(supervisor.probes)} probes. Tune one.")
        self._supervisor = supervisor
        supervisor.run(self._start, expand=False)

    @property
    def stopped(self) -> bool:
        return bool(self._supervisor.stopped)

    def has_cases(self, plan: Plan) -> bool:
        return any(problem.ran for problem in self.problems)

    def _start(self, plans: list[Plan]) -> JobSource:
        (self._plan,) = (plan,) = plans
        self._ids = CaseIds(plan.probe.id, plan.files)
        self._known.update(case.id for case in plan.cases())
        if plan.failure:
            self.planned = {plan.probe.id: 1}
        if plan.grids:
            self._define_problems()
        earlier = self._supervisor.earlier
        for case in earlier.attempts() if earlier else ():
            params, case_id = case[0]["params"], case[0]["case_id"]
            problem = self._by_key.get(key_of(params, self.names))
            # The id also covers the probe, the names that this space lacks, and the input files.
            if problem and (found := problem.search.find(params)) and self._ids.of(found) == case_id:
                self._learn(case)
            elif case_id in self._known and not plan.failure:
                self.unlisted += case
        self.done = sum(problem.ran for problem in self.problems)
        return self

    def _define_problems(self) -> None:
        with self._going_on("parameters() failed when it was called again"):
            self._advice = self._ask(Advise(self._plan.targets, self._supervisor.dispatch))
        names = self._advice.problem if self._asked_names is None else self._named(self._asked_names)
        self._marked = names
        # `Param.size` is marked in probes that know nothing of problems.
        self._may_find_more = self._asked_names is None and set(names) <= {"size"}
        if not self._divide(names, _MOST_PROBLEMS):
            raise UsageError(
                f"Each combination of {', '.join(names)} is a problem to tune by itself, and there are over "
                f"{_MOST_PROBLEMS:,}. Give them fewer values."
            )
        if sum(problem.search.size for problem in self.problems) == 1:
            raise UsageError("There is only one case, so nothing to search. Give a parameter several values.")

    def _named(self, typed: Sequence[str]) -> list[str]:
        names = self._parameters()
        by_folded = {name.casefold(): name for name in names}
        found = [
            name if name in names else by_folded.get(name.casefold().replace("-", "_")) for name in typed
        ]
        for name, match in zip(typed, found, strict=True):
            if match is None:
                raise UsageError(f"--problem: there is no parameter {name!r}. {suggest(name, names)}")
        return [name for name in names if name in found]

    def _parameters(self) -> list[str]:
        return list(dict.fromkeys(name for grid in self._plan.grids for name in grid))

    def _divide(self, names: list[str], most: int) -> bool:
        """Make a problem of each combination of those parameters, unless they are too many."""
        if (parts := split(self._plan.grids, names, most)) is None:
            return False
        cases, seed = self._cases(), self._supervisor.options.settings.seed
        self.names = names
        self.problems = [Problem(params, grids, self._budget, seed) for params, grids in parts]
        self._by_key = {key_of(problem.params, names): problem for problem in self.problems}
        self._varying = [n for n in names if len({key_of(params, [n]) for params, _ in parts}) > 1]
        for case in cases:
            self._learn(case)
        return True

    def _cases(self) -> list[list[CaseRecord]]:
        return [case for problem in self.problems for case in problem.cases.values()]

    def _divides_anew(self, *, more_to_come: bool) -> bool:
        """Where one problem's cases do different work, the parameters that cause it make more problems."""
        if not self._may_find_more or are_alike(cases := self._cases(), self.names):
            return False
        swept = [
            name
            for name in self._parameters()
            if name not in self._marked and len({key_of(case[0]["params"], [name]) for case in cases}) > 1
        ]
        found = telling_names(cases, self._marked, swept, more_to_come=more_to_come)
        if not found or not self._divide([*self._marked, *found], _MOST_FOUND_PROBLEMS):
            return False
        self._supervisor.progress.notice(
            f"The outputs' sizes or the declared FLOPs change with {' and '.join(found)}, so "
            f"{count_text(len(self.problems), 'problem')} are tuned apart. `--problem none` joins them."
        )
        return True

    def batches(self, width: Callable[[], int]) -> Iterator[Batch]:
        supervisor, earlier = self._supervisor, self._supervisor.earlier
        # A search's own plan holds only what could not be planned, which is recorded as in a sweep.
        yield Batch(
            Schedule([self._plan], None, earlier.complete if earlier else ()).jobs, self.unlisted.extend
        )
        searched: list[Problem] = []
        while problem := next((each for each in self.problems if each not in searched), None):
            searched.append(problem)
            yield from self._search(problem, width)
            if not supervisor.live_lanes:
                return
            if not self._may_find_more:
                yield from self._conclude(problem)
        # A later problem's cases could have divided an earlier one.
        for problem in self.problems if self._may_find_more else ():
            yield from self._conclude(problem)

    def _search(self, problem: Problem, width: Callable[[], int]) -> Iterator[Batch]:
        supervisor = self._supervisor
        if not supervisor.live_lanes or self._divides_anew(more_to_come=True):
            return
        title = params_text({name: problem.params.get(name) for name in self._varying})
        which = printable(f" for {title}") if title else ""
        supervisor.progress.step(f"Searching {count_text(problem.search.size, 'configuration')}{which}")
        if problem.ran < self._budget:
            self._point_the_way(problem)
        while supervisor.live_lanes and (jobs := self._propose(problem, width())):
            yield Batch(jobs.__iter__, self._learn, is_last=False)
            if self._divides_anew(more_to_come=True):
                return
        if not self._divides_anew(more_to_come=False) and problem.is_cut_short:
            supervisor.progress.notice(
                f"The search{which} ends early: of {len(problem.cases):,} cases, all but {problem.ran:,} "
                "were skipped, were refused or raised an error. Narrow the space, or raise --budget."
            )

    def _point_the_way(self, problem: Problem) -> None:
        search = problem.search
        if self._advice.has_estimate and search.size > 1:
            with self._going_on("Searching without the probe's estimate"):
                if search.follow(lambda cases: self._ask(Estimate(cases, self._plan.targets))):
                    return
        if all(name in self._plan.defaults for name in search.searched):
            search.start_with({name: self._plan.defaults[name] for name in search.searched})

    def _ask(self, request: Request[Reply]) -> Reply:
        lane = self._supervisor.live_lanes[0]
        lane.load(self._plan.probe)
        return lane.ask(request)

    @contextlib.contextmanager
    def _going_on(self, how: str) -> Iterator[None]:
        """A hook that only helps must not cost the search."""
        try:
            yield
        except RequestFailed as failure:
            if failure.status != "skip":
                self._supervisor.progress.notice(printable(f"{how}: {failure.message}"), once=True)

    def _propose(self, problem: Problem, width: int) -> list[Job]:
        # The first proposals need no measurement, so nothing is lost by making them all at once.
        room = max(width, RANDOM_TRIALS - len(problem.cases)) if width > 1 else 1
        has_shared = any(record.get("shared") for record in problem.records)
        jobs: list[Job] = []
        waiting = 0
        while waiting < room and len(jobs) < room * RANDOM_TRIALS and (point := problem.ask(waiting)):
            stage = f"{problem.ran + waiting + 1}/{self._budget}"
            jobs.append(job := self._job(problem, point, stage, with_shared=not (has_shared or waiting)))
            waiting += job.case.setup is not None or job.case.status in FATAL
            if width == 1:
                break
        return jobs

    def _learn(self, case: list[CaseRecord]) -> None:
        self._known.add(case[0]["case_id"])
        problem = self._by_key[key_of(case[0]["params"], self.names)]
        problem.learn(case)
        if not fastest(case) and all(record["status"] == "pass" for record in case) and not problem.ranked():
            raise UsageError(
                f"{case[0]['device']['kind']} gave no time to compare. Tune on a card or on wolfpine."
            )

    def _conclude(self, problem: Problem) -> Iterator[Batch]:
        if not self._supervisor.live_lanes:
            return
        final = self._earlier_winner(problem)
        if is_new := not final:
            yield from self._finals(problem, final)
        if not final:
            return
        winner = min(final, key=duration)
        problem.result = result = self._record(problem, winner)
        if self._advice.has_python:
            with self._going_on("The winner has no Python"):
                if code := self._ask(AsPython(winner["params"], str(winner["variant"]))):
                    result["python"] = code
        if is_new:
            self._supervisor.recorder.write([result])
        supervisor, targets = self._supervisor, self._plan.targets
        with contextlib.suppress(RequestFailed):  # the winner stands without its command
            problem.words = self._ask(
                Spell(
                    winner["params"], [*result["params"]], supervisor.selection, targets, supervisor.dispatch
                )
            )

    def _earlier_winner(self, problem: Problem) -> list[CaseRecord]:
        """If the file's last search of this problem chose among the same cases."""
        earlier, key = self._supervisor.earlier, key_of(problem.params, self.names)
        for record in reversed(earlier.tunings if earlier else []):
            if key_of(part(record, "problem") or problem.params, self.names) == key:
                if (record.get("among"), record.get("space")) != (problem.among(), problem.search.size):
                    break
                return [each for each in problem.ranked() if each["case_id"] == record.get("case_id")]
        return []

    def _finals(self, problem: Problem, final: list[CaseRecord]) -> Iterator[Batch]:
        """Fills `final`. The best of many noisy times is a lucky one, so new ones decide, from one device."""
        supervisor = self._supervisor

        def keep(case: list[CaseRecord]) -> None:
            problem.learn(case)
            final.extend(filter(None, [fastest(case)]))

        ranked = problem.ranked()
        while ranked and not final:
            finalists, ranked = ranked[:_FINALISTS], ranked[_FINALISTS:]
            # A simulator repeats its times, so there the first will win.
            jobs = [
                self._job(problem, each["params"], "finalist", not (place and each["device"]["simulated"]))
                for place, each in enumerate(finalists)
            ]
            lane = supervisor.live_lanes[0]
            yield Batch(jobs.__iter__, keep, again_on=lane)
            if lane.dropped_out:  # a finalist that was not measured might have won
                supervisor.stopped.append(lane.dropped_out)
                final.clear()
                return

    def _record(self, problem: Problem, winner: CaseRecord) -> TuneRecord:
        assert winner["time"]
        record = TuneRecord(
            type="tune",
            run_id=self._supervisor.recorder.run_id,
            probe=self._plan.probe.id,
            space=problem.search.size,
            cases=problem.ran,
            case_id=winner["case_id"],
            variant=winner["variant"],
            time=winner["time"],
            device=winner["device"],
            params=self._telling(problem, winner["params"]),
            among=problem.among(),
            problem=problem.params,
            case_ids=list(problem.cases),
            gains=[
                Gain(variant=each["variant"], time=time, gain=duration(each) / duration(winner))
                for each in passing(yardsticks(winner, problem.records))
                if are_comparable(each, winner) and (time := each["time"])
            ],
        )
        if self._may_find_more and not are_alike(list(problem.cases.values()), []):
            record["unlike"] = True
        return record

    def _telling(self, problem: Problem, params: Params) -> Params:
        """Those that were swept, or are not the default. The next shell may lack the team's dispatch."""
        defaults = self._plan.defaults
        return {
            name: value
            for name, value in params.items()
            if name in (*problem.search.searched, *self._varying)
            or name not in defaults
            or repr(defaults[name]) != repr(value)
            or (name, value) == ("dispatch", "eth")
        }

    def _job(self, problem: Problem, point: Params, stage: str, with_shared: bool) -> Job:
        plan = self._supervisor.plan(0, [point])  # alone, so that a crash in planning it costs no other
        (case,) = plan.cases()
        if plan.failure:
            case = replace(case, id=self._ids.of(point), params=point)
        self._known.add(case.id)
        shown = [*self._varying, *problem.search.searched]
        label = params_text({name: point[name] for name in shown if name in point})
        return Job(plan, replace(case, without_shared=not with_shared), f"[{stage}] {label}")
