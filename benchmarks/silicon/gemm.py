"""A 2D multicast matmul on the whole grid, with its input and output sharded and its weights in DRAM."""

import torch
import ttnn

from ttprobe import Param, hookimpl, tt

DTYPES = {"bfp4": ttnn.bfloat4_b, "bfp8": ttnn.bfloat8_b, "bf16": ttnn.bfloat16}


@hookimpl
def parameters():
    return {
        "m": 640,
        "k": 704,
        "n": 704,
        "dtype": Param("bf16", "of all three", list(DTYPES)),
        "fidelity": "HiFi2",
    }


def grid_of(device):
    size = device.compute_with_storage_grid_size()
    return size.x, size.y


@hookimpl
def setup_tensors(device, case):
    x, dtype = (1, 1, case.m, case.k), DTYPES[case.dtype]
    return (
        tt.upload(torch.randn(x), device, dtype=dtype, memory=tt.block_sharded(x, grid_of(device))),
        tt.upload(torch.randn(1, 1, case.k, case.n), device, dtype=dtype),
    )


@hookimpl
def build_op(device, case, tensors):
    grid = columns, rows = grid_of(device)
    height, width = case.m // 32 // rows, case.n // 32 // columns
    subblock_w = tt.largest_divisor(width, 8)  # a sharded output needs whole rows of a block, or one row
    config = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=grid,
        in0_block_w=case.k // 32 // columns,
        out_subblock_h=tt.largest_divisor(height, 8 // subblock_w) if subblock_w == width else 1,
        out_subblock_w=subblock_w,
        per_core_M=height,
        per_core_N=width,
        transpose_mcast=False,
        fused_activation=None,
    )
    place, compute = (
        tt.block_sharded((case.m, case.n), grid),
        tt.compute_config(device, case.fidelity, approx=True),
    )
    return lambda: ttnn.matmul(
        *tensors, program_config=config, memory_config=place, compute_kernel_config=compute
    )


@hookimpl
def reference(tensors):
    x, weights = (ttnn.to_torch(tensor).float() for tensor in tensors)
    return x @ weights
