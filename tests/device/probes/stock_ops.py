"""Stock ops that need wolfpine's mends, and between them reach each of its shortcuts."""

import zlib

import torch
import ttnn

from ttprobe import hookimpl, tt


@hookimpl
def parameters():
    return {"op": ["multicast", "bfloat8", "l1_accumulation", "division", "untilize"]}


@hookimpl
def setup_tensors(device, case):
    cores = 2 if case.op == "multicast" else 1
    k = 32 if case.op == "division" else 128  # one tile leaves cores idle, and their sizes are zero
    a, w = torch.randn(32, k), torch.randn(k, 32 * cores**2)
    dtype = ttnn.bfloat8_b if case.op == "bfloat8" else ttnn.bfloat16
    return cores, tt.upload(a, device), tt.upload(w, device, dtype=dtype)


@hookimpl
def build_op(device, case, tensors):
    cores, a, w = tensors
    if case.op == "division":
        return lambda: ttnn.add(a, a)
    if case.op == "untilize":
        return lambda: ttnn.untilize(a)
    # The first core multicasts to a rectangle that it lies in itself.
    config = ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
        compute_with_storage_grid_size=(cores, cores),
        in0_block_w=1,
        out_subblock_h=1,
        out_subblock_w=1,
        per_core_M=1,
        per_core_N=1,
        fuse_batch=True,
        mcast_in0=True,
    )
    spills = case.op == "l1_accumulation"
    precision = tt.compute_config(device, fp32=spills, l1_acc=spills)
    return lambda: ttnn.linear(a, w, program_config=config, compute_kernel_config=precision)


@hookimpl
def reference(case, tensors):
    a, w = (ttnn.to_torch(tensor).double() for tensor in tensors[1:])
    return {"division": 2 * a, "untilize": a}.get(case.op, a @ w)


@hookimpl
def metrics(output):
    return {"checksum": zlib.crc32(output.float().numpy().tobytes())}
