"""Follows a script's values from its uploads to what it reads back."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
import ttnn

from ttprobe import tt
from ttprobe.plugin import FIDELITY_PASSES
from ttprobe.tt import tensors_in
from ttprobe_ops.conclusion import Account, Drift, Step
from ttprobe_ops.judging import Asked, Exact, Judge, Reading, place_of
from ttprobe_ops.precision.kinds import SUMS
from ttprobe_ops.precision.stock import precision_of

_COPIES = ("from_torch", "as_tensor", "to_device", "from_device", "copy_host_to_device_tensor")


class ScriptJudge(Judge):
    """A transfer is not judged, but the chain of goldens starts from the values before it rounded them."""

    _latest: Drift | None = None

    def carry(self, op: tt.Op, result: Any) -> None:
        name = op.name.rpartition(".")[2]
        given = list(tensors_in([op.args, op.kwargs]))
        if name == "to_torch" and place_of(given[0]) in self._exact:
            self._read_back(Reading(given[0]))
        elif name in _COPIES and not (op.kwargs.get("cache_file_name") or op.kwargs.get("preprocess")):
            if "device_tensor" in op.kwargs and op.kwargs["device_tensor"] is given[0]:
                given.reverse()
            self._copied(op, given[0], given[1] if result is None else result)

    def so_far(self) -> Account:
        """Of a script that reads nothing back, the last op's output stands for its result."""
        return replace(self._account, drift=self._left_for_host or self._latest)

    @property
    def has_output(self) -> bool:
        return self._left_for_host is not None

    def _read_back(self, reading: Reading) -> None:
        if exact := self._known(reading):
            self._left_for_host = max(filter(None, [self._left_for_host, exact.drift]), key=_error)

    def _copied(self, op: tt.Op, source: Any, copy: ttnn.Tensor) -> None:
        self._exact.pop(place_of(copy), None)
        if isinstance(source, torch.Tensor):
            is_exact = str(source.dtype) == f"torch.{copy.dtype.name.lower()}" or copy.dtype == ttnn.float32
            if is_exact or not source.is_floating_point():
                return
            made = Reading(copy)
            if any(part.shape != source.shape for part in made.values):  # it is split over a mesh
                return
            original = source.detach().clone()
            if not (error := float((made.values[0] - original).norm() / original.double().norm())) > 0:
                return
            self._note_cause(
                step := Step(op.name, op.source), error, lambda: f"rounding to {copy.dtype.name.lower()}"
            )
            drift = replace(Drift.after(None, step, error, error, False), sources={step: 1.0})
            self._keep(made, Exact(made.digest, [original] * len(made.values), drift, made.owner))
        elif exact := self._exact.get(place_of(source)):
            made = Reading(copy)
            if made.digest == exact.digest:
                self._keep(made, replace(exact, owner=made.owner))

    def _explained(
        self, drift: Drift, asked: Asked, output: Reading, own: float, inputs: dict[int, Exact]
    ) -> Drift:
        """Errors are taken to add in quadrature. What is not the op's own is shared out among its inputs."""
        if not 0 < drift.error < math.inf:
            return drift
        # A sum carries its inputs' absolute errors, and a product their relative ones.
        is_sum = asked.op.name in SUMS or asked.op.name == "ttnn.concat"
        weights = [
            (each.drift, (each.drift.error * (float(each.values[0].norm()) if is_sum else 1)) ** 2)
            for each in inputs.values()
            if 0 < each.drift.error < math.inf
        ]
        total = sum(weight for _, weight in weights)
        added = min(own / drift.error, 1) ** 2 if total else 1
        sources: dict[Step, float] = defaultdict(float)
        for earlier, weight in weights if total else ():
            for step, share in earlier.sources.items():
                sources[step] += (1 - added) * share * weight / total
        if own:
            sources[step := Step(asked.op.name, asked.op.source)] += added
            self._note_cause(step, own, lambda: _cause(asked, output, own))
        return replace(drift, sources=sources)

    def _note_cause(self, step: Step, own: float, cause: Callable[[], str]) -> None:
        if own > self._account.causes.get(step, (0, ""))[0]:
            self._account.causes[step] = own, cause()

    def _keep(self, output: Reading, exact: Exact) -> None:
        """Indices start the chain anew: another token is another computation, and no error of this one.

        What they were chosen from counts as an output.
        """
        if output.values[0].is_floating_point():
            super()._keep(output, exact)
            self._latest = exact.drift if exact.drift.accuracy else self._latest
        else:
            self._left_for_host = max(
                filter(None, [self._left_for_host, self._latest]), key=_error, default=None
            )
            self._exact.pop(output.place, None)

    def _host_places(self) -> list[int]:
        """A convolution's weights wait on the host, however many they are."""
        on_host = [place for place in self._exact if isinstance(place, int)]
        weights = [place for place in on_host if self._exact[place].drift.step.name == "ttnn.from_torch"]
        return [
            *super()._host_places(),
            *(place for place in weights if _is_kernel(self._exact[place].owner)),
        ]


def _cause(asked: Asked, output: Reading, own: float) -> str:
    """What makes at least half of an op's own error, if that can be shown."""
    assert asked.expected
    exact, dtype = asked.expected[0][0].values, output.host.dtype
    if isinstance(dtype, ttnn.DataType) and exact.is_floating_point():
        rounded = ttnn.to_torch(ttnn.from_torch(exact.float(), dtype=dtype, layout=ttnn.TILE_LAYOUT))
        if 2 * (rounded.reshape(exact.shape) - exact).norm() >= own * exact.norm():
            return f"rounding its output to {dtype.name.lower()}"
    with contextlib.suppress(Exception):  # arguments that the error model cannot read
        cause = getattr(precision_of(asked.as_asked()), "cause", "")
        return f"multiplying at {cause}" if cause in FIDELITY_PASSES else cause
    return ""


def _error(drift: Drift) -> float:
    return drift.error


def _is_kernel(tensor: Any) -> bool:
    shape = tuple(tensor.shape)
    return (
        tensor.layout == ttnn.ROW_MAJOR_LAYOUT
        and len(shape) == 4
        and (shape[-1] < 32 or shape[:3] == (1, 1, 1))
    )
