"""The records of a result file, as docs/results.md describes them.

A field that is not required is absent where it does not apply.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict

from ttprobe._contract.statuses import Status

if TYPE_CHECKING:
    from typing_extensions import NotRequired

FORMAT = 1
TIMELINE, SOURCES = "timeline.json", "sources.json"
"""The attachments that go with a `profile`."""

Params = dict[str, Any]
Digests = dict[str, str]
"""Path -> SHA-256."""


class Time(TypedDict):
    value: float
    unit: str
    method: NotRequired[str]
    programs: NotRequired[int]
    kernel_cycles: NotRequired[int]
    traced: NotRequired[bool]
    min: NotRequired[float]
    interval: NotRequired[list[float]]
    samples: NotRequired[list[float]]
    count: NotRequired[int]
    lengths: NotRequired[list[int]]
    stopped: NotRequired[str]
    noisy: NotRequired[bool]
    kernel_us: NotRequired[float]
    clock_mhz: NotRequired[list[int]]
    throttled: NotRequired[bool]
    realtime_profiler: NotRequired[bool]


class DeviceRecord(TypedDict):
    kind: str
    simulated: bool
    id: NotRequired[str | None]
    arch: NotRequired[str]
    grid: NotRequired[list[int]]
    dram_banks: NotRequired[int]
    mesh: NotRequired[list[int]]
    fabric: NotRequired[str]
    cost_model_revision: NotRequired[int]
    board: NotRequired[str]
    firmware: NotRequired[str]
    driver: NotRequired[str]
    pcie: NotRequired[str]
    power_limit: NotRequired[str]


class OutputRecord(TypedDict):
    shape: list[int]
    dtype: str


class MeasurementRecord(TypedDict):
    name: str
    value: float | None
    unit: str
    better: Literal["lower", "higher"] | None
    interval: NotRequired[list[float]]


class HazardRecord(TypedDict):
    kind: str
    message: str
    source: str | None


class AttachmentRecord(TypedDict):
    name: str
    path: str


class RepeatRecord(TypedDict):
    calls: int
    wrong: int | None
    differed: int | None


class Outcome(TypedDict):
    """What became of one variant: the part of its record that the worker knows."""

    variant: str | None
    status: Status
    message: str | None
    outputs: NotRequired[list[OutputRecord]]
    input_elements: NotRequired[int]
    reference_norm: NotRequired[float]
    accuracy: NotRequired[dict[str, Any] | None]
    failure: NotRequired[dict[str, Any] | None]
    time: NotRequired[Time | None]
    work: NotRequired[dict[str, Any] | None]
    roofline: NotRequired[dict[str, Any] | None]
    metrics: NotRequired[dict[str, Any]]
    saved: NotRequired[str | None]
    log: NotRequired[str]
    repeat: NotRequired[RepeatRecord]
    measurements: NotRequired[list[MeasurementRecord]]
    measured_by: NotRequired[dict[str, str]]
    """A measurement's name -> its instrument."""
    hazards: NotRequired[list[HazardRecord]]
    attachments: NotRequired[list[AttachmentRecord]]
    failed_instruments: NotRequired[list[str]]
    ops: NotRequired[list[dict[str, Any]]]
    profile: NotRequired[dict[str, Any]]
    model: NotRequired[dict[str, Any]]


class CaseRecord(Outcome):
    type: Literal["case"]
    run_id: str
    case_id: str
    probe: str
    params: Params
    device: DeviceRecord
    variants: list[str]
    baseline: bool
    shared: NotRequired[bool]


class Shard(TypedDict):
    index: int
    count: int
    sweep: str


class RunRecord(TypedDict):
    """It also holds each of `Settings`, what the device's `prepare` returned, `environment` and `resumes`."""

    type: Literal["run"]
    format: int
    run_id: str
    started: str
    host: str
    command: list[str]
    note: str | None
    instruments: list[str] | None
    device: DeviceRecord
    versions: dict[str, str]
    ttnn: dict[str, str] | None
    git: dict[str, Any] | None
    planned: dict[str, int]
    shard: Shard | None


class ReportRecord(TypedDict):
    """It also holds whatever else the hook returned."""

    type: Literal["report"]
    run_id: str
    probe: str
    findings: NotRequired[list[str]]
    tables: NotRequired[list[dict[str, Any]]]
    figures: NotRequired[list[dict[str, Any]]]
    error: NotRequired[str]


class SourcesRecord(TypedDict):
    type: Literal["sources"]
    run_id: str
    probe: str
    files: Digests


AnyRecord = RunRecord | CaseRecord | ReportRecord | SourcesRecord
"""A plugin may add records of other types."""
