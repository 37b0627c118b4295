"""Judges each op against its golden function: on the inputs that it got, and along a chain of goldens."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
import ttnn

from ttprobe import tt
from ttprobe.plugin import Call
from ttprobe.tt import tensors_in
from ttprobe_ops import prepared
from ttprobe_ops.conclusion import Account, Drift, Step, error_of
from ttprobe_ops.expected import Expected, expected_of
from ttprobe_ops.golden import NoGolden, values_of
from ttprobe_ops.tensors import chips_of, host_copy, is_on_device, with_tensors

_COARSE = ("BFLOAT8_B", "BFLOAT4_B", "FP8_E4M3")
_HOST_TENSORS_FOLLOWED = 16
"""Nothing says when one is no longer needed."""

_ByChip = list[list[Expected]]


class Reading:
    """A tensor as it was at one moment."""

    def __init__(self, tensor: Any) -> None:
        self.place = place_of(tensor)
        self.owner = None if is_on_device(tensor) else tensor
        """A host tensor's place is its `id`, which another may get once it is freed."""
        self.host = host_copy(tensor)
        self.chips = chips_of(self.host)
        self.values = [values_of(own).clone() for own in self.chips]
        hashed = hashlib.sha1(usedforsecurity=False)
        for values in self.values:
            hashed.update(values.contiguous().numpy())
        self.digest = hashed.digest()


def digest(result: Any) -> bytes:
    return b"".join(Reading(tensor).digest for tensor in _readable(result))


@dataclass
class Exact:
    """What a tensor would hold if every op so far had been its golden function."""

    digest: bytes
    """Of what it does hold, which tells when something else has written there."""
    values: list[torch.Tensor]
    drift: Drift
    owner: Any


@dataclass
class Asked:
    """An op before it runs, which may overwrite or free its inputs."""

    op: tt.Op
    inputs: dict[int, Reading] = field(default_factory=dict)
    expected: _ByChip | None = None
    why_not: str = ""

    def read(self, tensor: Any) -> Reading:
        if id(tensor) not in self.inputs:
            self.inputs[id(tensor)] = Reading(tensor)
        return self.inputs[id(tensor)]

    def goldens(self, values: Callable[[Reading], list[torch.Tensor]]) -> _ByChip:
        """Each chip computes on its own part of each tensor."""
        op, chip, by_chip = self.op, 0, []

        def part(tensor: Any) -> torch.Tensor:
            return _of_chip(values(self.read(tensor)), chip)

        while chip < max((len(reading.chips) for reading in self.inputs.values()), default=1):
            by_chip.append(expected_of(op, part))
            chip += 1
        return by_chip

    def as_asked(self) -> tt.Op:
        """The op with its inputs as they were, on the host."""

        def before(tensor: Any) -> Any:
            return self.inputs[id(tensor)].host if id(tensor) in self.inputs else tensor

        args, kwargs = with_tensors([self.op.args, self.op.kwargs], before)
        return replace(self.op, args=args, kwargs=kwargs)


