"""Shows each ttnn op that some code calls to a function, which makes the call."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ttnn

from ttprobe._worker.outputs import is_ttnn, tensors_in
from ttprobe._worker.precision import record_unknown

_OUR_FOLDERS = tuple(
    f"{folder}{os.sep}" for folder in (Path(ttnn.__file__).parent, Path(__file__).parents[2])
)
_OPERATION_CLASSES = (ttnn.decorators.FastOperation, ttnn.decorators.Operation)


@dataclass(frozen=True)
class Op:
    """One call of a ttnn op. It holds its tensors, so keep none longer than you must."""

    name: str
    """In full, starting with `ttnn.`."""
    operation: Any
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    file: str
    line: int
    """Of the innermost caller outside ttnn and ttprobe."""
    run: Callable[[], Any]

    @property
    def source(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"

    @property
    def tensors(self) -> list[ttnn.Tensor]:
        """Those among its arguments, in lists too."""
        return list(filter(is_ttnn, tensors_in([self.args, self.kwargs])))

    @property
    def addresses(self) -> set[int] | None:
        """Each number that its kernels may take for a tensor's address; None if that cannot be seen."""
        found = {each.buffer_address() for each in self.tensors if each.is_allocated() and each.device()}
        for argument in (*self.args, *self.kwargs.values()):
            if isinstance(argument, ttnn.ProgramDescriptor):
                found.update(_numbers(argument))
            elif "ProgramDescriptor" in type(argument).__name__:
                return None
        return found


class _State(threading.local):
    def __init__(self) -> None:
        self.handlers: list[Callable[[Op], Any]] = []
        self.inside = False


_state = _State()


@contextlib.contextmanager
def around_ops(handler: Callable[[Op], Any]) -> Iterator[None]:
    """Within it, each ttnn op becomes `handler(op)`, which returns `op.run()`.

    The ops that an op or a handler calls are not shown. Of two handlers, the later is nearer to the op.
    """
    _install()
    _state.handlers.append(handler)
    try:
        yield
    finally:
        _state.handlers.remove(handler)


@contextlib.contextmanager
def watching_work(handler: Callable[[Op], Any]) -> Iterator[None]:
    """For the error model. A trace that is replayed does work that no op shows."""
    replay = ttnn.execute_trace

    def noted(*args: Any, **kwargs: Any) -> Any:
        record_unknown()
        return replay(*args, **kwargs)

    ttnn.execute_trace = noted
    try:
        with around_ops(handler):
            yield
    finally:
        ttnn.execute_trace = replay


@functools.cache
def _install() -> None:
    for kind in _OPERATION_CLASSES:
        kind.__call__ = _shown(kind.__call__)


def _shown(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def call(operation: Any, /, *args: Any, **kwargs: Any) -> Any:
        if _state.inside or not _state.handlers:
            return original(operation, *args, **kwargs)
        run: Callable[[], Any] = functools.partial(original, operation, *args, **kwargs)
        caller = _caller()
        for handler in reversed(_state.handlers):
            op = Op(operation.python_fully_qualified_name, operation, args, kwargs, *caller, run)
            run = functools.partial(handler, op)
        _state.inside = True
        try:
            return run()
        except Exception as error:
            # An op's own error is the caller's, and must not seem to come from a handler's file.
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code is not original.__code__:
                frames = frames.tb_next
            error.__traceback__ = frames or error.__traceback__
            del frames  # it would tie this frame, and its tensors, into a cycle
            raise
        finally:
            _state.inside = False

    return call


def _caller() -> tuple[str, int]:
    frame = sys._getframe(1)
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_OUR_FOLDERS) or "__tracebackhide__" in frame.f_globals
    ):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def _numbers(program: ttnn.ProgramDescriptor) -> Iterator[int]:
    for buffer in program.cbs:
        with contextlib.suppress(AttributeError, RuntimeError):  # an older ttnn; a buffer over no tensor
            yield ttnn.get_cb_address(buffer)
    for kernel in program.kernels:
        yield from (*kernel.compile_time_args, *kernel.common_runtime_args)
        yield from (value for _, value in kernel.named_compile_time_args)
        yield from (int(value) for _, value in kernel.defines if value.isdecimal())
        for core in ttnn.corerange_to_cores(kernel.core_ranges) if len(kernel.runtime_args) else ():
            with contextlib.suppress(IndexError, RuntimeError):  # that core has none
                yield from kernel.runtime_args[core.x][core.y]
