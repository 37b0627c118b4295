"""What a captured probe imports. `Replay` is public, and is described in docs/capture.md."""

from __future__ import annotations

import inspect
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import ttnn

from ttprobe import Case, Param, Skip, Variant
from ttprobe_ops.capture.ranking import Entry, report
from ttprobe_ops.capture.reference import Expected, expected_of, part
from ttprobe_ops.golden import NoGolden
from ttprobe_ops.tensors import is_on_device, tensors_in

__all__ = ["Replay"]

Maker = Callable[[Any], Callable[[], Any]]
"""Puts an op's inputs on the device, and returns its call."""


@dataclass(frozen=True)
class _Op:
    make: Maker
    entry: Entry
    requires: Mapping[str, Any]
    in_place: bool
    checked: bool
    failed: str | None


@dataclass
class _Prepared:
    call: Callable[[], Any]
    chips: int
    expected: list[list[Expected]] = field(default_factory=list)
    """For each chip, its outputs."""
    no_reference: str | None = None


class Replay:
    """The cases of a captured probe, with a method for each hook."""

    def __init__(self, not_captured: Sequence[str] = ()) -> None:
        self._ops: dict[str, _Op] = {}
        self._not_captured = list(not_captured)

    def case(
        self,
        *sources: str,
        calls: int = 1,
        requires: Mapping[str, Any] | None = None,
        tune: str | None = None,
        in_place: bool = False,
        checked: bool = True,
        failed: str | None = None,
    ) -> Callable[[Maker], Maker]:
        def register(make: Maker) -> Maker:
            if make.__name__ in self._ops:
                raise ValueError(f"Two cases are named {make.__name__}. Rename one.")
            entry = Entry(sources, calls, tune)
            self._ops[make.__name__] = _Op(make, entry, requires or {}, in_place, checked, failed)
            return make

        return register

    def parameters(self) -> dict[str, Param]:
        sound = [name for name, op in self._ops.items() if not op.failed]
        return {"op": Param(sound or list(self._ops), "the function that makes the call", list(self._ops))}

    def cases(self, given: Case) -> list[dict[str, Any]]:
        entry = self._ops[given.op].entry
        return [{"source": next(iter(entry.sources), None), "calls": entry.calls}]

    def requires(self, case: Case) -> dict[str, Any]:
        return dict(self._ops[case.op].requires)

    def setup_tensors(self, device: ttnn.MeshDevice, case: Case) -> _Prepared:
        call = self._ops[case.op].make(device)
        if not callable(call):
            raise TypeError(f"{case.op}() must return a call, such as `lambda: ttnn.exp(x)`.")
        return _Prepared(call, device.get_num_devices())

    def build_op(self, case: Case, tensors: _Prepared) -> Variant:
        inputs = _inputs(tensors.call) if self._ops[case.op].in_place else []
        originals = [tensor.cpu() for tensor in inputs]

        def reset() -> None:
            for original, tensor in zip(originals, inputs, strict=True):
                ttnn.copy_host_to_device_tensor(original, tensor)

        return Variant(
            tensors.call,
            reset=reset if inputs else None,
            readback=lambda result: _comparable(result, tensors),
            writes=inputs,
        )

    def reference(self, case: Case, tensors: _Prepared) -> Any:
        try:
            if not self._ops[case.op].checked:
                raise NoGolden("it has checked=False")
            tensors.expected = [expected_of(tensors.call, chip) for chip in range(tensors.chips)]
        except NoGolden as reason:
            tensors.no_reference = str(reason)
            return {}
        return [output.values for own in tensors.expected for output in own]

    def metrics(self, tensors: _Prepared) -> dict[str, str]:
        return {"no reference": tensors.no_reference} if tensors.no_reference else {}

    def report(self, results: list[dict[str, Any]]) -> dict[str, Any]:
        program = shlex.quote(os.environ.get("TTPROBE_COMMAND", "probe"))
        return report(
            results, {name: op.entry for name, op in self._ops.items()}, self._not_captured, program
        )


def _inputs(call: Callable[[], Any]) -> list[ttnn.Tensor]:
    held = inspect.getclosurevars(call).nonlocals
    return [each for each in tensors_in(held) if is_on_device(each)]


def _comparable(result: Any, prepared: _Prepared) -> list[Any]:
    """The result's tensors, chip by chip, in the form of their references."""
    outputs = list(tensors_in(result))
    if not prepared.expected:
        return [part(output, chip) for chip in range(prepared.chips) for output in outputs]
    if len(outputs) < len(prepared.expected[0]):
        raise Skip(f"it gives {len(outputs)} tensors, and its golden function {len(prepared.expected[0])}")
    # Further outputs are such as a convolution's prepared weights.
    return [
        expected.comparable(part(output, chip))
        for chip, own in enumerate(prepared.expected)
        for output, expected in zip(outputs, own, strict=False)
    ]
