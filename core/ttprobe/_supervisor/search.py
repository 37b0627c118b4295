"""A run whose cases a plugin chooses as it goes, where a sweep lists them beforehand."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar, cast

from ttprobe._contract.messages import CallHook, Request, Spell
from ttprobe._contract.nouns import Target
from ttprobe._contract.records import AnyRecord, CaseRecord, Params
from ttprobe._contract.statuses import FATAL
from ttprobe._contract.text import printable
from ttprobe._supervisor.plan import Plan
from ttprobe._supervisor.process import RequestFailed
from ttprobe._supervisor.schedule import Batch, Job, Schedule
from ttprobe._supervisor.supervisor import Supervisor
from ttprobe._system.case_ids import CaseIds
from ttprobe._system.discovery import the_only

Reply = TypeVar("Reply")


class CaseSource(Protocol):
    def start(self, space: Space) -> None:
        """Called before the result file is touched, so a `UsageError` leaves nothing behind."""

    def batches(self) -> Iterator[Batch]:
        """Each comes from `Space.batch`, and is run before the next is asked for."""


class Space:
    """One probe's cases, and the means to run them."""

    def __init__(self, supervisor: Supervisor, plan: Plan) -> None:
        self.probe = plan.probe.id
        grids = plan.reply.grids
        self.grids = [{name: each or grids[0][name] or [] for name, each in grid.items()} for grid in grids]
        """The space is the union of these products."""
        self.defaults = plan.reply.defaults
        """The parameters that have just one value when they are not typed."""
        self.problem_names = plan.reply.problem_names
        """The parameters that the probe marks with `problem=True`."""
        self.hooks = plan.hooks
        self.seed = supervisor.options.settings.seed
        self.progress = supervisor.progress
        self.unlisted: list[CaseRecord] = []
        """Why the probe listed no case for some values."""
        self._supervisor, self._plan = supervisor, plan
        self._ids = CaseIds(plan.probe.id, plan.reply.files)
        self._known = {case.id for case in plan.cases()}
        self._resumed = 0
        self._has_run = False

    @property
    def width(self) -> int:
        """How many jobs keep the devices and compilers busy; 0 once no device is left."""
        return self._supervisor.width

    def target(self, params: Params) -> Target | None:
        """What the device offers to that case."""
        target = self._plan.targets.get(params["dispatch"], self._plan.target)
        return target if isinstance(target, Target) else None

    def call(self, hook: str, calls: list[dict[str, Any]], otherwise: str) -> list[Any]:
        """What the hook returns for each set of arguments. If it fails, nothing, and `otherwise` is said."""
        return self._ask(CallHook(hook, calls), otherwise) or []

    def words(self, params: Params, names: list[str]) -> list[str] | None:
        """What `probe run` needs to run that case alone, with `names` among them. None if nothing does."""
        supervisor = self._supervisor
        return self._ask(Spell(params, names, supervisor.selection, self._plan.targets, supervisor.dispatch))

    def resume(self, find: Callable[[Params], Params | None]) -> list[list[CaseRecord]]:
        """The attempts in a resumed file at cases of this space, which `find` gives for a record's params.

        Where a case passed, and was later run again, the records that passed come first.
        """
        earlier, cases = self._supervisor.earlier, []
        if earlier is None:
            return []
        for case in earlier.attempts():
            # The id also covers the probe, the names that this space lacks, and the input files.
            if (found := find(case[0]["params"])) and self._ids.of(found) == case[0]["case_id"]:
                cases.append(case)
                self._note(case)
            elif case[0]["case_id"] in self._known and not self._plan.failure:
                self.unlisted += case
        self._resumed = len(cases)
        return [*earlier.replaced_passes({case[0]["case_id"] for case in cases}), *cases]

    def earlier_extras(self) -> list[dict[str, Any]]:
        """The plugins' own records in a resumed file."""
        return self._supervisor.earlier.extras if self._supervisor.earlier else []

    def job(self, params: Params, label: str, *, with_shared: bool = True) -> Job:
        plan = self._supervisor.plan(0, [params])  # alone, so that a crash in planning it costs no other
        (case,) = plan.cases()
        if plan.failure:
            case = replace(case, id=self._ids.of(params), params=params)
        self._known.add(case.id)
        return Job(plan, replace(case, without_shared=not with_shared), label)

    def will_run(self, job: Job) -> bool:
        """False for one that planning has turned down already."""
        return job.case.setup is not None or job.case.status in FATAL

    def batch(
        self, jobs: Sequence[Job], ended: Callable[[list[CaseRecord]], None], *, again: bool = False
    ) -> Batch:
        """`ended` gets each case's records. `again` is for cases that have run, to compare on one device."""

        def note(case: list[CaseRecord]) -> None:
            self._note(case)
            ended(case)

        again_on = self._supervisor.live_runners[0] if again else None
        return Batch(jobs.__iter__, note, is_last=again, again_on=again_on)

    def record(self, kind: str, fields: Mapping[str, Any]) -> None:
        """Add a record of the plugin's own type to the result file."""
        recorder = self._supervisor.recorder
        recorder.write(
            [cast(AnyRecord, {"type": kind, "run_id": recorder.run_id, "probe": self.probe, **fields})]
        )

    def _note(self, case: list[CaseRecord]) -> None:
        self._known.add(case[0]["case_id"])
        self._has_run |= any(record["status"] not in ("skip", "error") for record in case)

    def _ask(self, request: Request[Reply], otherwise: str = "") -> Reply | None:
        """A hook that only helps must not cost the run."""
        for runner in self._supervisor.live_runners[:1]:
            try:
                runner.load(self._plan.probe)
                return runner.ask(request)
            except RequestFailed as failure:
                if otherwise and failure.status != "skip":
                    self.progress.notice(printable(f"{otherwise}: {failure.message}"), once=True)
        return None


def search(supervisor: Supervisor, source: CaseSource) -> None:
    the_only(supervisor.probes, supervisor.options.probe)
    (plan,) = supervisor.plan_all(expand=False)
    source.start(space := Space(supervisor, plan))
    supervisor.case_ids = space._known
    supervisor.begin([plan], {plan.probe.id: 1} if plan.failure else {}, space._resumed, None)
    # The plan holds only what could not be planned, which is recorded as in a sweep.
    supervisor.work(Batch(Schedule([plan], None, supervisor.recorded).jobs, space.unlisted.extend))
    for batch in source.batches():
        supervisor.work(batch)
        if batch.again_on and batch.again_on.dropped_out:  # no other device may take its place
            supervisor.stopped.append(batch.again_on.dropped_out)
    supervisor.finish([plan] if space._has_run else [])
