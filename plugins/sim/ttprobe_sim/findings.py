"""What the simulator reports, as the JSON that it writes."""

from __future__ import annotations

from typing import Literal, TypedDict

Site = tuple[str, tuple[int, ...]]
"""A kernel's ELF file, and an address in it followed by those of the calls that led there."""
Instruction = tuple[int, int, int]
"""The number of a core, that of one of its processors, and an offset into its kernel."""


class _FaultBasics(TypedDict):
    kind: str
    text: str
    """`{0}`, `{1}` and so on stand for the lines of `sites`. The first is the fault's source."""
    sites: list[Site | None]
    processor: str
    cores: list[str]
    did_harm: bool
    """Data was really lost, or used too early. Otherwise it is a risk, which this run may have escaped."""
    order: int
    """In which its launch's findings were made."""
    instructions: list[Instruction]
    """Those of its sites."""


class Fault(_FaultBasics, total=False):
    unless_tensor: tuple[int, int]
    """It is no fault if this span of L1 lies within one tensor, which the simulator cannot know."""
    buffer: int
    format: int


class Access(TypedDict):
    """What one instruction read or wrote of one bank, outside the circular buffers."""

    doing: str
    writes: bool
    site: Site | None
    processor: str
    core: str
    bank: str
    origin: int
    """The kernel's argument from which it worked the address out, or 0."""
    spans: list[tuple[int, int]]


class Checked(TypedDict):
    faults: list[Fault]
    suspects: list[Fault]
    """Unwritten data was read. That is a fault only if the output depends on it."""
    races: list[Fault]
    """Likewise, only if the output depends on the timing."""
    clues: list[Fault]
    """What a right kernel may do too, and which explains a wrong one."""
    lapses: list[Fault]
    """Likewise, but each explains only the faults that it can bring about."""
    uses: list[Fault]
    """Of the compute units' set-up. The second site is that which set it up, if this kernel did."""
    accesses: list[Access]
    """Each stands for all cores that ran its instruction."""
    unknown_kernels: bool


class SampledPlace(TypedDict):
    processor: str
    site: Site | None
    waiting: str
    """Empty while it is busy."""
    in_flight: int
    """The most transfers that were, as it began to wait."""
    most_waits: int
    """How often one core's processor had waited for the same thing, at most."""


class SampledProcessor(TypedDict):
    totals: tuple[int, int]
    """A part of the library's timeline: a place's number, its cycles, and those on the critical path."""
    spans: tuple[int, int]
    """Another part: a start, an end and a place's number."""
    end: int
    traffic: list[str]
    """What it gave the NoC, of `reads`, `writes`, `signals` and `multicasts`."""


class SampledCore(TypedDict):
    name: str
    engines: dict[str, int]
    processors: dict[str, SampledProcessor]
    """Those that ran a kernel."""


class Sampled(TypedDict):
    cores: list[SampledCore]
    places: list[SampledPlace]
    spans_until: int
    """There was no room for those that start from this cycle on."""
    bytes: dict[str, int]


class _LaunchBasics(TypedDict):
    phases: tuple[int, int, int]
    """The cycles before, in and after its kernels."""
    core_cycles: int
    end: int
    """On the chip's clock."""


class Launch(_LaunchBasics, total=False):
    checked: Checked
    sampled: Sampled


class _ProgressBasics(TypedDict):
    launch: int
    cycle: int
    last_work: int
    """The cycle in which data last moved."""


class Progress(_ProgressBasics, total=False):
    running: Fault
    """A kernel that is not seen to wait."""


class _StoppedBasics(TypedDict):
    blame: Literal["program", "misaligned", "undefined", "limit", "simulator", "deadlock"]
    text: str


class Stopped(_StoppedBasics, total=False):
    culprit: Fault
    has_faults: bool
    """Whether a custom kernel had made a mistake before that."""
    floor: int
    """No tensor lies below this in L1; 0 if that is not known."""
    checked: Checked
    """What the checks had found in that launch, without its accesses."""
    waits: list[Fault]
