"""Which math fidelity does a matmul need, and what does each cost?

The matrix engine multiplies a few mantissa bits at a time, in one pass at LoFi and four at HiFi4. The same
ttnn.matmul runs at each fidelity, and the report names the lowest whose error is within the budget.
"""

from __future__ import annotations

from typing import Any

import torch
import ttnn

from ttprobe import Case, Param, Skip, Target, Variant, Work, hookimpl, tt

FIDELITIES = ("LoFi", "HiFi2", "HiFi3", "HiFi4")

Tensors = tuple[ttnn.Tensor, ttnn.Tensor]


@hookimpl
def parameters(target: Target) -> dict[str, Param]:
    return {
        "shape": Param((64, 64, 64) if target.simulated else (1024, 1024, 1024), "M x K x N"),
        "grid": Param((2, 2) if target.simulated else (8, 4), "columns x rows of cores"),
        "weights": Param("bfloat16", "their dtype", ["bfloat16", "bfloat8_b"]),
        "budget": Param(1.0, "the relative L2 error that you can accept, in percent"),
    }


@hookimpl
def requires(case: Case) -> dict[str, Any]:
    if len(case.shape) != 3 or len(case.grid) != 2 or 0 in (*case.shape, *case.grid):
        raise Skip("write shape as MxKxN and grid as columns x rows, such as shape=64x64x64 grid=2x2")
    columns, rows = case.grid
    steps = (tt.TILE * rows, tt.TILE, tt.TILE * columns)
    if any(size % step for size, step in zip(case.shape, steps, strict=True)):
        raise Skip("on this grid, M, K and N must be multiples of {}, {} and {}".format(*steps))
    return {"grid": case.grid}


@hookimpl
def setup_tensors(device: ttnn.MeshDevice, case: Case) -> Tensors:
    m, k, n = case.shape
    weights = torch.randn(k, n) / k**0.5
    return tt.upload(torch.randn(m, k), device), tt.upload(weights, device, dtype=getattr(ttnn, case.weights))


@hookimpl
def build_op(device: ttnn.MeshDevice, case: Case, tensors: Tensors) -> dict[str, Variant]:
    (m, k, n), (columns, rows) = case.shape, case.grid
    blocking = _blocking(case)
    work_bytes = 2 * m * (k + n) + tt.tile_bytes(tensors[1].dtype) * k * n / tt.TILE**2

    def at(fidelity: str) -> Variant:
        # An fp32 sum leaves the multiplier, and the output's rounding, as the only sources of error.
        config = tt.compute_config(device, fidelity, fp32=True)
        return Variant(
            lambda: ttnn.matmul(*tensors, program_config=blocking, compute_kernel_config=config),
            baseline=fidelity == "HiFi4",
            tolerance="10%" if fidelity == "LoFi" else None,
            work=Work(2 * m * k * n, work_bytes, cores=columns * rows, fidelity=fidelity),
        )

    return {fidelity: at(fidelity) for fidelity in FIDELITIES}


def _blocking(case: Case) -> Any:
    """One program config for all variants, so that only the fidelity differs."""
    m, k, n = (size // tt.TILE for size in case.shape)
    columns, rows = case.grid
    return ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=ttnn.CoreCoord(columns, rows),
        in0_block_w=next(width for width in (4, 2, 1) if k % width == 0),
        out_subblock_h=1,
        out_subblock_w=next(width for width in (4, 2, 1) if n // columns % width == 0),
        per_core_M=m // rows,
        per_core_N=n // columns,
        transpose_mcast=False,
    )


@hookimpl
def reference(tensors: Tensors) -> torch.Tensor:
    x, weights = (ttnn.to_torch(tensor).double() for tensor in tensors)
    return x @ weights


@hookimpl
def report(results: list[dict[str, Any]]) -> dict[str, Any]:
    by_case: dict[str, list[dict[str, Any]]] = {}
    for record in results:
        if record["status"] == "pass":
            by_case.setdefault(record["case_id"], []).append(record)
    return {"findings": [_advice(records) for records in by_case.values()]}


def _advice(records: list[dict[str, Any]]) -> str:
    params = records[0]["params"]
    name = "{} on {}x{}, {} weights".format(
        "x".join(map(str, params["shape"])), *params["grid"], params["weights"]
    )
    for record in sorted(records, key=lambda record: FIDELITIES.index(record["variant"])):
        if (error := 100 * record["accuracy"]["rel_l2"]) <= params["budget"]:
            return f"{name}: {record['variant']} is the lowest within {params['budget']:g}%, at {error:.2f}%."
    return f"{name}: no fidelity that ran is within {params['budget']:g}%."
