"""What a captured probe imports. `Replay` is public, and is described in docs/capture.md."""

from __future__ import annotations

import inspect
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import ttnn

from ttprobe import Case, Param, Skip, Target, Variant
from ttprobe.plugin import P150_GRID
from ttprobe.tt import tensors_in
from ttprobe_ops import prepared
from ttprobe_ops.capture.ranking import Entry, report, tune_words
from ttprobe_ops.capture.reference import comparable, expected_of, part
from ttprobe_ops.expected import Expected
from ttprobe_ops.golden import NoGolden
from ttprobe_ops.tensors import is_on_device

__all__ = ["Replay"]

Maker = Callable[[Any], Callable[[], Any]]
"""Puts an op's inputs on the device, and returns its call."""
_Grid = tuple[int, int]
_GUESSED = "right on guessed inputs, which says little of the script's own"
_WAS_WRONG = "right here, but a call of it was wrong in the script"


@dataclass(frozen=True)
class _Op:
    make: Maker
    entry: Entry
    requires: Mapping[str, Any]
    in_place: bool
    checked: bool
    failed: str | None
    doubt: str | None
    """Why a right output would prove too little."""
    same_grid: bool


@dataclass
class _Prepared:
    call: Callable[[], Any]
    chips: int
    expected: list[list[Expected]] = field(default_factory=list)
    """For each chip, its outputs."""
    no_reference: str | None = None


class Replay:
    """The cases of a captured probe, with a method for each hook."""

    def __init__(
        self, not_captured: Sequence[str] = (), dispatch: str | None = None, grid: _Grid | None = None
    ) -> None:
        self._grid = grid
        self._dispatch = {"dispatch": dispatch} if dispatch else {}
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
        guessed: bool = False,
        was_wrong: bool = False,
        same_grid: bool = False,
    ) -> Callable[[Maker], Maker]:
        def register(make: Maker) -> Maker:
            if make.__name__ in self._ops:
                raise ValueError(f"Two cases are named {make.__name__}. Rename one.")
            rank = 1 + sum(bool(op.entry.tune) for op in self._ops.values())
            words = tune and tune_words(tune, os.path.relpath(make.__code__.co_filename), rank)
            doubt = _WAS_WRONG if was_wrong else _GUESSED if guessed else None
            self._ops[make.__name__] = _Op(
                make,
                Entry(sources, calls, words),
                requires or {},
                in_place,
                checked,
                failed,
                doubt,
                same_grid,
            )
            return make

        return register

    def parameters(self) -> dict[str, Any]:
        sound = [name for name, op in self._ops.items() if not op.failed]
        op = Param(sound or list(self._ops), "the function that makes the call", list(self._ops))
        return {"op": op, **self._dispatch}

    def cases(self, given: Case) -> list[dict[str, Any]]:
        entry = self._ops[given.op].entry
        return [{"source": next(iter(entry.sources), None), "calls": entry.calls}]

    def requires(self, case: Case, target: Target | None = None) -> dict[str, Any]:
        """Every case gets the script's grid, unless the device is too small for that."""
        required = dict(self._ops[case.op].requires)
        if self._grid and target:
            grows = target.simulated and tuple(target.grid) == P150_GRID  # into an unharvested chip
            if grows or all(wanted <= own for wanted, own in zip(self._grid, target.grid, strict=True)):
                required["grid"] = tuple(map(max, self._grid, required.get("grid", self._grid)))
        return required

    def setup_tensors(self, device: ttnn.MeshDevice, case: Case) -> _Prepared:
        op = self._ops[case.op]
        if op.same_grid and self._grid and device.compute_with_storage_grid_size().x != self._grid[0]:
            raise Skip(f"its shards are laid out for a grid of {self._grid[0]} columns, as the script's was")
        prepared.forget()
        with prepared.watching():
            call = op.make(device)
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
            inconclusive=self._ops[case.op].doubt,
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
        entries = {name: op.entry for name, op in self._ops.items()}
        return report(results, entries, self._not_captured, program, self._grid)


def _inputs(call: Callable[[], Any]) -> list[ttnn.Tensor]:
    held = inspect.getclosurevars(call).nonlocals
    return [each for each in tensors_in(held) if is_on_device(each)]


def _comparable(result: Any, tensors: _Prepared) -> list[Any]:
    """The result's tensors, chip by chip, in the form of their references."""
    outputs = list(tensors_in(result))
    if not tensors.expected:
        return [part(output, chip) for chip in range(tensors.chips) for output in outputs]
    if len(outputs) < len(tensors.expected[0]):
        raise Skip(f"it gives {len(outputs)} tensors, and its golden function {len(tensors.expected[0])}")
    # Further outputs are such as a convolution's prepared weights.
    return [
        comparable(part(output, chip), expected)
        for chip, own in enumerate(tensors.expected)
        for output, expected in zip(outputs, own, strict=False)
    ]