class Judge:
    def __init__(self, call: Call, *, follows: bool = True) -> None:
        """Only one that `follows` the chain of goldens gives `accumulated`."""
        self._call, self._follows = call, follows
        self._exact: dict[Hashable, Exact] = {}
        self._left_for_host: Drift | None = None
        self._account = Account()

    def ask(self, op: tt.Op) -> Asked:
        asked = Asked(prepared.restored(op))
        try:
            asked.expected = asked.goldens(lambda reading: reading.values)
        except NoGolden as why:
            asked.why_not = str(why)
        return asked

    def answer(self, asked: Asked, result: Any) -> dict[str, Any]:
        """The `status`, `message`, `accuracy` and `accumulated` of its row."""
        try:
            if asked.expected is None:
                raise NoGolden(asked.why_not)
            # A convolution also returns its weights.
            outputs = [*map(Reading, _readable(result)[: len(asked.expected[0])])]
            fields = self._verdict(asked, asked.expected, outputs)
            if self._follows:
                fields["accumulated"] = self._follow(asked, asked.expected, outputs, fields["accuracy"])
        except NoGolden as why:
            fields = {"status": "unchecked", "message": str(why)}
        self._account.add(Step(asked.op.name, asked.op.source), fields["status"], fields["message"])
        return fields

    def passed_over(self, step: Step, why: str) -> None:
        self._account.add(step, "unchecked", why)

    def forget_freed(self, device: ttnn.MeshDevice | None) -> None:
        kept = set() if device is None else {(each.memory, each.address) for each in tt.allocations(device)}
        for place in self._exact.keys() - kept - {*self._host_places()}:
            del self._exact[place]

    def _host_places(self) -> list[int]:
        """Of the host tensors that are still followed."""
        return [place for place in self._exact if isinstance(place, int)][-_HOST_TENSORS_FOLLOWED:]

    def _explained(
        self, drift: Drift, asked: Asked, output: Reading, own: float, inputs: dict[int, Exact]
    ) -> Drift:
        """A subclass may add where the error came from."""
        return drift

    def _keep(self, output: Reading, exact: Exact) -> None:
        self._exact.pop(output.place, None)
        self._exact[output.place] = exact

    def account(self, result: Any) -> Account:
        followed = [tensor for tensor in _readable(result) if place_of(tensor) in self._exact]
        ends = [exact.drift for tensor in followed if (exact := self._known(Reading(tensor)))]
        self._account.drift = _worst([*ends, self._left_for_host])
        return self._account

    def _verdict(self, asked: Asked, expected: _ByChip, outputs: list[Reading]) -> dict[str, Any]:
        wrong, accuracy, undefined = self._compare(asked, expected, outputs)
        inputs = [values for reading in asked.inputs.values() for values in reading.values]
        if all(map(_is_finite, inputs)) and not all(_is_finite(v) for out in outputs for v in out.values):
            self._account.note_non_finite(Step(asked.op.name, asked.op.source))
        status, message = "fail" if wrong else "pass", wrong
        if wrong and any(values.is_floating_point() and values.isnan().any() for values in inputs):
            status, message = (
                "unchecked",
                "its input holds NaN, which the device does not carry as torch does",
            )
        elif undefined and not wrong:
            status = "unchecked"
            message = f"its golden function gives NaN or inf in {undefined:,} elements; the rest are right"
        return {"status": status, "message": message, "accuracy": accuracy}

    def _compare(
        self, asked: Asked, expected: _ByChip, outputs: list[Reading], *, alone: bool = True
    ) -> tuple[str | None, dict[str, Any] | None, int]:
        """Why the first wrong chip is wrong, the worst accuracy, and how many elements had no answer.

        The op's arithmetic sets the limits only where the error is of that op `alone`.
        """
        ops = [asked.as_asked()] if alone else []
        if len(outputs) != len(expected[0]):
            raise NoGolden(f"it returns {len(outputs)} tensors, and its golden function {len(expected[0])}")
        chips = max(len(output.chips) for output in outputs)
        wrong, accuracies, undefined = None, [], 0
        for chip in range(chips):
            aligned = [
                _aligned(asked, right, output, chip)
                for right, output in zip(_of_chip(expected, chip), outputs, strict=True)
            ]
            undefined += sum(count for _, count in aligned)
            actual = [_of_chip(output.chips, chip) for output in outputs]
            why, accuracy = self._call.judge(actual, [right for right, _ in aligned], ops)
            wrong = wrong or (why and (f"on chip {chip}, {why}" if chips > 1 else why))
            accuracies.append(accuracy)
        return wrong, max(accuracies, key=error_of), undefined

    def _known(self, reading: Reading) -> Exact | None:
        exact = self._exact.get(reading.place)
        return exact if exact and exact.digest == reading.digest else None

    def _follow(
        self, asked: Asked, expected: _ByChip, outputs: list[Reading], own: dict[str, Any] | None
    ) -> dict[str, Any] | None:
        """Takes the chain of goldens one op further, and returns the accuracy against it."""
        known = {id(each): exact for each in asked.inputs.values() if (exact := self._known(each))}
        for each in asked.inputs.values():
            if id(each) not in known and getattr(each.host.dtype, "name", None) in _COARSE:
                self._account.rounded_inputs.add(each.host.dtype.name.lower())

        def exact_values(reading: Reading) -> list[torch.Tensor]:
            if id(reading) not in known:
                return reading.values
            shape = reading.values[0].shape  # it may be a view
            return [values_of(values).reshape(shape) for values in known[id(reading)].values]

        try:
            expected = asked.goldens(exact_values) if known else expected
            wrong, accuracy, _ = self._compare(asked, expected, outputs, alone=False)
        except NoGolden:
            return None
        before = _worst([exact.drift for exact in known.values()])
        step = Step(asked.op.name, asked.op.source)
        drift = Drift.after(before, step, error_of(own), error_of(accuracy), bool(wrong))
        drift = self._explained(replace(drift, accuracy=accuracy), asked, outputs[0], error_of(own), known)
        for number, output in enumerate(outputs):
            values = [
                _aligned(asked, _of_chip(expected, chip)[number], output, chip)[0]
                for chip in range(len(output.chips))
            ]
            if output.values[0].is_floating_point():
                values = [each.double() for each in values]
            else:
                values = [each.to(output.values[0].dtype) for each in values]
            self._keep(output, Exact(output.digest, values, drift, output.owner))
            if isinstance(output.host, torch.Tensor):
                self._left_for_host = _worst([self._left_for_host, drift])
        return accuracy


def _aligned(asked: Asked, right: Expected, output: Reading, chip: int) -> tuple[torch.Tensor, int]:
    """A golden's tensor, with the op's values where they are as right or nothing is. Counts the latter."""
    actual = _of_chip(output.values, chip)
    expected, also_right = right.fitted(actual, output.host.dtype)
    expected = torch.where(also_right, actual.to(expected.dtype), expected)
    if _is_finite(expected):
        return expected, 0
    undefined = ~expected.isfinite() & (expected != actual) & ~(expected.isnan() & actual.isnan())
    if all(_is_finite(_of_chip(reading.values, chip)) for reading in asked.inputs.values()):
        undefined &= expected.isnan() | ~actual.isfinite()  # an overflow must show
    return torch.where(undefined, actual, expected), int(undefined.sum())


def _of_chip(parts: list[Any], chip: int) -> Any:
    """One part alone is every chip's."""
    if len(parts) > 1 and chip >= len(parts):
        raise NoGolden("its tensors lie on different numbers of chips")
    return parts[chip if len(parts) > 1 else 0]


def place_of(tensor: Any) -> Hashable:
    if not is_on_device(tensor):
        return id(tensor)
    return "L1" if "L1" in tensor.memory_config().buffer_type.name else "DRAM", tensor.buffer_address()


def _readable(result: Any) -> list[Any]:
    return [each for each in tensors_in(result) if isinstance(each, torch.Tensor) or each.is_allocated()]


def _is_finite(values: torch.Tensor) -> bool:
    return not values.is_floating_point() or bool(values.isfinite().all())


def _worst(drifts: list[Any]) -> Drift | None:
    return max(filter(None, drifts), key=lambda drift: drift.error, default=None)
