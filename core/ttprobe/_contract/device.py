"""A device plugin: a `Device` lives in the supervisor, and opens a `Session` in the worker."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ttprobe._contract.nouns import Target
from ttprobe._contract.progress import Progress

OWN_DEVICE = "_TTPROBE_OWN_DEVICE"
"""The variable that describes its device to a process that opens it by itself."""


@dataclass(frozen=True)
class Setup:
    """How a device is opened. Cases with equal set-ups share a worker."""

    dispatch: str = "worker"
    grid: tuple[int, int] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """Options of `ttnn.open_device`, as plain data."""
    mesh: tuple[int, int] | None = field(default=None, repr=False)
    """(rows, columns) of chips; None for one chip."""
    fabric: str | None = field(default=None, repr=False)
    """Of a mesh, the name of a `ttnn.FabricConfig`."""
    opened: Any = field(default=None, repr=False, compare=False)
    """A handle that a script has opened. The session takes it, and opens none."""

    @property
    def chips(self) -> int:
        return self.mesh[0] * self.mesh[1] if self.mesh else 1


class Session:
    """An open device."""

    handle: Any = None
    """What hooks receive as `device`."""

    def target(self) -> Target:
        """The device as it was opened."""
        raise NotImplementedError

    def admit(self) -> None:
        """Called once a case's tensors are made. Raises `Skip` if the case is too large."""

    def foresee(self, trials: Sequence[Any], calls: int) -> None:
        """Called before each trial (with `name` and `variant`) is run so often. May raise `Skip`."""

    def run(self, name: str, call: Callable[[], Any]) -> Any:
        """Make one call of the variant `name`, wait for the device, and return the call's result."""
        return call()

    def elapsed(self) -> int | None:
        """Where cycles are counted: those in the kernels of the call that `run` is making, so far."""
        return None

    def spoil(self, result: Any) -> None:
        """Overwrite what the last `run` allocated, so that no later call can pass on a stale answer."""

    def measure(self, trials: Sequence[Any], quick: bool) -> Mapping[str, dict[str, Any]]:
        """The `time` of each variant by name; one that is left out has none.

        A trial has `name` and `call()`, and has been run twice.
        """
        return {}

    def prove(self) -> None:
        """Run a small op after a reset, and raise unless its answer is right."""

    def clean(self) -> bool:
        """Tidy up after a case. False if its memory is still held: the worker is then replaced."""
        return True

    def close(self) -> None:
        """Release the device."""

    def _cluster_descriptor(self) -> str:
        raise NotImplementedError


class Device:
    """A kind of device. Its module must import without ttnn."""

    name = ""
    summary = ""
    simulated = False
    stands_in_for_a_card = False
    """Whether it is the default device on a machine with no card."""
    timeout = 300.0
    """The default time limit of a case, in seconds."""
    cost_model_revision: int | None = None
    """Of a simulator's times; None counts as 1. Times of two revisions are never compared or mixed."""
    computes = True
    """False for one that only validates and compiles."""
    closing_seconds = 0.0
    """How long a worker that is being ended gets to close it."""

    def __init__(self, argument: str = "") -> None:
        self.argument = argument
        """What followed the colon in `--device name:argument`."""

    @classmethod
    def several(cls, argument: str) -> list[Device]:
        """The devices that `--device name:argument` names."""
        return [cls(argument)]

    @property
    def label(self) -> str:
        return f"{self.name}:{self.argument}" if self.argument else self.name

    def prepare(self, python: str, progress: Progress) -> dict[str, Any]:
        """Make the machine ready for a worker run by `python`, or raise `NotReady`.

        Returns fields for the run record, such as `versions`.
        """
        return {}

    def target(self, dispatch: str) -> Target | None:
        """What it offers; None if it must be opened to tell. Raises `Skip` for a dispatch that it lacks."""
        return None

    def largest_grid(self, target: Target) -> tuple[int, int]:
        """The largest grid that a case may require. It may be more than the device opens by default."""
        return target.grid

    def mesh_chips(self) -> int:
        """The most chips that it can open as one mesh. A case that needs more is a `skip`."""
        return 1

    def settle(self, wanted: Setup) -> Setup:
        """The set-up that serves `wanted`. Drop what makes no difference: more cases then share a worker."""
        return wanted

    def environment(self, setup: Setup, scratch: Path) -> Mapping[str, str | None]:
        """Changes to the worker's environment; None removes a variable. `scratch` is that worker's folder."""
        return {}

    def open(self, setup: Setup, scratch: Path) -> Session:
        """Open the device. Runs in the worker, on a new instance: only the environment carries over."""
        raise NotImplementedError

    def explain(self, status: str, log: str) -> tuple[str, str] | None:
        """A better status and message for a `crash` or `hang`, where the worker's log shows the cause."""
        return None

    def death(self, scratch: Path) -> str | None:
        """How a process that serves that worker has died, if one has. The case is then a `crash` at once."""
        return None

    def progress(self, scratch: Path) -> str | None:
        """How far that worker's case has come, in a few words. A text that changes shows that it moves."""
        return None

    def holder(self, log: str) -> str | None:
        """Who holds the device, if the log shows that opening it waits for another process."""
        return None

    def recover(self, may_reset: bool, progress: Progress) -> bool:
        """Make the device usable after a hang, or raise `NotReady`. True if it was reset."""
        return False

    def fetch(self, progress: Progress) -> str | None:
        """Download what it needs ahead of a run, and say where that is, or raise `NotReady`."""
        return None

    def record_fields(self) -> dict[str, str]:
        """More fields for a record's `device`, as they are now."""
        return {}

    def switch_to(self, setup: Setup) -> None:
        """The next worker has that set-up, and the last one has ended."""

    def default_dispatch(self) -> str:
        """The dispatch to make ready for a script, which opens the device itself."""
        return "worker"

    def keep_to_board(self) -> None:
        """Unless several cards were named, a mesh may take only this one's board."""

    def reset_targets(self) -> set[str]:
        """Names of all that its reset hits."""
        return set()

    def release_claims(self) -> None:
        """Give up what `prepare` took. The run's workers have ended."""

    def is_silicon(self) -> bool:
        return self.computes and not self.simulated

    @classmethod
    def is_present(cls) -> bool:
        """Whether the machine has this hardware, which is then the default device."""
        return False

    def status_line(self, python: str) -> str:
        """One line on its state. It downloads nothing, and raises `NotReady` with what is missing."""
        return self.summary

    @classmethod
    def diagnostics(cls) -> dict[str, Any]:
        """What the machine has of this hardware, for a bug report."""
        return {}

    def cluster_descriptor(self) -> Path | None:
        """The file that describes the chip to ttnn, if it is known without opening the device."""
        return None
