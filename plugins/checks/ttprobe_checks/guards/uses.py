"""Which tensors some code hands to ttnn, and which of them it tells ttnn to write."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe_checks.guards.finding import Place, device_tensors, place_of

_LAUNCH_NOTHING = ("ttnn.allocate_tensor_on_device", "ttnn.deallocate", "ttnn.empty")
_READING_METHODS = ("cpu", "item", "to_list", "to_numpy", "to_torch", "to_torch_with_padded_shape")
_WRITTEN_KEYWORD = re.compile(r"persistent_|intermediate_|buffer_tensor$|(optional_)?output_tensor|out$")
"""ttnn's names for an output or a scratch tensor that the caller supplies."""


class Uses:
    """A handler of ops. A kernel may be given a tensor by its address alone."""

    def __init__(self) -> None:
        self.ops: list[str] = []
        """The first two that may launch a program."""
        self.written: set[Place | None] = set()
        """What stock ops were told to write."""
        self._addresses: set[int] = set()
        self._is_hidden = self._has_replayed = False

    def __call__(self, op: tt.Op) -> Any:
        addresses = op.addresses
        self._addresses |= addresses or set()
        self._is_hidden |= addresses is None
        if op.name not in _LAUNCH_NOTHING and len(self.ops) < 2:
            self.ops.append(op.name)
        launches = ttnn._ttnn.get_device_operation_id()
        result = op.run()
        if not op.name.endswith("generic_op"):
            has_launched = ttnn._ttnn.get_device_operation_id() != launches
            self.written.update(device_tensors({"": _targets(op, result if has_launched else None)}))
        return result

    @contextlib.contextmanager
    def of_a_call(self) -> Iterator[None]:
        def replay(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            self._has_replayed = True
            return original(*args, **kwargs)

        with _wrapped(ttnn, "execute_trace", replay), tt.around_ops(self):
            yield

    @contextlib.contextmanager
    def of_a_readback(self) -> Iterator[None]:
        def read(original: Callable[..., Any], tensor: ttnn.Tensor, *args: Any, **kwargs: Any) -> Any:
            if place := place_of(tensor):
                self._addresses.add(place[1])
            return original(tensor, *args, **kwargs)

        with contextlib.ExitStack() as stack:
            for name in filter(vars(ttnn.Tensor).__contains__, _READING_METHODS):
                stack.enter_context(_wrapped(ttnn.Tensor, name, read))
            stack.enter_context(tt.around_ops(self))
            yield

    @contextlib.contextmanager
    def of_traces(self) -> Iterator[None]:
        """Sees only the ops that are captured in a trace."""

        def begin(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            trace = original(*args, **kwargs)
            capture.enter_context(tt.around_ops(self))
            return trace

        def end(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            capture.close()
            return original(*args, **kwargs)

        with (
            contextlib.ExitStack() as capture,
            _wrapped(ttnn, "begin_trace_capture", begin),
            _wrapped(ttnn, "end_trace_capture", end),
        ):
            yield

    @property
    def may_have_replayed(self) -> bool:
        """A trace writes to tensors that no op names, and to those that were freed since its capture."""
        return self._has_replayed or not self.ops

    def names(self, place: Place) -> bool:
        return place[1] in self._addresses

    def may_name(self, place: Place) -> bool:
        return self.names(place) or self._is_hidden or self.may_have_replayed


def _targets(op: tt.Op, outputs: Any) -> list[Any]:
    """An op that works in place returns its target. So does a view, but that launches nothing."""
    name = op.name.rpartition(".")[2]
    if name.startswith("copy_host_to_device"):
        return op.tensors
    if name == "moreh_clip_grad_norm":
        return [op.args[:1], op.kwargs.get("inputs"), outputs]
    if name == "batch_norm" and op.kwargs.get("training"):
        return [op.kwargs.get("running_mean"), op.kwargs.get("running_var"), outputs]
    if op.kwargs.get("return_weights_and_bias") and outputs:
        return list(outputs[:1])
    return [outputs, *(value for keyword, value in op.kwargs.items() if _WRITTEN_KEYWORD.match(keyword))]


@contextlib.contextmanager
def _wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """For what is no op: `owner.name(...)` becomes `wrapper(original, ...)`."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))
    try:
        yield
    finally:
        setattr(owner, name, original)
