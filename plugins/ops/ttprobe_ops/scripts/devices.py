"""Notes how the script opens its devices, and stands in for traces where the device has none."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import ttnn

from ttprobe_ops.scripts.journal import Journal
from ttprobe_ops.spelling import spell

_OPENERS = ("open_device", "CreateDevice", "CreateDevices", "open_mesh_device")
_OPTIONS = ("l1_small_size", "trace_region_size", "worker_l1_size", "num_command_queues")
_ROOM_FOR_OWN_TRACES = 192 << 20
"""Of a script that names no room, and so leaves it to ttnn."""


def is_mock() -> bool:
    return bool(os.environ.get("TT_METAL_MOCK_CLUSTER_DESC_PATH")) and not is_simulator()


def is_simulator() -> bool:
    return bool(os.environ.get("TT_METAL_SIMULATOR"))


def _wrap(name: str, wrapper: Callable[..., Any]) -> None:
    """`ttnn.name(...)` becomes `wrapper(original, ...)`, in each of ttnn's Python modules that has it."""
    original = getattr(ttnn, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    for path, module in list(sys.modules.items()):
        is_python = path.partition(".")[0] == "ttnn" and not path.startswith("ttnn._ttnn")
        if is_python and vars(module).get(name) is original:
            setattr(module, name, wrapped)


class Opened:
    """How the latest device was opened."""

    def __init__(
        self,
        journal: Journal,
        expected: str | None,
        trace_bytes: int = 0,
        on_open: Callable[[ttnn.MeshDevice], object] | None = None,
    ) -> None:
        """`expected` is the dispatch that the device was made ready for, if that is not ttnn's default.

        `trace_bytes` are added to the script's room for traces.
        """
        self._journal, self._expected, self._trace_bytes, self._on_open = (
            journal,
            expected,
            trace_bytes,
            on_open,
        )
        self._is_opening = False
        self._options: dict[str, str] = {}
        self._fabric: str | None = None
        self.dispatch = "worker"
        for name in _OPENERS:
            _wrap(name, self._open)
        _wrap("set_fabric_config", self._set_fabric)

    def requires(self, device: ttnn.MeshDevice | None) -> dict[str, str]:
        """As code, less the grid."""
        if device is None or device.get_num_devices() == 1:
            return dict(self._options)
        chips, columns = device.get_num_devices(), list(device.shape)[-1]
        fabric = {"fabric": spell(self._fabric)} if self._fabric else {}
        return {**self._options, "mesh": spell((chips // columns, columns)), **fabric}

    def _set_fabric(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        name = (args[0] if args else kwargs["config"]).name
        self._fabric = None if name == "DISABLED" else name
        return result

    def _open(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        given = kwargs
        if inspect.isfunction(original):
            given = inspect.signature(original).bind(*args, **kwargs).arguments
        config = given.get("dispatch_core_config")
        if self._is_opening:  # one of ttnn's openers calls another
            return original(*args, **kwargs)
        if self._trace_bytes:
            room = self._trace_bytes + (given.get("trace_region_size") or _ROOM_FOR_OWN_TRACES)
            by_name = given if inspect.isfunction(original) else kwargs
            args, kwargs = args if by_name is kwargs else (), {**by_name, "trace_region_size": room}
        self._is_opening = True
        try:
            device = original(*args, **kwargs)
        except Exception:
            why = _MOCK_WILL_NOT_OPEN if is_mock() else _CARD_WILL_NOT_OPEN
            self._journal.tell("note", text=_SIMULATOR_WILL_NOT_OPEN if is_simulator() else why)
            raise
        finally:
            self._is_opening = False
        if self._on_open and isinstance(device, ttnn.MeshDevice):
            self._on_open(device)
        # ttnn's own default depends on the cluster: an n300 and a T3K dispatch from Ethernet cores.
        usual = ttnn.DispatchCoreConfig().type.name.lower()
        self.dispatch = config.type.name.lower() if config else usual
        if is_mock() and self._expected is None and (usual, self.dispatch) == ("eth", "worker"):
            self._journal.tell("needs_dispatch", dispatch=self.dispatch)
            os._exit(0)  # such a mock was given the larger grid of ETH dispatch
        defaults = inspect.signature(ttnn.CreateDevice).parameters
        self._options = {
            name: spell(given[name])
            for name in _OPTIONS
            if name in given and given[name] != defaults[name].default
        }
        if config and config.axis != ttnn.DispatchCoreConfig(config.type).axis:
            written = f"ttnn.DispatchCoreConfig({spell(config.type)}, {spell(config.axis)})"
            self._options["dispatch_core_config"] = written
        return device


_CARD_WILL_NOT_OPEN = (
    "The script saw only the boards that --device names. For a mesh, name them all: card:0,1."
)
_SIMULATOR_WILL_NOT_OPEN = (
    "The simulator did not open as the script asked. It is one chip with worker dispatch: "
    "for a mesh or ETH dispatch, name a card or the mock with --device."
)
_MOCK_WILL_NOT_OPEN = (
    "The mock did not open as the script asked. For a mesh, use --device mock:p300 or mock:t3k; "
    "for ETH dispatch, mock:p150-12x10."
)


class Traces:
    """Counts the ops of a trace once for each replay."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._are_real = not (is_mock() or os.environ.get("TT_METAL_SLOW_DISPATCH_MODE"))
        self._ops: dict[str, Counter[int]] = {}
        self._numbers = itertools.count()
        self.recording: Counter[int] | None = None
        """The ops of the trace that is open."""
        self._is_ignoring = False
        for name, wrapper in (
            ("begin_trace_capture", self._begin),
            ("end_trace_capture", self._end),
            ("execute_trace", self._execute),
            ("release_trace", self._call_if_real),
        ):
            _wrap(name, functools.partial(self._unless_ignoring, wrapper))

    @contextlib.contextmanager
    def ignoring(self) -> Iterator[None]:
        """The traces within it are ours, and not the script's."""
        self._is_ignoring = True
        try:
            yield
        finally:
            self._is_ignoring = False

    def _unless_ignoring(self, wrapper: Any, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        return original(*args, **kwargs) if self._is_ignoring else wrapper(original, *args, **kwargs)

    @property
    def has_traced(self) -> bool:
        return bool(self._ops)

    @property
    def forbids_reading(self) -> bool:
        return self._are_real and self.recording is not None

    def _call_if_real(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return original(*args, **kwargs) if self._are_real else None

    def _begin(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        trace = original(*args, **kwargs) if self._are_real else ttnn.MeshTraceId(next(self._numbers))
        self.recording = self._ops[repr(trace)] = Counter()
        return trace

    def _end(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self.recording = None
        return self._call_if_real(original, *args, **kwargs)

    def _execute(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = self._call_if_real(original, *args, **kwargs)
        trace = args[1] if len(args) > 1 else kwargs["trace_id"]
        self._journal.tell("replayed", calls=list(self._ops.get(repr(trace), {}).items()))
        if not (self._are_real or is_mock()):
            self._journal.tell("note", text=_NO_REPLAY)
        return result


_NO_REPLAY = (
    "This device has no traces. Their ops ran once, as they were recorded, and replays were only counted: "
    "what the script read after a replay may be stale."
)
