"""What dispatch cost does op X expose after a short op S?

A long op hides the dispatch of the next one, and a short op does not. X, S (sharded_to_interleaved) and the
pair are timed side by side, and pair - X - S is what the order exposes.
"""

from __future__ import annotations

from typing import Any

import torch
import ttnn

from ttprobe import Case, Experiment, Param, Skip, Target, Variant, combine, hookimpl
from ttprobe_dispatch.ops import SIZES, Block, Op

_OTHER_OPS = ("layer_norm", "add", "s2i", "gelu")
Ops = dict[str, Op]


@hookimpl
def parameters(target: Target) -> dict[str, Param]:
    return {
        "op": Param("qkv", "X", ["qkv", *_OTHER_OPS], problem=True),
        "per_core_N": Param(2, "qkv only: output tile columns on each core"),
        "bias": Param(True, "qkv only: add a bias"),
        "size": Param.size(target, "ViT-H's own, or 2x2 cores"),
    }


@hookimpl
def cases() -> list[dict[str, Any]]:
    linears = [
        {"op": "qkv", "per_core_N": n, "bias": bias} for n in (2, 3, 4, 6, 8) for bias in (True, False)
    ]
    return linears + [{"op": op, "per_core_N": None, "bias": None} for op in _OTHER_OPS]


@hookimpl
def requires(case: Case, target: Target) -> dict[str, Any]:
    size = SIZES[case.size]
    grid = target.grid if case.size == "model" else size.sharded_grid(target.grid[0])
    if case.op == "qkv":
        if not case.per_core_N or case.per_core_N < 1:
            raise Skip("qkv needs a per_core_N of 1 or more")
        if (cores := size.qkv_cores(case.per_core_N)) > grid[0] * grid[1]:
            raise Skip(
                f"per_core_N={case.per_core_N} needs {cores} cores, over {grid[0]}x{grid[1]}. Raise it"
            )
    return {"grid": (grid[0], max(grid[1], size.sharded_grid(grid[0])[1]))}


@hookimpl
def setup_tensors(device: ttnn.MeshDevice, case: Case) -> Ops:
    block = Block(device, SIZES[case.size])
    return {
        "X": block.qkv(case.per_core_N, case.bias) if case.op == "qkv" else getattr(block, case.op)(),
        "S": block.s2i(),
    }


@hookimpl
def build_op(tensors: Ops) -> dict[str, Variant]:
    x, s = tensors["X"].call, tensors["S"].call
    return {
        "X": Variant(x, baseline=True),
        "S": Variant(s, tolerance="exact"),
        "pair": Variant(lambda: (s(), x())),
    }


@hookimpl
def reference(tensors: Ops) -> dict[str, torch.Tensor | tuple[torch.Tensor, ...]]:
    x, s = tensors["X"].expected, tensors["S"].expected
    return {"X": x, "S": s, "pair": (s, x)}


@hookimpl
def metrics(tensors: Ops, variant: str) -> dict[str, Any]:
    op = tensors.get(variant, tensors["X"])
    return {"dimensions": op.dimensions, "cores": op.cores}


@hookimpl
def report(results: list[dict[str, Any]]) -> dict[str, Any]:
    rows: dict[str, dict[str, str]] = {}
    findings, figures, grids = [], [], {}
    traced = [record for record in results if _is_traced(record["time"] or {})]
    for group in Experiment(traced).by("dispatch"):
        dispatch, costs = group.params["dispatch"], []
        for case in (case for case in group if case.times.keys() >= {"X", "S", "pair"}):
            exposed = combine([case.times["pair"]], minus=[case.times["X"], case.times["S"]])
            costs.append({"name": "exposed", "params": case.params, "better": "lower", **exposed})
            rows.setdefault(_label(case.params), {"X": _label(case.params)})[dispatch] = exposed["text"]
            grids[dispatch] = "{}x{}".format(*case.variants["pair"]["device"]["grid"])
        if worst := max(costs, key=lambda cost: cost["value"], default=None):
            op = _label(worst["params"])
            findings.append(f"With {dispatch} dispatch, {op} exposes the most: {worst['text']}.")
        figures += costs
    if not figures:
        return {"findings": ["No exposed cost: it needs X, S and the pair all to pass and to be traced."]}
    if len(set(grids.values())) > 1:
        listed = " and ".join(f"{grid} with {dispatch}" for dispatch, grid in grids.items())
        findings.append(
            f"The grids differ ({listed}), so an op that fills the grid is not the same program in both."
        )
    profiled = {r["params"]["dispatch"] for r in traced if r["time"].get("realtime_profiler")} & grids.keys()
    if profiled and profiled != grids.keys():
        findings.append(
            f"ttnn's real-time profiler was on with {' and '.join(profiled)} dispatch only, so the columns "
            "differ by its cost too."
        )
    return {
        "findings": findings,
        "figures": figures,
        "tables": [{"title": "pair - X - S", "rows": list(rows.values())}],
    }


def _is_traced(time: dict[str, Any]) -> bool:
    return time.get("method") == "trace" or bool(time.get("traced"))


def _label(params: dict[str, Any]) -> str:
    details = (
        f" per_core_N={params['per_core_N']}{'' if params['bias'] else ' no bias'}"
        if params["op"] == "qkv"
        else ""
    )
    return f"{params['op']}{details}{' (small)' if params['size'] == 'small' else ''}"
