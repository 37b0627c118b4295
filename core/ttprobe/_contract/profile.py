"""The `ops` and `profile` fields of a case record, as docs/results.md describes them."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

Bound = Literal["reader", "compute", "writer", "launch"]
Processor = Literal["reader", "writer", "unpack", "math", "pack"]


class TensorRecord(TypedDict):
    shape: list[int]
    dtype: str
    placement: str


class _OpBasics(TypedDict):
    name: str
    source: str
    status: Literal["pass", "fail", "unchecked", "error"]


class OpRecord(_OpBasics, total=False):
    count: int
    """Of the calls that the row stands for; 1 if absent. Its time is their sum, its accuracy their worst."""
    message: str | None
    inputs: list[TensorRecord]
    outputs: list[TensorRecord]
    time: dict[str, Any] | None
    share: float
    accuracy: dict[str, Any] | None
    """Against its golden function, on the inputs that it got."""
    accumulated: dict[str, Any] | None
    """Against the golden functions of all the ops that led to it."""
    l1_bytes: int
    """The most that any core held while it ran."""
    fidelity: str
    cores: int
    roofline: dict[str, Any] | None


class LineRecord(TypedDict):
    source: str
    processor: Processor
    cycles: float
    share: float
    """Of that processor's cycles."""
    critical: int
    """Its cycles on the critical path."""
    call: str | None
    """The function of ttnn's kernel API in which most of them passed."""
    waiting: dict[str, float]
    """What it waited for -> cycles. The rest were busy."""


class ProcessorRecord(TypedDict):
    name: Processor
    busy: float
    waiting: dict[str, float]


class SlowestCore(TypedDict):
    core: list[int]
    cycles: float
    mean: float


class ProfileRecord(TypedDict):
    """Cycles are of one core: the mean over those that ran a kernel, summed over the call's programs."""

    bound: Bound
    summary: str
    advice: str | None
    cycles: float
    cores: int
    programs: int
    critical_path: dict[Bound, int]
    """The cycles of each that the call's end had to wait for. `launch` is before and after the kernels."""
    processors: list[ProcessorRecord]
    lines: list[LineRecord]
    """The limiting processor's first, the costliest on top."""
    engines: dict[str, float]
    """`matrix` and `vector` -> the share of the cycles in which it worked."""
    noc_bytes: int
    dram_bytes: int
    slowest_core: SlowestCore
