"""Is DRAM-sharded ttnn.linear right, with and without a bias?

The bf16 weights are width-sharded over the device's DRAM banks. ttnn accepts an interleaved bias and then
adds the wrong tiles of it, in silence; that is declared a known fault.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
import ttnn

from ttprobe import Case, Experiment, Param, Skip, Target, Variant, Work, hookimpl, tt

_M = 32
_SMALL_K = 64
_ACTIVATION_CORES = {"model": 8, "small": 2}
_BLOCK_COLUMNS = 64
_READERS_GRID = (8, 10)
"""The op reads each bank from the core beside it. On an unharvested Blackhole those lie in this corner."""
_FAULT = "ttnn reads an interleaved bias as if it were sharded like the weights"


@dataclass
class Tensors:
    host_w: torch.Tensor
    expected: torch.Tensor
    x: ttnn.Tensor
    w: ttnn.Tensor
    bias: ttnn.Tensor | None


@hookimpl
def parameters(target: Target) -> dict[str, Param]:
    return {
        "shape": Param([(1024, 512), (1024, 1024)], "K x N of the weights", problem=True),
        "bias": Param(
            ["none", "interleaved", "sharded"], "where the bias is", ["none", "interleaved", "sharded"]
        ),
        # Small keeps N, since the fault needs more than one tile in a bank.
        "size": Param.size(target, f"small has K = {_SMALL_K}, on 2 cores"),
    }


def _dimensions(case: Case) -> tuple[int, int]:
    return (case.shape[0] if case.size == "model" else _SMALL_K), case.shape[1]


def _activation_memory(device: ttnn.MeshDevice, case: Case, width: int) -> ttnn.MemoryConfig:
    grid = device.compute_with_storage_grid_size()
    return tt.width_sharded(
        (_M, width), ttnn.num_cores_to_corerangeset(_ACTIVATION_CORES[case.size], grid, row_wise=True)
    )


@hookimpl
def requires(case: Case, target: Target) -> dict[str, Any]:
    step = tt.TILE * _ACTIVATION_CORES[case.size]
    if len(case.shape) != 2 or any(size < step or size % step for size in _dimensions(case)):
        raise Skip(f"shape must be K x N, both multiples of {step}: whole tiles on {step // tt.TILE} cores")
    return {"grid": tuple(map(min, _READERS_GRID, target.grid))}


@hookimpl
def setup_tensors(device: ttnn.MeshDevice, case: Case) -> Tensors:
    k, n = _dimensions(case)
    x, w = torch.randn(1, 1, _M, k).bfloat16(), (torch.randn(k, n) / k**0.5).bfloat16()
    bias = (0.1 * torch.randn(1, 1, 1, n)).bfloat16()
    bias_memory = tt.dram_sharded(bias.shape, device) if case.bias == "sharded" else ttnn.DRAM_MEMORY_CONFIG
    return Tensors(
        host_w=w,
        expected=x.double() @ w.double() + (0 if case.bias == "none" else bias.double()),
        x=tt.upload(x, device, memory=_activation_memory(device, case, k)),
        w=tt.upload(w, device, memory=tt.dram_sharded(w.shape, device)),
        bias=None if case.bias == "none" else tt.upload(bias, device, memory=bias_memory),
    )


@hookimpl
def build_op(device: ttnn.MeshDevice, case: Case, tensors: Tensors) -> Variant:
    (k, n), cores, banks = _dimensions(case), _ACTIVATION_CORES[case.size], device.dram_grid_size().x
    options = {
        "program_config": ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(
            in0_block_w=k // tt.TILE // cores, per_core_M=1, per_core_N=n // tt.TILE // cores
        ),
        "memory_config": _activation_memory(device, case, n),
        "compute_kernel_config": tt.compute_config(device, "HiFi2"),
    }
    layouts_differ = n // tt.TILE > banks  # with one tile in a bank, interleaved and sharded are the same
    return Variant(
        lambda: ttnn.linear(tensors.x, tensors.w, bias=tensors.bias, **options),
        known_fault=_FAULT if case.bias == "interleaved" and layouts_differ else None,
        work=Work(2 * _M * k * n, 2 * k * n, cores=banks, fidelity="HiFi2"),
    )


@hookimpl
def reference(tensors: Tensors) -> torch.Tensor:
    return tensors.expected


@hookimpl
def metrics(case: Case, tensors: Tensors, output: torch.Tensor) -> dict[str, Any]:
    (k, n), error = _dimensions(case), (output.double() - tensors.expected)[0, 0]
    return {
        "MxKxN": f"{_M}x{k}x{n}",
        "banks": tensors.w.device().dram_grid_size().x,
        "weights intact": torch.equal(ttnn.to_torch(tensors.w), tensors.host_w),
        "row 0 rel L2": error[0].norm() / tensors.expected[0, 0, 0].norm(),
        "error by block": [
            round(block.abs().max().item(), 3) for block in error.split(_BLOCK_COLUMNS, dim=1)
        ],
    }


def _off(error: float) -> str:
    """A read past the bias meets the guards' poison, whose size says nothing."""
    return f"{error:.1%} off" if error < 1 else "over 100% off"


@hookimpl
def report(results: list[dict[str, Any]]) -> dict[str, Any]:
    judged = [record for record in results if record["accuracy"] and record["metrics"]]
    if not judged:
        return {"findings": ["No case was checked."]}
    answers = []
    for group in Experiment(judged).by("bias"):
        records = [record for case in group for record in case.variants.values()]
        wrong = any(record["status"] in ("fail", "xfail") for record in records)
        errors = [record["accuracy"]["rel_l2"] for record in records]
        size = "not finite" if None in errors else _off(max(errors))
        answers.append(f"{'WRONG' if wrong else 'right'} with bias={group.params['bias']} ({size})")
    intact = all(record["metrics"]["weights intact"] for record in judged)
    weights = "survive" if intact else "do NOT survive"
    return {
        "findings": [f"DRAM-sharded linear is {', '.join(answers)}; the weights {weights} their round trip."]
    }
