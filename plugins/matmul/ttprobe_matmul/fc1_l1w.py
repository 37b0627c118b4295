"""How much could prefetching a linear layer's weights ever gain?

The same 1D multicast ttnn.linear runs with its bfloat8_b weights in DRAM and in L1. No prefetch can beat
weights that are in L1 already, so the difference is the ceiling.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import torch
import ttnn

from ttprobe import Case, Experiment, Param, Skip, Target, Tolerance, Variant, combine, hookimpl, tt
from ttprobe_matmul import library
from ttprobe_matmul.shapes import SHAPES

_INPUT_CORES = {"model": 8, "small": 2}
_MODEL_CORES_PER_SMALL_CORE = (4, 5)


@dataclass
class Tensors:
    x: ttnn.Tensor
    bias: ttnn.Tensor
    weights: dict[str, ttnn.Tensor]


@hookimpl
def parameters(target: Target) -> dict[str, Param]:
    return {
        "shape": Param(["fc1", "qkv"], "the layer", ["fc1", "qkv"], problem=True),
        "grid": Param(
            [(8, 10), (12, 10)], "columns x rows that the matmul may use; small has 1/4 x 1/5 of them"
        ),
        "size": Param.size(target, "ViT-H's own, or a few cores"),
    }


def _grid(case: Case) -> tuple[int, int]:
    if len(case.grid) != 2 or min(case.grid) < 1:
        raise Skip("grid must be columns x rows, such as 8x10")
    columns, rows = (1, 1) if case.size == "model" else _MODEL_CORES_PER_SMALL_CORE
    return math.ceil(case.grid[0] / columns), math.ceil(case.grid[1] / rows)


def _cores_used(case: Case) -> int:
    shape = SHAPES[case.size][case.shape]
    return math.ceil(shape.nt * shape.n_cores / library.per_core_n(shape, _grid(case)))


@hookimpl
def requires(case: Case) -> dict[str, Any]:
    if math.prod(grid := _grid(case)) < _INPUT_CORES[case.size]:
        raise Skip(
            f"the input is sharded on {_INPUT_CORES[case.size]} cores, and the grid has {math.prod(grid)}"
        )
    return {"grid": grid}


@hookimpl
def setup_tensors(device: ttnn.MeshDevice, case: Case) -> Tensors:
    shape = SHAPES[case.size][case.shape]
    x, w = torch.randn(1, 1, shape.m, shape.k), torch.randn(shape.k, shape.n) / shape.k**0.5
    input_cores = ttnn.num_cores_to_corerangeset(
        _INPUT_CORES[case.size], ttnn.CoreCoord(*_grid(case)), row_wise=True
    )
    places = {"dram": ttnn.DRAM_MEMORY_CONFIG, "l1": ttnn.L1_MEMORY_CONFIG}
    return Tensors(
        x=tt.upload(x, device, memory=tt.width_sharded(x.shape, input_cores)),
        bias=tt.upload(0.1 * torch.randn(1, 1, 1, shape.n), device),
        weights={
            name: tt.upload(w, device, dtype=ttnn.bfloat8_b, memory=place) for name, place in places.items()
        },
    )


@hookimpl
def build_op(device: ttnn.MeshDevice, case: Case, tensors: Tensors) -> dict[str, Variant]:
    shape, cores = SHAPES[case.size][case.shape], _cores_used(case)
    linear = functools.partial(
        ttnn.linear,
        tensors.x,
        bias=tensors.bias,
        program_config=library.config_1d(shape, _grid(case), k_block=shape.kt // _INPUT_CORES[case.size]),
        memory_config=ttnn.L1_MEMORY_CONFIG,
        compute_kernel_config=tt.compute_config(device, "HiFi2", fp32=True),
    )
    return {
        "dram": Variant(lambda: linear(tensors.weights["dram"]), baseline=True, work=shape.work(cores)),
        "l1": Variant(
            lambda: linear(tensors.weights["l1"]),
            tolerance=Tolerance(same_as="dram"),
            work=shape.work(cores, weights_in_dram=False),
        ),
    }


@hookimpl
def reference(tensors: Tensors) -> torch.Tensor:
    x, w, bias = (
        ttnn.to_torch(tensor).double() for tensor in (tensors.x, tensors.weights["dram"], tensors.bias)
    )
    return x @ w + bias


@hookimpl
def metrics(case: Case) -> dict[str, str]:
    shape, (columns, rows) = SHAPES[case.size][case.shape], _grid(case)
    return {"MxKxN": f"{shape.m}x{shape.k}x{shape.n}", "cores": f"{_cores_used(case)} of {columns}x{rows}"}


@hookimpl
def report(results: list[dict[str, Any]]) -> dict[str, Any]:
    findings, figures = [], []
    for case in Experiment(results):
        if not (ratio := case.ratio("l1", "dram")):
            continue
        ceiling, percent = combine([case.times["dram"]], minus=[case.times["l1"]]), _percent_saved(ratio)
        name = "{shape} on {grid[0]}x{grid[1]}, {size}".format(**case.params)
        name += ", eth" if case.params["dispatch"] == "eth" else ""
        findings.append(
            f"{name}: prefetching could gain at most {ceiling['text']}, {percent['text']} of the call."
            if ceiling["value"] > 0
            else f"{name}: prefetching could gain nothing; weights in L1 save {ceiling['text']}."
        )
        figures.append({"name": "ceiling", "params": case.params, **ceiling})
        figures.append({"name": "ceiling in percent", "params": case.params, **percent})
    nothing = "No ceiling: it needs both variants to pass and to be timed in the same way."
    return {"findings": findings or [nothing], "figures": figures}


def _percent_saved(ratio: dict[str, Any]) -> dict[str, Any]:
    value, *ends = (100 * (1 - share) for share in (ratio["value"], *ratio.get("interval", ())))
    percent = {**ratio, "value": value, "unit": "%", "text": f"{value:.1f}%"}
    return {**percent, "interval": sorted(ends)} if ends else percent
