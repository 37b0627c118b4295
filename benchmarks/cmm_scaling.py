"""What does one more K block cost cmm_linear, once launch overhead has dropped out?

    probe run benchmarks/cmm_scaling.py

The variants differ only in K, so the difference of their times is the steady state. At HiFi2 a tile product
takes at least 32 cycles, and its 1,088 bytes of weights at least 17 on the NoC.
"""

import functools

import torch
import ttnn

from ttprobe import Param, Variant, hookimpl, tt
from ttprobe_matmul.cmm import cmm_linear, pack_weights

CORES = 2
K_TILES = {"short": 16, "long": 32}
FLOOR_CYCLES = 32


@hookimpl
def parameters():
    return {
        "nt": Param([4, 12], "output tiles on each core; over 8 the sum spills to L1"),
        "packed": [False, True],
        "kb": 4,
        "slots": 3,
    }


@hookimpl
def requires():
    return {"grid": (CORES, CORES)}


@hookimpl
def setup_tensors(device, case):
    tensors = {}
    for name, kt in K_TILES.items():
        a, w = torch.randn(32 * CORES, 32 * kt), torch.randn(32 * kt, 32 * case.nt * CORES) / (32 * kt) ** 0.5
        pack = functools.partial(pack_weights, n_cores=CORES, kb=case.kb)
        upload = pack if case.packed else functools.partial(tt.upload, dtype=ttnn.bfloat8_b)
        tensors[name] = tt.upload(a, device, memory=ttnn.L1_MEMORY_CONFIG), upload(w, device)
    return tensors


@hookimpl
def build_op(case, tensors):
    memory = tt.block_sharded((32 * CORES, 32 * case.nt * CORES), (CORES, CORES))
    linear = functools.partial(cmm_linear, bias=None, memory_config=memory, kb=case.kb, slots=case.slots)
    return {name: Variant(functools.partial(linear, *operands)) for name, operands in tensors.items()}


@hookimpl
def reference(tensors):
    return {name: ttnn.to_torch(a).double() @ ttnn.to_torch(w).double() for name, (a, w) in tensors.items()}


@hookimpl
def report(results):
    timed = {(r["case_id"], r["variant"]): r for r in results if r["status"] == "pass" and r["time"]}
    rows = []
    for (case_id, variant), long in timed.items():
        if (
            variant == "long"
            and long["time"]["unit"] == "cycles"
            and (short := timed.get((case_id, "short")))
        ):
            params = long["params"]
            added_blocks = (K_TILES["long"] - K_TILES["short"]) / params["kb"]
            per_block = (long["time"]["value"] - short["time"]["value"]) / added_blocks
            floor = FLOOR_CYCLES * params["kb"] * params["nt"]
            row = {name: params[name] for name in ("nt", "packed")}
            rows.append({**row, "cycles a block": per_block, "floor": floor, "ratio": per_block / floor})
    return rows
