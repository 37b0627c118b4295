"""Searches each problem of a space, has the best few measured again, and records the winners."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from typing import Any

from ttprobe import UsageError
from ttprobe.commands import Batch, Job, Params, Space
from ttprobe.plugin import suggest
from ttprobe.records import part
from ttprobe.views import CaseRecord, count_text, params_text, printable
from ttprobe_tune.problem import Problem, split
from ttprobe_tune.ranking import fastest, key_of, rank
from ttprobe_tune.search import INITIAL_POINTS
from ttprobe_tune.sizes import telling_names

_FINALISTS = 3
_MOST_PROBLEMS = 1000
_MOST_FOUND_PROBLEMS = 32
"""For each that was marked. Each gets the whole budget, which nobody asked for."""


class Tuner:
    """A `CaseSource`."""

    def __init__(self, budget: int, names: Sequence[str] | None = None) -> None:
        """`names` are the parameters that define a problem, in place of those that the probe marks."""
        self._budget = budget
        self._asked_names = names
        self.names: list[str] = []
        """The parameters that define a problem."""
        self.problems: list[Problem] = []
        self.unlisted: list[CaseRecord] = []
        self._by_key: dict[str, Problem] = {}
        self._varying: list[str] = []

    def start(self, space: Space) -> None:
        self._space, self.unlisted = space, space.unlisted
        if space.grids:
            self._define_problems()
        for case in space.resume(self._find):
            self._learn(case)

    def batches(self) -> Iterator[Batch]:
        searched: list[Problem] = []
        while problem := next((each for each in self.problems if each not in searched), None):
            searched.append(problem)
            yield from self._search(problem)
            if not self._space.width:
                return
            if problem in self.problems:  # else it has been divided
                yield from self._conclude(problem)

    def telling(self, problem: Problem, params: Params) -> Params:
        """Those that were swept, or are not the default. The next shell may lack the team's dispatch."""
        defaults = self._space.defaults
        return {
            name: value
            for name, value in params.items()
            if name in (*problem.layout.searched, *self._varying)
            or name not in defaults
            or repr(defaults[name]) != repr(value)
            or (name, value) == ("dispatch", "eth")
        }

    def label(self, problem: Problem, params: Params) -> str:
        shown = [*self._varying, *problem.layout.searched]
        return params_text({name: params[name] for name in shown if name in params})

    def _define_problems(self) -> None:
        names = self._space.problem_names if self._asked_names is None else self._named(self._asked_names)
        if not self._divide(names, _MOST_PROBLEMS):
            raise UsageError(
                f"Each combination of {', '.join(names)} is a problem to tune by itself, and there are over "
                f"{_MOST_PROBLEMS:,}. Give them fewer values."
            )
        self._marked, self._most = names, min(_MOST_PROBLEMS, _MOST_FOUND_PROBLEMS * len(self.problems))
        if sum(problem.layout.size for problem in self.problems) == 1:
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
        return list(dict.fromkeys(name for grid in self._space.grids for name in grid))

    def _divide(self, names: list[str], most: int) -> bool:
        """Make a problem of each combination of those parameters, unless they are too many."""
        if (parts := split(self._space.grids, names, most)) is None:
            return False
        attempts = [attempt for problem in self.problems for attempt in problem.attempts]
        self.names = names
        self.problems = [Problem(params, grids, self._budget, self._space.seed) for params, grids in parts]
        self._by_key = {key_of(problem.params, names): problem for problem in self.problems}
        self._varying = [n for n in names if len({key_of(params, [n]) for params, _ in parts}) > 1]
        for attempt in attempts:
            self._learn(attempt)
        return True

    def _divides_anew(self, problem: Problem, *, more_to_come: bool) -> bool:
        """Where one problem's cases do different work, the parameters that cause it make more problems."""
        if self._asked_names is not None or problem.is_one_size:
            return False
        cases = [case for each in self.problems for case in each.cases.values()]
        swept = [
            name
            for name in self._parameters()
            if name not in self._marked and len({key_of(case[0]["params"], [name]) for case in cases}) > 1
        ]
        found = telling_names(cases, self._marked, swept, more_to_come=more_to_come)
        change = f"The tensors' sizes or the declared FLOPs change with {' and '.join(found or swept)}"
        if found and self._divide([*self._marked, *found], self._most):
            self._space.progress.notice(
                f"{change}, so {count_text(len(self.problems), 'problem')} are tuned apart. "
                "`--problem none` joins them."
            )
            return True
        if more_to_come and not found:
            return False
        raise UsageError(
            f"{change}, so the fastest case may only be the smallest, and there are too many problems to "
            "tune apart unasked. Give those that change the problem one value, or name them with --problem."
        )

    def _search(self, problem: Problem) -> Iterator[Batch]:
        space = self._space
        if not space.width or self._divides_anew(problem, more_to_come=True):
            return
        title = params_text({name: problem.params.get(name) for name in self._varying})
        which = printable(f" for {title}") if title else ""
        space.progress.step(f"Searching {count_text(problem.layout.size, 'configuration')}{which}")
        if problem.ran < self._budget and problem.layout.size > 1:
            self._choose_initial_points(problem)
        while space.width and (jobs := self._propose(problem, space.width)):
            yield space.batch(jobs, self._learn)
            if self._divides_anew(problem, more_to_come=True):
                return
        if space.width and not self._divides_anew(problem, more_to_come=False) and problem.is_cut_short:
            space.progress.notice(
                f"The search{which} ends early: of {len(problem.cases):,} cases, all but {problem.ran:,} "
                "were skipped, were refused or raised an error. Narrow the space, or raise --budget."
            )

    def _choose_initial_points(self, problem: Problem) -> None:
        defaults, searched = self._space.defaults, problem.layout.searched
        is_guided = "estimate" in self._space.hooks and problem.search.follow(self._estimates)
        if not is_guided and all(name in defaults for name in searched):
            problem.search.start_with({name: defaults[name] for name in searched})

    def _estimates(self, cases: list[Params]) -> list[float | None]:
        """Empty if the hook fails."""
        targets = list(map(self._space.target, cases))
        calls = [
            {"case": case, "target": target} for case, target in zip(cases, targets, strict=True) if target
        ]
        costs = self._advice(
            "estimate", calls, (int, float), "a number", "Searching without the probe's estimate"
        )
        each = iter(costs)
        return [next(each) if target else None for target in targets] if costs else []

    def _as_python(self, winner: CaseRecord) -> str | None:
        call = {"case": winner["params"], "variant": str(winner["variant"])}
        return next(iter(self._advice("as_python", [call], (str,), "text", "The winner has no Python")), None)

    def _advice(
        self, hook: str, calls: list[Params], kinds: tuple[type, ...], noun: str, otherwise: str
    ) -> list[Any]:
        answers = self._space.call(hook, calls, otherwise) if hook in self._space.hooks else []
        for answer in answers:
            if answer is not None and not isinstance(answer, kinds):
                why = f"{hook}() must return {noun} or None, not {type(answer).__name__}."
                self._space.progress.notice(f"{otherwise}: {why}", once=True)
                return []
        return answers

    def _propose(self, problem: Problem, width: int) -> list[Job]:
        # The first proposals need no measurement, so nothing is lost by making them all at once.
        room = max(width, INITIAL_POINTS - len(problem.cases)) if width > 1 else 1
        has_shared = any(record.get("shared") for case in problem.cases.values() for record in case)
        jobs: list[Job] = []
        waiting = 0
        while waiting < room and len(jobs) < room * INITIAL_POINTS and (point := problem.ask(waiting)):
            stage = f"{problem.ran + waiting + 1}/{min(self._budget, problem.layout.size)}"
            jobs.append(job := self._job(problem, point, stage, with_shared=not (has_shared or waiting)))
            waiting += self._space.will_run(job)
            if width == 1:
                break
        return jobs

    def _job(self, problem: Problem, params: Params, stage: str, with_shared: bool) -> Job:
        return self._space.job(params, f"[{stage}] {self.label(problem, params)}", with_shared=with_shared)

    def _find(self, params: Params) -> Params | None:
        problem = self._by_key.get(key_of(params, self.names))
        return problem.layout.find(params) if problem else None

    def _learn(self, case: list[CaseRecord]) -> None:
        problem = self._by_key[key_of(case[0]["params"], self.names)]
        problem.learn(case)
        if not fastest(case) and all(record["status"] == "pass" for record in case) and not problem.ranked():
            raise UsageError(
                f"{case[0]['device']['kind']} gave no time to compare. Tune on a device that gives times."
            )

    def _conclude(self, problem: Problem) -> Iterator[Batch]:
        earlier = self._earlier_winner(problem)
        winner = earlier or (yield from self._finals(problem))
        if not winner:
            return
        problem.result = result = problem.record(winner, self.telling(problem, winner["params"]))
        if code := self._as_python(winner):
            result["python"] = code
        if not earlier:
            self._space.record("tune", result)
        problem.words = self._space.words(winner["params"], [*result["params"]])

    def _earlier_winner(self, problem: Problem) -> CaseRecord | None:
        """If the file's last search of this problem chose among the same cases."""
        key = key_of(problem.params, self.names)
        for record in reversed(self._space.earlier_extras()):
            if (
                record["type"] == "tune"
                and key_of(part(record, "problem") or problem.params, self.names) == key
            ):
                if (record.get("among"), record.get("space")) != (problem.among(), problem.layout.size):
                    break
                return next((r for r in problem.ranked() if r["case_id"] == record.get("case_id")), None)
        return None

    def _finals(self, problem: Problem) -> Generator[Batch, None, CaseRecord | None]:
        """The best of many noisy times is a lucky one, so new ones decide, from one device."""
        contenders = problem.contenders()
        for first in range(0, len(contenders), _FINALISTS):
            finalists = contenders[first : first + _FINALISTS]
            if not (yield from self._measure(problem, finalists)):
                return None
            killed = [each for each in finalists if problem.rerun_failure(each) == "crash"]
            if killed and not (yield from self._measure(problem, killed)):
                return None
            measured = (fastest(problem.cases[each["case_id"]]) for each in finalists)
            winner = min(filter(None, measured), key=rank, default=None)
            lost = next(filter(problem.rerun_failure, finalists), None)
            if lost and (not winner or rank(lost) < rank(winner)):
                return None  # it was not shown to be wrong or slower, so no other may take its place
            if winner:
                return winner
        return None

    def _measure(self, problem: Problem, finalists: list[CaseRecord]) -> Generator[Batch, None, bool]:
        """False if the device gave out first."""
        before = len(problem.attempts)
        # A simulator repeats its times, so there the first will win.
        jobs = [
            self._job(problem, each["params"], "finalist", not (place and each["device"]["simulated"]))
            for place, each in enumerate(finalists)
            if self._space.width
        ]
        if self._space.width:
            yield self._space.batch(jobs, problem.learn, again=True)
        return len(problem.attempts) - before >= len(finalists)
