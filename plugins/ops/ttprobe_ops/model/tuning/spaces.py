"""Candidates for convolutions, attention and activations. Each is built on the best one so far."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ttnn

from ttprobe import Target, tt
from ttprobe_ops.model.tuning.orders import Changes
from ttprobe_ops.precision.arguments import compute_config
from ttprobe_ops.repeating import copy_of
from ttprobe_ops.signatures import DESTINATIONS
from ttprobe_ops.spelling import spell

_APPROXIMATED = ("ttnn.gelu", "ttnn.exp", "ttnn.erf", "ttnn.tanh", "ttnn.rsqrt")
_LAYOUTS = ("HEIGHT_SHARDED", "BLOCK_SHARDED", "WIDTH_SHARDED")


@dataclass
class Tunable:
    """What the hook `choices` is asked about."""

    op: tt.Op
    target: Target
    matmul: str | None
    """Of a matmul, its words as a captured probe has them."""
    may_lose_accuracy: bool
    memory: Callable[[], str]
    """The code of its output's memory config, which no candidate may change."""
    has_won: Callable[[], bool]
    """Whether the latest candidate is the best so far."""


def choices(call: Tunable) -> Iterator[Changes] | None:
    op = call.op
    if any(DESTINATIONS.fullmatch(word) and value is not None for word, value in op.kwargs.items()):
        return None
    if op.name == "ttnn.conv2d" and op.kwargs["weight_tensor"].layout == ttnn.ROW_MAJOR_LAYOUT:
        return _convolution(call)  # weights that are prepared fit only the config that they were made for
    if op.name.endswith(("scaled_dot_product_attention", "scaled_dot_product_attention_decode")):
        return _attention(call)
    if op.name in _APPROXIMATED and call.may_lose_accuracy and len(op.args) == 1:
        return iter([{"fast_and_approximate_mode": "True"}])
    return None


def _compute(fidelity: str, float32_sums: bool, approximates: bool = True) -> str:
    return (
        f"ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.{fidelity}, "
        f"math_approx_mode={approximates}, fp32_dest_acc_en={float32_sums}, packer_l1_acc=True)"
    )


def _convolution(call: Tunable) -> Iterator[Changes]:
    """One setting at a time. Exact sums usually gain more accuracy than a lower fidelity loses."""
    given = call.op.kwargs
    approximates = getattr(compute_config(call.op), "math_approx_mode", True)
    layouts = [
        {"shard_layout": getattr(ttnn.TensorMemoryLayout, name), "full_inner_dim": name == "BLOCK_SHARDED"}
        for name in _LAYOUTS
    ]
    pixels = given["batch_size"] * given["input_height"] * given["input_width"]
    if pixels < 8 * given["in_channels"]:  # too few to give each core rows of its own
        layouts = [layouts[1], layouts[2], layouts[0]]
    buffered = {"enable_act_double_buffer": True, "enable_weights_double_buffer": True}
    hifi2 = {"compute_config": _compute("HiFi2", True, approximates)}
    steps: list[dict[str, Any]] = [
        {**layouts[0], **buffered, **hifi2},
        {"slice_config": "ttnn.Conv2dL1FullSliceConfig"},  # in one piece, where ttnn would slice it from DRAM
        {**layouts[1], **buffered, **hifi2},
        *([{"compute_config": _compute("LoFi", True, approximates)}] if call.may_lose_accuracy else []),
        {"enable_kernel_stride_folding": True} if given["in_channels"] < 16 else {"transpose_shards": True},
        {**layouts[2], **buffered, **hifi2},
        buffered,
        *([{"weights_dtype": ttnn.bfloat8_b}] if call.may_lose_accuracy else []),
        {"force_split_reader": True},
        {"compute_config": _compute("HiFi3", True, approximates)},
        *({"act_block_h_override": rows} for rows in (32, 64, 128)),
        {"enable_activation_reuse": True},
    ]
    best: dict[str, Any] = {}
    for step in steps:
        settings, config = best | step, copy_of(given.get("conv_config") or ttnn.Conv2dConfig())
        arguments = {name: code for name, code in settings.items() if name.endswith("_config")}
        for name in settings.keys() - arguments.keys():
            setattr(config, name, settings[name])
        yield {"conv_config": spell(config), **arguments, "memory_config": call.memory()}
        best = settings if call.has_won() else best


def _attention(call: Tunable) -> Iterator[Changes]:
    """A decoding op finds a sharded query by the grid, so the grid stays."""
    config = call.op.kwargs.get("program_config") or ttnn.SDPAProgramConfig(**_least(call))
    if call.op.name.endswith("decode"):
        settings = [{"k_chunk_size": rows} for rows in (128, 64, 256, 32, 512)]
        settings += [{"max_cores_per_head_batch": cores} for cores in (1, 4)]
    else:
        queries, keys = (-(-tensor.shape[-2] // tt.TILE) * tt.TILE for tensor in call.op.tensors[:2])
        even = math.prod(tuple(call.op.tensors[0].shape)[:-1]) / math.prod(call.target.grid)
        by_fit = sorted(
            (32, 64, 128, 256), key=lambda rows: abs(math.log(rows / even))
        )  # a chunk for each core
        sizes = itertools.product(by_fit, (256, 128, 512))
        fitting = dict.fromkeys((min(q, queries), min(k, keys)) for q, k in sizes)
        settings = [{"q_chunk_size": q, "k_chunk_size": k} for q, k in fitting]
    for setting in settings:
        candidate = copy_of(config, ttnn.SDPAProgramConfig(**_least(call)))
        for name, value in setting.items():
            setattr(candidate, name, value)
        yield {"program_config": spell(candidate)}
        config = candidate if call.has_won() else config


def _least(call: Tunable) -> dict[str, Any]:
    grid = ttnn.CoreCoord(*call.target.grid)
    return {"compute_with_storage_grid_size": grid, "q_chunk_size": tt.TILE, "k_chunk_size": tt.TILE}
