"""Candidates for convolutions, attention, norms and activations. Each is built on the best one so far."""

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

Pair = tuple[int, int]
_APPROXIMATED = ("ttnn.gelu", "ttnn.exp", "ttnn.erf", "ttnn.tanh", "ttnn.rsqrt")
_NORMS = ("ttnn.layer_norm", "ttnn.rms_norm")
_NORM_SPLITS = 4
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

    def changed(self, word: str, **fields: Any) -> str:
        """The code of the config that the call has for that argument, with other values in some fields."""
        config = eval(spell(self.op.kwargs[word]), {"ttnn": ttnn})
        for name, value in fields.items():
            setattr(config, name, value)
        return spell(config)


def choices(call: Tunable) -> Iterator[Changes] | None:
    op = call.op
    if any(DESTINATIONS.fullmatch(word) and value is not None for word, value in op.kwargs.items()):
        return None
    if op.name == "ttnn.conv2d" and op.kwargs["weight_tensor"].layout == ttnn.ROW_MAJOR_LAYOUT:
        return _convolution(call)  # weights that are prepared fit only the config that they were made for
    if op.name.endswith(("scaled_dot_product_attention", "scaled_dot_product_attention_decode")):
        return _attention(call)
    if op.name in _NORMS and _may_be_sharded(op):
        return _norm(call)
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
    is_sliced = given["input_tensor"].memory_config().buffer_type == ttnn.BufferType.DRAM
    whole = {"slice_config": "ttnn.Conv2dL1FullSliceConfig"} if is_sliced else {}
    first, *others = ({**layout, **buffered, **hifi2} for layout in layouts)
    if given["in_channels"] < 16:  # too few to share out
        others = [{**first, "enable_kernel_stride_folding": True}]
    steps: list[dict[str, Any]] = [
        first | whole,
        first,
        *others[:1],
        whole,
        *([{"compute_config": _compute("LoFi", True, approximates)}] if call.may_lose_accuracy else []),
        {"transpose_shards": True},
        *others[1:],
        buffered,
        *([{"weights_dtype": ttnn.bfloat8_b}] if call.may_lose_accuracy else []),
        {"force_split_reader": True},
        {"compute_config": _compute("HiFi3", True, approximates)},
        *({"act_block_h_override": rows} for rows in (32, 64, 128)),
        {"enable_activation_reuse": True},
    ]
    best: dict[str, Any] = {}
    for step in filter(None, steps):
        settings, config = best | step, copy_of(given.get("conv_config") or ttnn.Conv2dConfig())
        arguments = {name: code for name, code in settings.items() if name.endswith("_config")}
        for name in settings.keys() - arguments.keys():
            setattr(config, name, settings[name])
        yield {"conv_config": spell(config), **arguments, "memory_config": call.memory()}
        best = settings if call.has_won() else best


def _attention(call: Tunable) -> Iterator[Changes]:
    """A decoding op finds a sharded query by the grid, so there the grid stays."""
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
        sizes = itertools.product(by_fit, (512, 128, 256))
        fitting = dict.fromkeys((min(q, queries), min(k, keys)) for q, k in sizes)
        settings = [{"q_chunk_size": q, "k_chunk_size": k} for q, k in fitting]
    if not any(tensor.is_sharded() for tensor in call.op.tensors):
        (columns, rows), own = call.target.grid, config.compute_with_storage_grid_size
        grids = [grid for grid in ((columns, rows), (columns, -(-rows // 2))) if grid != (own.x, own.y)]
        settings[3:3] = [{"compute_with_storage_grid_size": ttnn.CoreCoord(*grid)} for grid in grids]
    # Other chunks round a little worse as often as better, and float32 scores more than make up for that.
    own = compute_config(call.op)
    fidelity = own.math_fidelity.name if own else "HiFi2"
    if (fidelity, call.target.arch) == ("HiFi4", "wormhole"):  # that chip's float32 sums are faulty at HiFi4
        fidelity = "HiFi3"
    exact = _compute(fidelity, True, getattr(own, "math_approx_mode", True))
    precisions = chosen = [{"compute_kernel_config": exact}, {}]
    for setting in settings:
        candidate = copy_of(config, ttnn.SDPAProgramConfig(**_least(call)))
        for name, value in setting.items():
            setattr(candidate, name, value)
        for precision in precisions:
            yield {"program_config": spell(candidate), **precision}
            if call.has_won():
                config, chosen = candidate, [precision]
        precisions = chosen


def _least(call: Tunable) -> dict[str, Any]:
    grid = ttnn.CoreCoord(*call.target.grid)
    return {"compute_with_storage_grid_size": grid, "q_chunk_size": tt.TILE, "k_chunk_size": tt.TILE}


def _may_be_sharded(op: tt.Op) -> bool:
    x, memory = _normed(op), op.kwargs.get("memory_config")
    is_interleaved = not (x.is_sharded() or (memory and memory.is_sharded()))
    return is_interleaved and x.layout == ttnn.TILE_LAYOUT and x.shape[-1] % tt.TILE == 0


def _normed(op: tt.Op) -> ttnn.Tensor:
    return op.args[0] if op.args else op.kwargs["input_tensor"]


def _norm(call: Tunable) -> Iterator[Changes]:
    """Interleaved, a core takes whole rows of tiles, so few cores work. Shards split each row."""
    *leading, width = _normed(call.op).padded_shape
    height, width = math.prod(leading) // tt.TILE, width // tt.TILE
    for cores, (rows, columns), is_wide in _norm_splits(height, width, call.target.grid)[:_NORM_SPLITS]:
        layout = ttnn.TensorMemoryLayout.WIDTH_SHARDED if is_wide else ttnn.TensorMemoryLayout.BLOCK_SHARDED
        over = ttnn.CoreRangeSet(
            [ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(cores[0] - 1, cores[1] - 1))]
        )
        spec = ttnn.ShardSpec(over, [rows * tt.TILE, columns * tt.TILE], ttnn.ShardOrientation.ROW_MAJOR)
        memory = spell(ttnn.MemoryConfig(layout, ttnn.BufferType.L1, spec))
        config = (
            "ttnn.LayerNormShardedMultiCoreProgramConfig("
            f"compute_with_storage_grid_size=ttnn.CoreCoord{cores}, "
            f"subblock_w={max(each for each in (1, 2, 3, 4) if columns % each == 0)}, "
            f"block_h={rows}, block_w={columns}, inplace=False)"
        )
        yield {
            "reshard_input": memory,
            "program_config": config,
            "memory_config": memory,
            "reshard_output": call.memory(),
        }


def _norm_splits(height: int, width: int, grid: Pair) -> list[tuple[Pair, Pair, bool]]:
    """The cores, a shard's tiles, and whether each core has every row. The least work comes first."""
    splits = []
    for across, down in itertools.product(range(1, grid[0] + 1), range(1, grid[1] + 1)):
        rows = -(-height // down)
        if across > 1 and width % across == 0 and -(-height // rows) == down:
            splits.append(((across, down), (rows, width // across), height == 1))
        if down > 1 and height == 1 and width % (across * down) == 0:
            splits.append(((across, down), (1, width // (across * down)), True))
    # The cores of a row gather each other's sums, at about a quarter of a tile's work for each.
    splits.sort(key=lambda split: (split[1][0] * (split[1][1] + width / split[1][1] / 4), -split[0][0]))
    return list({shard: (cores, shard, is_wide) for cores, shard, is_wide in splits}.values())
