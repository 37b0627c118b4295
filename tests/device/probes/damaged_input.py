"""A reduction damages its block-sharded input; the next variant is an innocent neg."""

import torch
import ttnn

from ttprobe import hookimpl, tt


@hookimpl
def setup_tensors(device):
    x = torch.rand(1, 1, 100, 256).bfloat16()
    return x, tt.upload(
        x,
        device,
        memory=ttnn.MemoryConfig(
            ttnn.TensorMemoryLayout.BLOCK_SHARDED,
            ttnn.BufferType.L1,
            ttnn.ShardSpec(tt.cores(2, 2), (64, 128), ttnn.ShardOrientation.COL_MAJOR),
        ),
    )


@hookimpl
def build_op(tensors):
    x = tensors[1]
    return {
        "max": lambda: ttnn.max(x, dim=2, keepdim=True, memory_config=ttnn.DRAM_MEMORY_CONFIG),
        "neg": lambda: ttnn.neg(x),
    }


@hookimpl
def reference(tensors):
    return {"max": tensors[0].amax(2, keepdim=True), "neg": -tensors[0]}
