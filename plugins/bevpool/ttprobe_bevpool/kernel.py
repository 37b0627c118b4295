"""How fast and how exact is the BEVPoolv2 kernel, against the best of stock ttnn ops?

Both pool one frame of BEVDet R50 (4,224 pixels of 59 depths and 64 channels) into 128 x 128 cells, and
are checked against a float64 model.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import ttnn
from numpy.typing import NDArray

from ttprobe import Case, Experiment, Param, Skip, Target, Tolerance, Variant, Work, combine, hookimpl, tt
from ttprobe_bevpool.calibration import load_calibration
from ttprobe_bevpool.geometry import CHANNELS, Ranks, cut, pool_reference, ranks_from
from ttprobe_bevpool.library import LibraryPool
from ttprobe_bevpool.pool import BevPool, Misfit, Schedule, source_rows

_ABLATIONS = ["BPK_NODEPTH", "BPK_NOGATHER", "BPK_NOWRITE"]
_SMALL_GRID = (2, 2)
_VALUE_BYTES = 2
_CANCELLATION = 1 / 4
"""A sum that cancels to below this share of its terms' magnitudes has its ULP taken at that share. The matrix
engine keeps only 12 bits below the largest of each eight products, before they reach its fp32 accumulator."""


@dataclass
class Tensors:
    ranks: Ranks
    depth: NDArray[np.float64]
    features: NDArray[np.float64]
    source: ttnn.Tensor
    out: ttnn.Tensor
    pool: BevPool


@hookimpl
def parameters(target: Target) -> dict[str, Param]:
    return {
        "receivers": Param(
            Schedule.receivers, "the share of the cores that add and write; the rest multiply"
        ),
        "early_tiles": Param(Schedule.early_tiles, "tiles of 32 partial sums that a sender finishes first"),
        "gap": Param(Schedule.gap, "the most empty cells in a row that a write of full ones takes in"),
        "slack": Param(Schedule.slack, "cycles that a receiver may wait, to get by with fewer signals"),
        "inexact": Param(False, "send the partial sums as bf16, not float32"),
        "defs": Param((), "ablations, whose results are unchecked", _ABLATIONS, comma_list=True),
        "calib": Param(
            None, "a JSON file of cameras; none is the six-camera sample", file=True, problem=True
        ),
        "size": Param.size(target, "the whole grid, or 8x8 cells of it"),
        "lib": Param(True, "run the stock ops as the baseline"),
    }


@functools.cache
def _ranks(calibration: str | None, size: str) -> Ranks:
    ranks = ranks_from(load_calibration(calibration))
    return ranks if size == "model" else cut(ranks, window=(8, 8))


@hookimpl
def requires(case: Case) -> dict[str, Any]:
    _ranks(case.calib, case.size)  # a wrong calibration is refused before a device is opened
    return {"grid": _SMALL_GRID} if case.size == "small" else {}


@hookimpl
def setup_tensors(device: ttnn.MeshDevice, case: Case) -> Tensors:
    ranks = _ranks(case.calib, case.size)
    depth = torch.randn(ranks.pixels, ranks.depths).softmax(dim=1).bfloat16()
    features = torch.randn(ranks.pixels, CHANNELS).bfloat16()
    source = tt.upload(
        source_rows(depth, features), device, layout=ttnn.ROW_MAJOR_LAYOUT, memory=ttnn.L1_MEMORY_CONFIG
    )
    out = tt.upload(torch.zeros(ranks.cells, CHANNELS), device, layout=ttnn.ROW_MAJOR_LAYOUT)
    schedule = Schedule(case.receivers, case.early_tiles, case.gap, case.slack)
    try:
        pool = BevPool(ranks, device, schedule=schedule, exact=not case.inexact, defines=case.defs)
    except Misfit as misfit:
        raise Skip(str(misfit)) from None
    return Tensors(ranks, depth.double().numpy(), features.double().numpy(), source, out, pool)


@hookimpl
def build_op(device: ttnn.MeshDevice, case: Case, tensors: Tensors) -> dict[str, Variant]:
    floor = _CANCELLATION * pool_reference(tensors.depth, abs(tensors.features), tensors.ranks)
    fidelity = tt.best_fidelity(device)
    flops = 2 * tensors.ranks.bev.size * CHANNELS
    kernel = Variant(
        lambda: tensors.pool(tensors.source, tensors.out),
        reset=lambda: tt.poison(tensors.out),
        tolerance=Tolerance(max_ulp=None if case.inexact else 1, ulp_floor=floor),
        checked=not case.defs,
        work=Work(flops, tensors.out.logical_volume() * _VALUE_BYTES, fidelity=fidelity),
    )
    if not case.lib:
        return {"kernel": kernel}
    stock = LibraryPool(tensors.ranks, device)
    return {
        "kernel": kernel,
        "lib": Variant(
            lambda: stock(tensors.source),
            baseline=True,
            tolerance=Tolerance(ulp_floor=floor),
            work=Work(flops, stock.dram_bytes, fidelity=fidelity),
        ),
    }


@hookimpl
def reference(tensors: Tensors) -> NDArray[np.float64]:
    return pool_reference(tensors.depth, tensors.features, tensors.ranks)


@hookimpl
def metrics(tensors: Tensors, variant: str) -> dict[str, Any]:
    ranks = tensors.ranks
    dimensions = {"pixels": ranks.pixels, "cells": ranks.cells, "points": ranks.bev.size}
    return {**dimensions, **tensors.pool.statistics} if variant == "kernel" else dimensions


@hookimpl
def report(results: list[dict[str, Any]]) -> dict[str, Any]:
    findings, figures = [], []
    for case in Experiment(results):
        if not (kernel := case.variants.get("kernel")) or not (accuracy := kernel["accuracy"]):
            continue
        parts = [combine([kernel["time"]])["text"]] if kernel["time"] else []
        if ratio := case.ratio("kernel", "lib"):
            parts.append(f"{ratio['text']} of lib")
            figures.append({"name": "kernel / lib", "params": case.params, "better": "lower", **ratio})
        parts.append("{differing:,} of {elements:,} values differ from the float64 model".format(**accuracy))
        name = case.label("receivers", "early_tiles", "gap", "slack", "inexact", "defs", "calib", "size")
        findings.append(f"{name}: {', '.join(parts)}; max ULP {accuracy['max_ulp']}.")
    return {"findings": findings, "figures": figures}
