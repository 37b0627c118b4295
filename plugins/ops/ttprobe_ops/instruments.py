"""The hooks: two instruments, scripts, and what is known of ops. Only the worker imports ttnn."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from ttprobe import Skip, hookimpl
from ttprobe.plugin import Call, Detail, Device, Instrument, Precision, Remark, TtnnDevice
from ttprobe_ops.conclusion import conclusion
from ttprobe_ops.scripts.telling import is_script


class Ops(Instrument):
    """Makes one more call, and judges and times each of its ops."""

    name = "ops"

    def __init__(self) -> None:
        self._first_results: dict[str, bytes] = {}
        self._wrong_at_once: dict[str, bool] = {}

    def profiles(self, device: Device) -> bool:
        return isinstance(device, TtnnDevice)

    @contextlib.contextmanager
    def around_case(self, device: Any) -> Iterator[None]:
        self._first_results, self._wrong_at_once = {}, {}
        if "ttnn" not in sys.modules:
            yield
            return
        from ttprobe_ops import prepared

        prepared.forget()
        with prepared.watching():
            yield

    def watch(self, device: Any, call: Call) -> Iterable[Remark]:
        """The ops of a later call can explain a wrong output only if that call gives the same one."""
        if call.name in self._first_results:
            self._wrong_at_once.setdefault(call.name, bool(call.wrong))
        elif "ttnn" in sys.modules:
            from ttprobe_ops.judging import digest

            self._first_results[call.name] = digest(call())
        return ()

    def inspect(self, device: Any, call: Call) -> Iterator[Detail | Remark]:
        if call.name not in self._first_results:
            raise Skip("the probe does not use ttnn")
        from ttprobe_ops.judging import digest
        from ttprobe_ops.walk import Walk

        walk = Walk(call)
        result = walk.through_call()
        if not (rows := walk.table.rows()):
            raise Skip("the call makes no ttnn op")
        yield Detail("ops", rows)
        repeats = self._wrong_at_once.get(call.name) and digest(result) == self._first_results[call.name]
        if walk.judge and (text := conclusion(walk.judge.account(result), call, bool(repeats))):
            yield Remark(text)


class L1(Instrument):
    """When an op finds no room in L1, adds to its error which tensors are there."""

    name = "l1"
    needs_values = False

    def is_default(self, device: Device) -> bool:
        return isinstance(device, TtnnDevice)

    def around_case(self, device: Any) -> contextlib.AbstractContextManager[Any]:
        if "ttnn" not in sys.modules:
            return contextlib.nullcontext()
        from ttprobe import tt
        from ttprobe_ops.holders import Holders

        return tt.around_ops(Holders(device).run)


@hookimpl
def instruments() -> list[type[Instrument]]:
    return [L1, Ops]


@hookimpl
def script(context: Any) -> int | None:
    if not is_script(context.params["probe"]):
        return None
    from ttprobe_ops.model.commands import run_script

    return run_script(context)


@hookimpl
def choices(call: Any) -> Iterable[dict[str, str]] | None:
    from ttprobe_ops.model.tuning import spaces

    return spaces.choices(call)


@hookimpl
def precision(op: Any) -> Precision | None:
    from ttprobe_ops.precision.stock import precision_of

    return precision_of(op)
