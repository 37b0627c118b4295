"""Has a worker plan each probe's cases, and reads them back one at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ttprobe._contract.errors import NotReady, UsageError
from ttprobe._contract.messages import NeedsTarget, PlanCases, Planned, PlannedCase, decode
from ttprobe._contract.nouns import Target
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.text import printable, value_text
from ttprobe._supervisor.process import RequestFailed
from ttprobe._supervisor.runner import Runner
from ttprobe._system.case_ids import CaseIds


@dataclass
class Plan:
    probe: ProbeRef
    path: Path
    """The cases stay on disk, so that the supervisor's memory does not grow with the sweep."""
    reply: Planned = field(default_factory=lambda: Planned({}, [], {}))
    hooks: list[str] = field(default_factory=list)
    targets: dict[str, Target | str] = field(default_factory=dict)
    failure: RequestFailed | None = None
    """Why the probe could not be planned. It then has one case, which holds the failure."""

    @property
    def target(self) -> Target | None:
        return target if isinstance(target := self.targets.get("worker"), Target) else None

    def cases(self) -> Iterator[PlannedCase]:
        if self.failure:
            yield PlannedCase(
                CaseIds(self.probe.id).of({}), {}, None, self.failure.status, self.failure.message
            )
            return
        with self.path.open("rb") as lines:
            yield from map(decode, lines)


def make_plan(runner: Runner, probe: ProbeRef, request: PlanCases) -> Plan:
    path = Path(request.path)
    try:
        # The parameters are declared for the plain device, whichever dispatch the cases then use.
        if isinstance(target := runner.target(probe, "worker"), str):
            raise RequestFailed("skip", target)
        targets: dict[str, Target | str] = {"worker": target}
        while True:
            loaded = runner.load(probe)
            reply = runner.ask(replace(request, targets=targets))
            if not isinstance(reply, NeedsTarget):
                break
            targets[reply.dispatch] = runner.target(probe, reply.dispatch)
    except RequestFailed as failure:
        return Plan(probe, path, failure=RequestFailed(failure.status, failure.message))
    for notice in reply.notices:
        runner.progress.notice(printable(notice), once=True)
    reply = replace(reply, sources={**loaded.sources, **reply.sources})
    return Plan(probe, path, reply, loaded.hooks, targets)


def require_planned_target(runner: Runner, plan: Plan) -> None:
    """On unlike devices, a case's status and time would depend on which happened to be free."""
    if plan.target is None:
        return
    try:
        target = runner.target(plan.probe, "worker")
    except RequestFailed:  # the case will meet it too, and record it
        return
    if isinstance(target, Target) and _chip_text(target) != _chip_text(plan.target):
        raise NotReady(
            f"it is a {_chip_text(target)}, and the sweep was planned for a {_chip_text(plan.target)}. "
            "Give it a run of its own."
        )


def _chip_text(target: Target) -> str:
    return f"{target.arch} with {value_text(target.grid)} cores and {target.dram_banks} DRAM banks"


def refuse_unknown_words(plans: Sequence[Plan]) -> None:
    """A word must mean something to at least one probe of the run."""
    unknown = [plan.reply.unknown for plan in plans if not plan.failure]
    for word, refusal in (unknown[0] if unknown else {}).items():
        if all(word in words for words in unknown):
            raise UsageError(
                f"{refusal} `probe show {plans[0].probe.file or plans[0].probe.id}` lists the parameters."
            )
