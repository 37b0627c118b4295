"""The nouns that a probe's hooks take and return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ttprobe._contract.chips import FEWEST_CORES, FIDELITY_PASSES
from ttprobe._contract.errors import suggest
from ttprobe._contract.tolerance import Tolerance


class Skip(Exception):
    """Raised by a hook for a case that does not fit. Say why, and what would."""


@dataclass(frozen=True)
class Param:
    """A parameter of a probe. A list as `default` is a sweep."""

    default: Any = None
    help: str = ""
    choices: Sequence[Any] | None = None
    parser: Callable[[str], Any] | None = None
    """Turns one typed value into plain data, or raises ValueError with the reason."""
    _: KW_ONLY
    comma_list: bool = False
    """`name=A,B` is the one value `("A", "B")` and not a sweep."""
    file: bool = False
    """The value is the path of an input file, whose content is part of the case's id."""
    problem: bool = field(default=False, compare=False)
    """It changes what is computed, as a shape does. A search takes each such problem by itself."""

    @classmethod
    def size(cls, target: Target, help: str = "the model's own, or cut down for a few cores") -> Param:
        """The choice of `model` or `small`. The default is `small` on fewer cores than any board has."""
        columns, rows = target.grid
        default = "small" if columns * rows < FEWEST_CORES else "model"
        return cls(default, help, ["model", "small"], problem=True)


@dataclass(frozen=True)
class Target:
    """What the device offers, known before any tensor is made."""

    arch: str
    grid: tuple[int, int]
    """The largest grid of worker cores, as (columns, rows)."""
    dram_banks: int
    simulated: bool
    l1_bytes: int
    """The L1 of one core that tensors and circular buffers can use."""
    chips: int = 1
    """The most chips that a mesh can have. The other fields are of one chip."""


@dataclass(frozen=True)
class Work:
    """What one call must do. The roofline is drawn from it."""

    flops: float = 0
    bytes: float = 0
    """Bytes that must cross to or from DRAM."""
    _: KW_ONLY
    cores: int | None = None
    """Cores that compute, on each chip; the whole grid by default."""
    fidelity: str = "HiFi4"

    def __post_init__(self) -> None:
        name = getattr(self.fidelity, "name", self.fidelity)  # a ttnn.MathFidelity will do
        if name not in FIDELITY_PASSES:
            raise ValueError(f"Work has no fidelity {name!r}. {suggest(str(name), FIDELITY_PASSES)}")
        if self.flops < 0 or self.bytes < 0 or (self.cores is not None and self.cores < 1):
            raise ValueError("Work needs flops and bytes of 0 or more, and at least one core.")
        object.__setattr__(self, "fidelity", name)


@dataclass(frozen=True)
class Variant:
    """A call without arguments, and how to judge it."""

    call: Callable[[], Any]
    _: KW_ONLY
    baseline: bool = False
    """The case's other variants show their time as a ratio to this one."""
    shared: bool = False
    """The same call in every case of a problem. A search compares with it, and does not repeat it."""
    tolerance: Tolerance | float | str | None = None
    known_fault: str | None = None
    """Why the output is wrong today. Wrong is then `xfail`, and right is `xpass`."""
    checked: bool = True
    """False for an ablation that is wrong on purpose: it is `unchecked`, and still shows its accuracy."""
    inconclusive: str | None = None
    """Why a right output proves too little, as on guessed inputs. Right is then `unchecked`; wrong fails."""
    work: Work | tuple[float, float] | None = None
    reset: Callable[[], object] | None = None
    """Runs before each checked call, to restore an in-place input or poison a reused output."""
    readback: Callable[[Any], Any] | None = None
    """Turns what the call returned into the tensors to check. It is not timed."""
    writes: Sequence[Any] = ()
    """Device tensors that the call changes on purpose, and does not return."""
    dtype: Any = None
    """The dtype that the output must have; for several outputs, one each."""


class Case(Mapping[str, Any]):
    """One value for each parameter, read as `case.rows` or `case["rows"]`."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        # Kept as attributes, so that a parameter called `values` or `items` wins over Mapping's method.
        self.__dict__.update({name: _frozen(value) for name, value in values.items()})

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The case has no parameter {name!r}. {suggest(name, self.__dict__)}")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("A case is read-only. Return what later hooks need from setup_tensors.")

    def __getitem__(self, name: str) -> Any:
        return self.__dict__[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__dict__)

    def __len__(self) -> int:
        return len(self.__dict__)

    def __hash__(self) -> int:
        return hash(frozenset(self.__dict__.items()))

    def __repr__(self) -> str:
        return f"Case({self.__dict__!r})"


def _frozen(value: Any) -> Any:
    """JSON turned the probe's tuples into lists; give them back, so that they can be cache keys."""
    return tuple(_frozen(item) for item in value) if isinstance(value, list) else value
