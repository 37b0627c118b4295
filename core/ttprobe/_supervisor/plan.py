"""Has a worker plan each probe's cases, and reads them back one at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ttprobe._contract.errors import NotReady, UsageError
from ttprobe._contract.messages import NeedsTarget, PlanCases, PlannedCase, Selection, decode
from ttprobe._contract.nouns import Target
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.records import Params
from ttprobe._contract.span import Grid
from ttprobe._contract.text import printable, value_text
from ttprobe._supervisor.lane import Lane
from ttprobe._supervisor.process import RequestFailed
from ttprobe._system.digest import case_id


@dataclass
class Plan:
    probe: ProbeRef
    path: Path
    """The cases stay on disk, so that the supervisor's memory does not grow with the sweep."""
    has_report: bool = False
    sources: dict[str, str] = field(default_factory=dict)
    unknown: dict[str, str] | None = None
    """The words that the probe has no use for; None if it could not be planned."""
    target: Target | None = None
    failure: RequestFailed | None = None
    """Why the probe could not be planned. It then has one case, which holds the failure."""

    grids: list[Grid] = field(default_factory=list)
    """For a search, in place of cases: the products to choose from."""
    defaults: Params = field(default_factory=dict)
    """For a search: the parameters that have just one value when they are not typed."""
    files: list[str] = field(default_factory=list)
    """The parameters that are paths."""
    targets: dict[str, Target | str] = field(default_factory=dict)

    def cases(self) -> Iterator[PlannedCase]:
        if self.failure:
            yield PlannedCase(
                case_id(self.probe.id, {}, []), {}, None, self.failure.status, self.failure.message
            )
            return
        with self.path.open("rb") as lines:
            yield from map(decode, lines)


def make_plan(
    lane: Lane, probe: ProbeRef, wanted: Selection | list[Params], dispatch: str, path: Path, *, expand: bool
) -> Plan:
    try:
        # The parameters are declared for the plain device, whichever dispatch the cases then use.
        if isinstance(target := lane.target(probe, "worker"), str):
            raise RequestFailed("skip", target)
        targets: dict[str, Target | str] = {"worker": target}
        while True:
            loaded = lane.load(probe)
            reply = lane.ask(PlanCases(wanted, expand, targets, dispatch, str(path)))
            if not isinstance(reply, NeedsTarget):
                break
            targets[reply.dispatch] = lane.target(probe, reply.dispatch)
    except RequestFailed as failure:
        return Plan(probe, path, failure=RequestFailed(failure.status, failure.message))
    for notice in reply.notices:
        lane.progress.notice(printable(notice), once=True)
    sources = {**loaded.sources, **reply.sources}
    has_report = loaded.has_report and not reply.all_unlisted
    grids = [
        {name: values or reply.grids[0][name] or [] for name, values in grid.items()} for grid in reply.grids
    ]
    return Plan(
        probe,
        path,
        has_report,
        sources,
        reply.unknown,
        target,
        grids=grids,
        defaults=reply.defaults,
        files=reply.files,
        targets=targets,
    )


def require_planned_target(lane: Lane, plan: Plan) -> None:
    """On unlike devices, a case's status and time would depend on which happened to be free."""
    if plan.target is None:
        return
    try:
        target = lane.target(plan.probe, "worker")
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
    unknown = [plan.unknown for plan in plans if plan.unknown is not None]
    for word, refusal in (unknown[0] if unknown else {}).items():
        if all(word in words for words in unknown):
            raise UsageError(
                f"{refusal} `probe show {plans[0].probe.file or plans[0].probe.id}` lists the parameters."
            )
