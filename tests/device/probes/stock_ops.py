"""A stock op that multicasts, and that keeps every unit of a core busy."""

import zlib

import torch
import ttnn

from ttprobe import hookimpl, tt


@hookimpl
def parameters():
    return {"k": 128}


@hookimpl
def setup_tensors(device, case):
    return tt.upload(torch.randn(32, case.k), device), tt.upload(torch.randn(case.k, 128), device)


@hookimpl
def build_op(device, tensors):
    # The first core multicasts to a rectangle that it lies in itself.
    config = ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
        compute_with_storage_grid_size=(2, 2),
        in0_block_w=1,
        out_subblock_h=1,
        out_subblock_w=1,
        per_core_M=1,
        per_core_N=1,
        fuse_batch=True,
        mcast_in0=True,
        fused_activation=ttnn.UnaryWithParam(ttnn.UnaryOpType.SILU),
    )
    precision = tt.compute_config(device, fp32=True, l1_acc=True)
    return lambda: ttnn.linear(*tensors, program_config=config, compute_kernel_config=precision)


@hookimpl
def reference(tensors):
    a, w = (ttnn.to_torch(tensor).double() for tensor in tensors)
    return torch.nn.functional.silu(a @ w)


@hookimpl
def metrics(output):
    return {"checksum": zlib.crc32(output.float().numpy().tobytes())}
