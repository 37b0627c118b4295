"""Which of ttnn.linear's program configs is fastest for each shape of matmul.cmm_sweep?

    probe run benchmarks/library_search.py

The winners are what ttprobe_matmul.library gives the baseline. A 1D config writes a width-sharded
output, so `1d` reshards it to the probe's placement. `1d-unplaced` leaves that out, to show what it costs.
"""

import functools
import itertools

import torch
import ttnn

from ttprobe import Param, hookimpl, tt
from ttprobe_matmul import library
from ttprobe_matmul.shapes import SHAPES


def divisors(number, at_most):
    return [divisor for divisor in range(1, at_most + 1) if number % divisor == 0]


@hookimpl
def parameters(target):
    return {"size": Param("small" if target.simulated else "model", choices=list(SHAPES))}


@hookimpl
def cases(target):
    for name, shape in SHAPES["small" if target.simulated else "model"].items():
        for k_block in divisors(shape.kt, 40):
            for subblock in divisors(shape.nt, 4):
                yield {"shape": name, "config": "2d", "k_block": k_block, "subblock": subblock}
            for config in ("1d", "1d-unplaced"):
                yield {"shape": name, "config": config, "k_block": k_block, "subblock": None}


@hookimpl
def requires(case):
    return {"grid": SHAPES[case.size][case.shape].grid()}


@hookimpl
def setup_tensors(device, case):
    shape = SHAPES[case.size][case.shape]
    a, bias = torch.randn(1, 1, shape.m, shape.k), torch.randn(1, 1, 1, shape.n)
    w = torch.randn(shape.k, shape.n) / shape.k**0.5
    return (
        tt.upload(a, device, memory=ttnn.L1_MEMORY_CONFIG),
        tt.upload(w, device, dtype=ttnn.bfloat8_b),
        tt.upload(bias, device),
    )


@hookimpl
def build_op(device, case, tensors):
    shape, (a, w, bias) = SHAPES[case.size][case.shape], tensors
    placement = tt.block_sharded((shape.m, shape.n), shape.grid())
    precision = tt.compute_config(device, fp32=True)
    if case.config == "2d":
        config = library.config_2d(shape, k_block=case.k_block, subblock=case.subblock)
        linear = functools.partial(ttnn.linear, program_config=config, memory_config=placement)
    else:
        linear = library.linear_1d(shape, placement if case.config == "1d" else None, k_block=case.k_block)
    return lambda: linear(a, w, bias=bias, compute_kernel_config=precision)


@hookimpl
def reference(tensors):
    a, w, bias = (ttnn.to_torch(tensor).double() for tensor in tensors)
    return a @ w + bias


@hookimpl
def report(results):
    def kind(record):
        return record["params"]["shape"], record["params"]["config"]

    timed = sorted((record for record in results if record["status"] == "pass" and record["time"]), key=kind)
    best = [
        min(group, key=lambda record: record["time"]["value"]) for _, group in itertools.groupby(timed, kind)
    ]
    return [{**record["params"], record["time"]["unit"]: record["time"]["value"]} for record in best]
