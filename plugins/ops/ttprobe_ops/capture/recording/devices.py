"""Notes how the script opens its devices, and stands in for traces where the device has none."""

from __future__ import annotations

import functools
import inspect
import itertools
import os
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import ttnn

from ttprobe_ops.capture.journal import Journal
from ttprobe_ops.capture.recording.spelling import spell

_OPENERS = ("open_device", "CreateDevice", "CreateDevices", "open_mesh_device")
_OPTIONS = ("l1_small_size", "trace_region_size", "worker_l1_size", "num_command_queues")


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

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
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
        self.dispatch = config.type.name.lower() if config else "worker"
        try:
            device = original(*args, **kwargs)
        except Exception:
            if is_mock():
                self._journal.tell("note", text=_WILL_NOT_OPEN)
            raise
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


_WILL_NOT_OPEN = (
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
        _wrap("begin_trace_capture", self._begin)
        _wrap("end_trace_capture", self._end)
        _wrap("execute_trace", self._execute)
        _wrap("release_trace", self._call_if_real)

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
