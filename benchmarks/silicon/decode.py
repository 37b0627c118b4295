"""The matmuls of a decode step: one row of tiles times a large weight in DRAM."""

import math

import torch
import ttnn

from ttprobe import Param, hookimpl, tt

DTYPES = {"bfp4": ttnn.bfloat4_b, "bfp8": ttnn.bfloat8_b, "bf16": ttnn.bfloat16, "fp32": ttnn.float32}
KERNELS = {
    "sharded": "weights sharded over the banks, and the input over `cores`",
    "multicast": "both interleaved, and the output sharded over `cores`",
    "interleaved": "the same, with the output interleaved too",
}


@hookimpl
def parameters():
    return {
        "kernel": Param(
            "sharded", "; ".join(f"{name}: {text}" for name, text in KERNELS.items()), list(KERNELS)
        ),
        "k": 2048,
        "n": 2048,
        "cores": 8,
        "block": Param(8, "in0_block_w"),
        "subblock": Param(1, "out_subblock_w, where it can be chosen"),
        "weights": Param("bfp8", "their dtype", list(DTYPES)),
        "input": Param("bf16", "its dtype", list(DTYPES)),
        "fidelity": "HiFi2",
    }


def first_cores(device, count):
    return ttnn.num_cores_to_corerangeset(count, device.compute_with_storage_grid_size(), row_wise=True)


@hookimpl
def setup_tensors(device, case):
    x, weights = (1, 1, 32, case.k), (1, 1, case.k, case.n)
    places = [ttnn.DRAM_MEMORY_CONFIG] * 2
    if case.kernel == "sharded":
        places = tt.width_sharded(x, first_cores(device, case.cores)), tt.dram_sharded(weights, device)
    return (
        tt.upload(torch.randn(x), device, dtype=DTYPES[case.input], memory=places[0]),
        tt.upload(torch.randn(weights), device, dtype=DTYPES[case.weights], memory=places[1]),
    )


@hookimpl
def build_op(device, case, tensors):
    cores = device.dram_grid_size().x if case.kernel == "sharded" else case.cores
    shared = {"in0_block_w": case.block, "per_core_M": 1, "per_core_N": math.ceil(case.n / 32 / cores)}
    if case.kernel == "sharded":
        config = ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(**shared, fused_activation=None)
    else:
        width = device.compute_with_storage_grid_size().x
        config = ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
            **shared,
            compute_with_storage_grid_size=(width, math.ceil(cores / width)),
            out_subblock_h=1,
            out_subblock_w=case.subblock,
            fuse_batch=True,
            fused_activation=None,
            mcast_in0=True,
        )
    is_sharded = case.kernel != "interleaved"
    place = (
        tt.width_sharded((32, case.n), first_cores(device, cores)) if is_sharded else ttnn.DRAM_MEMORY_CONFIG
    )
    compute = tt.compute_config(device, case.fidelity, fp32=case.weights == "fp32")
    dtype = ttnn.float32 if case.input == "fp32" else ttnn.bfloat16
    return lambda: ttnn.linear(
        *tensors, program_config=config, dtype=dtype, memory_config=place, compute_kernel_config=compute
    )


@hookimpl
def reference(tensors):
    x, weights = (ttnn.to_torch(tensor).float() for tensor in tensors)
    return x @ weights
