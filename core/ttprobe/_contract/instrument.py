"""An instrument looks inside a call, and yields what it finds."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ttprobe._contract.device import Device, Session
from ttprobe._contract.nouns import Variant, Work
from ttprobe._contract.records import HazardRecord


@dataclass(frozen=True)
class Measurement:
    """A number about one variant. Every view shows it, and a comparison gates on it if it has `better`."""

    name: str
    value: float
    unit: str = ""
    better: Literal["lower", "higher"] | None = None
    _: KW_ONLY
    interval: tuple[float, float] | None = None
    """The 95% interval of a value that scatters."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip() and isinstance(self.unit, str)):
            raise TypeError(f"A Measurement's name and unit are text, not {self.name!r} and {self.unit!r}.")
        if self.better not in ("lower", "higher", None):
            raise ValueError(f"A Measurement's better is 'lower', 'higher' or None, not {self.better!r}.")
        if not _is_number(self.value):
            raise TypeError(f"The measurement {self.name!r} must be one number, not {self.value!r}.")
        if self.interval is not None and not (
            len(self.interval) == 2 and all(map(_is_number, self.interval))
        ):
            raise TypeError(f"The interval of {self.name!r} must be (low, high), not {self.interval!r}.")


@dataclass(frozen=True)
class Hazard:
    """Something that the call did wrong. It makes the variant `fail`, or explains its `hang`."""

    kind: str
    message: str
    source: str | None = None
    """The user's own `file:line`."""

    def _recorded(self) -> HazardRecord:
        source = None if self.source is None else str(self.source)
        return HazardRecord(kind=str(self.kind), message=str(self.message), source=source)


@dataclass(frozen=True)
class Attachment:
    """Bulky data, such as a timeline. It becomes a file beside the result file, which names it."""

    name: str
    content: bytes | str

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name and isinstance(self.content, (bytes, str))):
            raise TypeError("An Attachment takes a file's name, and its content as bytes or text.")


@dataclass(frozen=True)
class Remark:
    """Something worth knowing that is no fault. It joins the record's message."""

    text: str


@dataclass(frozen=True)
class Detail:
    """Plain data: the record's `ops` or `profile`, which the views draw, or more fields of its `time`."""

    field: Literal["ops", "profile", "time"]
    content: Any

    def __post_init__(self) -> None:
        if self.field not in ("ops", "profile", "time"):
            raise ValueError(f"A Detail's field is 'ops', 'profile' or 'time', not {self.field!r}.")


Finding = Measurement | Hazard | Attachment | Remark | Detail


class Judgement(NamedTuple):
    wrong: str | None
    """Why it is out of tolerance, if it is."""
    accuracy: dict[str, Any] | None


class Call:
    """The variant that an instrument examines."""

    name: str
    variant: Variant
    tensors: Any
    """What the case's `setup_tensors` returned."""
    session: Session
    strict: bool
    """Whether `--strict` was given."""
    wrong: str | None
    """Why its output was out of tolerance, in the checks so far."""
    accuracy: dict[str, Any] | None
    """The record's `accuracy` so far: that of the check that failed, else of the first."""
    has_reference: bool

    def __call__(self, *, reset: bool = True) -> Any:
        raise NotImplementedError

    def reset(self) -> None:
        raise NotImplementedError

    def read(self, result: Any) -> list[Any]:
        """What would be checked of a call's result, as numpy arrays."""
        raise NotImplementedError

    def before_each_reset(self, undo: Callable[[], object]) -> None:
        """For the rest of the case, call `undo` before any variant is reset for a call."""
        raise NotImplementedError

    def judge(self, result: Any, expected: Any, ops: Sequence[Any] = ()) -> Judgement:
        """Judge other tensors by the default rule. `ops` are the `tt.Op`s that computed them."""
        raise NotImplementedError

    def time(self, part: Callable[[], Any]) -> dict[str, Any] | None:
        """The `time` of another call, sampled as with `--quick`. It is made many times on a card."""
        raise NotImplementedError

    def roofline(self, work: Work, time: dict[str, Any]) -> dict[str, Any] | None:
        """The `roofline` of one chip that did this work in this time."""
        raise NotImplementedError


class Instrument:
    """The supervisor and each worker make an instance of their own. Its module must import without ttnn."""

    name = ""
    run_flag = run_flag_help = ""
    """A flag of `probe run` that turns it on, without the dashes."""
    changes_times = False
    """Whether its `environment` compiles code into the kernels. The run and its views then say so."""

    required = False
    """True for a check that a `pass` depends on. No case is run again without it."""

    needs_values = True
    """False if it also works on a device that computes nothing, and can then be on there by default."""

    allows_timing = True
    """False if times mean nothing while it is on. None is then taken."""

    allows_compiling_ahead = True
    """False if the device that compiles coming cases does not open in its `environment`."""

    hang_advice = ""
    """A sentence on how to turn it on. A hang that nothing explains gets it, where `prepare` would agree."""

    # In the supervisor

    def is_default(self, device: Device) -> bool:
        """Whether it is on for this device without `--with`."""
        return False

    def profiles(self, device: Device) -> bool:
        """Whether a run that profiles turns it on for this device."""
        return False

    def prepare(self, device: Device) -> None:
        """Raise `UsageError` if it cannot work on this device."""

    def environment(self, scratch: Path) -> Mapping[str, str | None]:
        """Changes to a worker's environment; None removes a variable. `scratch` is that worker's folder."""
        return {}

    def poll(self, scratch: Path) -> None:
        """Called a few times a second while that worker is busy, such as to keep a log small."""

    def explain_hang(self, scratch: Path, log: str) -> Iterable[Hazard]:
        """Say why a case hangs, before its worker is ended."""
        return ()

    def explain_crash(self, scratch: Path, log: str) -> Iterable[Hazard]:
        """Say what a call did that ended its worker. With a hazard, the `crash` is a `fail`."""
        return ()

    # In the worker

    def around_case(self, device: Any) -> contextlib.AbstractContextManager[Any]:
        """Stand around a case's hooks and calls, up to its timing."""
        return contextlib.nullcontext()

    def watch(self, device: Any, call: Call) -> Iterable[Finding]:
        """Stand around a checked call. `call` makes it, once; what it returns is then judged."""
        return ()

    def inspect(self, device: Any, call: Call) -> Iterable[Finding]:
        """Examine a variant after it was checked and timed.

        `call()` resets it, calls it, waits for the device and returns its result. `call(reset=False)` leaves
        the reset out.
        """
        return ()


def hazard_text(hazard: HazardRecord) -> str:
    message = " ".join(hazard["message"].split()) or hazard["kind"]
    return f"{message} [{hazard['source']}]" if hazard["source"] else message


def _is_number(value: Any) -> bool:
    """Scalars of numpy and torch count too."""
    return type(value.tolist() if hasattr(value, "tolist") else value) in (int, float)
