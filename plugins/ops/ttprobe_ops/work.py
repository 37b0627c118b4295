"""The least that an op must do, from which its roofline follows."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import ttnn

from ttprobe import Work, tt
from ttprobe.tt import tensors_in
from ttprobe_ops.precision.arguments import compute_config, read
from ttprobe_ops.prepared import CONVOLUTIONS, outputs_of, restored
from ttprobe_ops.signatures import as_ttnn_reads
from ttprobe_ops.tensors import is_on_device

_READ_WHAT_THEY_GIVE = ("embedding", "gather", "slice", "__getitem__", "untilize_with_unpadding")
_TILE_PRODUCT_FLOPS, _PASS_CYCLES = 2 * tt.TILE**3, 16
_L1_BYTES_A_CYCLE = 128
"""What both NoCs of a Blackhole's core carry. Nothing writes a core's L1 faster."""

Roofline = Callable[[Work, dict[str, Any]], dict[str, Any] | None]


class Demand:
    """Made before the op runs, which may free its inputs."""

    def __init__(self, op: tt.Op) -> None:
        self._op, self._name = op, op.name.rpartition(".")[2]
        leading, named, _ = as_ttnn_reads(op.operation, op.args, op.kwargs)
        tensors = [each for each in tensors_in([leading, named]) if isinstance(each, ttnn.Tensor)]
        self._shapes = [tuple(tensor.shape) for tensor in tensors]
        self._dram = [_dram(tensor) for tensor in tensors]
        if op.name in CONVOLUTIONS:  # its weights may still be on the host
            weights = restored(op).kwargs["weight_tensor"]
            dtype = getattr(op.kwargs.get("conv_config"), "weights_dtype", None) or weights.dtype
            self._dram = [
                _dram(op.kwargs["input_tensor"]),
                {0: math.prod(weights.shape) * tt.tile_bytes(dtype) / tt.TILE**2},
            ]
        self._attended = _attended(op, self._shapes) if "scaled_dot_product" in op.name else None

    def roofline(
        self, result: Any, time: dict[str, Any], roofline: Roofline, fidelity: str | None, cores: int | None
    ) -> dict[str, Any] | None:
        """None if its work is not known. An op that neither multiplies nor uses DRAM is bound by `l1`."""
        outputs = [each for each in outputs_of(self._op, result) if is_on_device(each)]
        if not outputs or self._name == "generic_op":
            return None
        config = compute_config(self._op)
        usual = "HiFi4" if "conv" in self._name else "HiFi2" if self._attended else None
        fidelity = fidelity or (config.math_fidelity.name if config else usual)
        flops = self._flops(math.prod(outputs[0].shape)) if fidelity else 0
        if (moved := self._dram_bytes(outputs)) or flops:
            found = roofline(Work(flops, moved, cores=cores, fidelity=fidelity or "HiFi4"), time)
        else:  # as many cycles, in the roofline's terms
            cycles = sum(map(_bytes, outputs)) / _L1_BYTES_A_CYCLE
            found = roofline(Work(cycles / _PASS_CYCLES * _TILE_PRODUCT_FLOPS, fidelity="LoFi"), time)
            found = found and {"share": found["share"], "bound": "l1", "l1_floor": found["compute_floor"]}
        if not found or found["share"] > 1:  # it did less than its tensors suggest
            return None
        waits = time.get("traced") and 2 * time["kernel_cycles"] < time["value"]
        return {**found, "bound": "dispatch"} if waits else found

    def _flops(self, outputs: int) -> float:
        given = self._op.kwargs
        if self._name in ("linear", "matmul", "minimal_matmul"):
            return 2 * outputs * int(self._shapes[0][-2 if given.get("transpose_a") else -1])
        if self._name in ("conv1d", "conv2d"):
            window = math.prod(size) if isinstance(size := given["kernel_size"], (list, tuple)) else size
            return float(2 * outputs * window * given["in_channels"] / given.get("groups", 1))
        return 4 * outputs * self._attended[0] if self._attended else 0

    def _dram_bytes(self, outputs: list[ttnn.Tensor]) -> float:
        """Each tensor crosses once, or the part of it that the op needs."""
        inputs, written = [dict(each) for each in self._dram], [_dram(each) for each in outputs]
        if "cache" in self._name:  # only the new rows are read and written
            return sum(inputs[1].values()) + (_share(outputs[0], self._shapes[1]) if written[0] else 0)
        if self._name in _READ_WHAT_THEY_GIVE:
            inputs = [{at: min(size, _bytes(outputs[0])) for at, size in each.items()} for each in inputs]
        if self._attended:
            inputs[1:3] = [
                {at: size * self._attended[1] for at, size in each.items()} for each in inputs[1:3]
            ]
        if "rotary" in self._name:
            inputs = inputs[:1]
        return sum({at: size for each in (*inputs, *written) for at, size in each.items()}.values())


def positions(op: tt.Op) -> list[int] | None:
    """Where each user stands, for an op that attends to a cache up to there."""
    if not op.name.endswith("attention_decode"):
        return None
    tensor = op.kwargs.get("cur_pos_tensor")
    return list(op.kwargs.get("cur_pos") or ()) if tensor is None else read(tensor).flatten().tolist()


def _attended(op: tt.Op, shapes: list[tuple[int, ...]]) -> tuple[float, float]:
    """The keys that a query meets on average, and the share of the keys' tensor that is read."""
    users, _, length, _ = shapes[1]
    if found := positions(op):
        met = sum(max(position + 1, 0) for position in found)
        return met / len(found), min(met / (users * length), 1)
    is_causal = op.kwargs.get("is_causal", True) and "decode" not in op.name
    return (length / 2 if is_causal else length), 1


def _bytes(tensor: ttnn.Tensor) -> int:
    return int(tensor.buffer_num_pages() * tensor.buffer_page_size())


def _share(tensor: ttnn.Tensor, shape: tuple[int, ...]) -> float:
    return _bytes(tensor) * math.prod(shape) / math.prod(tensor.shape)


def _dram(tensor: ttnn.Tensor) -> dict[int, float]:
    """Its bytes by its address, if it lies there."""
    if not is_on_device(tensor):
        return {}
    is_in_dram = tensor.memory_config().buffer_type == ttnn.BufferType.DRAM
    return {tensor.buffer_address(): _bytes(tensor)} if is_in_dram else {}
