"""The records of a result file, as docs/results.md describes them.

A field that is not required is absent where it does not apply, or in a file of an earlier release.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from ttprobe._contract.profile import OpRecord, ProfileRecord
from ttprobe._contract.statuses import Status

FORMAT = 1

Params = dict[str, Any]
Digests = dict[str, str]
"""Path -> SHA-256."""


class _TimeBasics(TypedDict):
    value: float
    unit: str


class Time(_TimeBasics, total=False):
    method: str
    programs: int
    kernel_cycles: int
    min: float
    interval: list[float]
    samples: list[float]
    count: int
    lengths: list[int]
    stopped: str
    noisy: bool
    kernel_us: float
    clock_mhz: list[int]
    throttled: bool
    realtime_profiler: bool


class _DeviceBasics(TypedDict):
    kind: str
    simulated: bool


class DeviceRecord(_DeviceBasics, total=False):
    id: str | None
    arch: str
    grid: list[int]
    dram_banks: int
    mesh: list[int]
    fabric: str
    cost_model_revision: int
    board: str
    firmware: str
    driver: str
    pcie: str
    power_limit: str


class OutputRecord(TypedDict):
    shape: list[int]
    dtype: str


class _MeasurementBasics(TypedDict):
    name: str
    value: float | None
    unit: str
    better: Literal["lower", "higher"] | None


class MeasurementRecord(_MeasurementBasics, total=False):
    interval: list[float]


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


class _OutcomeBasics(TypedDict):
    variant: str | None
    status: Status
    message: str | None


class Outcome(_OutcomeBasics, total=False):
    """What became of one variant: the part of its record that the worker knows."""

    outputs: list[OutputRecord]
    accuracy: dict[str, Any] | None
    failure: dict[str, Any] | None
    time: Time | None
    work: dict[str, Any] | None
    roofline: dict[str, Any] | None
    metrics: dict[str, Any]
    saved: str | None
    repeat: RepeatRecord
    measurements: list[MeasurementRecord]
    measured_by: dict[str, str]
    """A measurement's name -> its instrument."""
    hazards: list[HazardRecord]
    attachments: list[AttachmentRecord]
    failed_instruments: list[str]
    ops: list[OpRecord]
    profile: ProfileRecord


class _CaseBasics(TypedDict):
    type: Literal["case"]
    run_id: str
    case_id: str
    probe: str
    params: Params
    device: DeviceRecord
    variants: list[str]
    baseline: bool


class CaseRecord(_CaseBasics, Outcome, total=False):
    log: str
    shared: bool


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


class _ReportBasics(TypedDict):
    type: Literal["report"]
    run_id: str
    probe: str


class ReportRecord(_ReportBasics, total=False):
    """It also holds whatever else the hook returned."""

    findings: list[str]
    tables: list[dict[str, Any]]
    figures: list[dict[str, Any]]
    error: str


class SourcesRecord(TypedDict):
    type: Literal["sources"]
    run_id: str
    probe: str
    files: Digests


class _TuneBasics(TypedDict):
    type: Literal["tune"]
    run_id: str
    probe: str
    space: int
    cases: int
    case_id: str
    variant: str | None
    time: Time
    device: DeviceRecord
    params: Params


class Gain(TypedDict):
    variant: str | None
    time: Time
    gain: float
    """Its time over the winner's."""


class TuneRecord(_TuneBasics, total=False):
    among: str
    problem: Params
    case_ids: list[str]
    gains: list[Gain]
    python: str
    unlike: bool


AnyRecord = RunRecord | CaseRecord | ReportRecord | SourcesRecord | TuneRecord
