"""What the supervisor and a worker say to each other: one line of JSON for each message.

The supervisor sends a request. The worker sends events as it goes, and last an `Answer` or a `Refusal`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Generic, Literal, TypeVar

from ttprobe._contract.device import Setup
from ttprobe._contract.nouns import Target
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.records import Digests, Outcome, Params
from ttprobe._contract.settings import Settings
from ttprobe._contract.span import Span
from ttprobe._contract.statuses import Status

Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Selection:
    """Which cases were asked for."""

    words: list[str] = field(default_factory=list)
    values: Mapping[str, Any] = field(default_factory=dict)
    singles: list[str] = field(default_factory=list)
    """The text of each `--case`."""


@dataclass(frozen=True)
class PlannedCase:
    """It has a `setup`, or else the `status` and `message` that it gets without running."""

    id: str
    params: Params
    setup: Setup | None = None
    status: Status = "error"
    message: str | None = None
    without_shared: bool = False
    """A search has measured the problem's shared variants already."""


# Replies


@dataclass(frozen=True)
class Loaded:
    hooks: list[str]
    sources: Digests


@dataclass(frozen=True)
class ParamHelp:
    name: str
    defaults: list[Any]
    choices: list[Any] | None
    help: str


@dataclass(frozen=True)
class Description:
    parameters: list[ParamHelp]
    cases: list[Params] | None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Planned:
    unknown: dict[str, str]
    """Each word that the probe has no use for, and its refusal."""
    notices: list[str]
    sources: Digests
    grids: list[dict[str, list[Any] | Span | None]] = field(default_factory=list)
    """For a search, in place of cases: the products to choose from. None stands for the first's values."""
    defaults: Params = field(default_factory=dict)
    """For a search: the parameters that have just one value when they are not typed."""
    files: list[str] = field(default_factory=list)
    """The parameters that are paths."""
    all_unlisted: bool = False
    """The plan holds only why the probe listed no case."""
    problem_names: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NeedsTarget:
    """Planning must be asked for again, with the target of this dispatch."""

    dispatch: str


@dataclass(frozen=True)
class Finished:
    clean: bool
    """False if the case's device memory is still held."""


@dataclass(frozen=True)
class NeedsOptions:
    """The case must start again, on a device opened with these options."""

    options: dict[str, Any]
    why: str


# Requests


class Request(Generic[Reply]):
    pass


@dataclass(frozen=True)
class UseDevice(Request[None]):
    module: str
    name: str
    argument: str


@dataclass(frozen=True)
class Load(Request[Loaded]):
    probe: ProbeRef


@dataclass(frozen=True)
class Describe(Request[Description]):
    target: Target
    dispatch: str
    words: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PlanCases(Request[Planned | NeedsTarget]):
    """Has a `PlannedCase` written to `path` for each case of a selection, or each of a list of points."""

    wanted: Selection | list[Params]
    expand: bool
    targets: dict[str, Target | str]
    """For each dispatch, what the device offers or why it cannot."""
    dispatch: str
    path: str


@dataclass(frozen=True)
class Spell(Request[list[str] | None]):
    """Asks for the words that run one case alone."""

    params: Params
    named: list[str]
    """Those to spell out even where the case would run without."""
    asked: Selection
    """What the case was found among."""
    targets: dict[str, Target | str]
    dispatch: str


@dataclass(frozen=True)
class CallHook(Request[list[Any]]):
    """Once for each of `calls`, which are its arguments. A `Skip` gives None."""

    hook: str
    calls: list[dict[str, Any]]


@dataclass(frozen=True)
class Open(Request[Target]):
    setup: Setup
    scratch: str


@dataclass(frozen=True)
class ReadClusterDescriptor(Request[str]):
    pass


@dataclass(frozen=True)
class Prove(Request[None]):
    pass


@dataclass(frozen=True)
class RunCase(Request[Finished | NeedsOptions]):
    id: str
    params: Params
    settings: Settings
    computes: bool = True
    leave_out: list[str] = field(default_factory=list)
    """Variants that crashed or hung in an earlier attempt."""
    instruments: dict[str, str] = field(default_factory=dict)
    """Name -> the module of its plugin."""
    attach_to: str = ""
    save_to: str | None = None
    timed: bool = True
    without_shared: bool = False
    precision_modules: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Report(Request[dict[str, Any] | None]):
    path: str
    case_ids: list[str] | None = None
    """Only these, of the cases in the file."""


@dataclass(frozen=True)
class Close(Request[None]):
    pass


# Events


class Event:
    pass


@dataclass(frozen=True)
class Doing(Event):
    text: str
    variant: str | None = None
    renews_limit: bool = False
    """The case's time limit starts anew."""


@dataclass(frozen=True)
class AtInstrument(Event):
    name: str | None
    """None once the instrument has handed back."""


@dataclass(frozen=True)
class Offered(Event):
    """All the variants that the probe built."""

    names: list[str]


@dataclass(frozen=True)
class Chosen(Event):
    names: list[str]
    baselines: list[str]
    shared: list[str] = field(default_factory=list)
    known_faults: dict[str, str] = field(default_factory=dict)
    """Variant -> its declared fault."""


@dataclass(frozen=True)
class Notice(Event):
    text: str


@dataclass(frozen=True)
class Outcomes(Event):
    outcomes: list[Outcome]
    sources: Digests


@dataclass(frozen=True)
class Answer(Event):
    value: Any


@dataclass(frozen=True)
class Refusal(Event):
    kind: Literal["skip", "error", "usage", "not ready"]
    message: str


@dataclass(frozen=True)
class Exit(Event):
    """From the guard, once the worker is gone."""

    code: int | None


_TAG = "$message"
_KINDS = {
    name: kind for name, kind in list(globals().items()) if isinstance(kind, type) and is_dataclass(kind)
}


def encode(message: object) -> bytes:
    """JSON and not pickle, which could make the supervisor import a probe's classes."""
    return json.dumps(message, default=_tagged).encode() + b"\n"


def decode(line: bytes) -> Any:
    return json.loads(line, object_hook=_untagged)


def _tagged(value: object) -> dict[str, Any]:
    if not is_dataclass(value):
        raise TypeError(f"{type(value).__name__} is not plain data")
    return {_TAG: type(value).__name__, **vars(value)}


def _untagged(fields: dict[str, Any]) -> Any:
    if not (isinstance(tag := fields.get(_TAG), str) and tag in _KINDS):
        return fields
    del fields[_TAG]
    for pair in ("grid", "mesh"):  # of a Target or a Setup
        if fields.get(pair):
            fields[pair] = tuple(fields[pair])
    return _KINDS[tag](**fields)
