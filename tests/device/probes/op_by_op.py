"""Calls for the `ops` instrument. On a device that traces it is run by hand, and gives the same statuses:

probe run tests/device/probes/op_by_op.py --with ops --device ttsim-trace
"""

import torch
import torch.nn.functional as F
import ttnn

from ttprobe import Variant, hookimpl, tt


@hookimpl
def parameters():
    return {"block": ["mlp", "bias"]}


@hookimpl
def requires(case, target):
    return {"grid": tuple(map(min, (8, 10), target.grid))} if case.block == "bias" else {}


@hookimpl
def setup_tensors(device, case):
    width = 512 if case.block == "bias" else 128
    host = [torch.randn(32, 64), torch.randn(64, width) / 8, torch.randn(width, 64) / width**0.5]
    host = [each.bfloat16() for each in (*host, torch.randn(1, width) / 4)]
    x, w1, w2, bias = (tt.upload(each, device) for each in host)
    if case.block == "bias":
        w1 = tt.upload(host[1], device, memory=tt.dram_sharded(w1.shape, device))
    return host, (x, w1, w2, bias)


@hookimpl
def build_op(device, case, tensors):
    x, w1, w2, bias = tensors[1]

    def mlp(activation):
        h = ttnn.linear(x, w1, memory_config=ttnn.L1_MEMORY_CONFIG)
        h = activation(h)
        h = ttnn.linear(h, w2)
        return ttnn.add(h, x, output_tensor=h)

    def biased():
        h = x + x
        for _ in range(3):
            h = h + x
        h = ttnn.to_memory_config(h, tt.width_sharded((32, 64), tt.cores(2)))
        h = ttnn.linear(  # ttnn misreads this interleaved bias
            h,
            w1,
            bias=bias,
            program_config=ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(
                in0_block_w=1, per_core_M=1, per_core_N=8
            ),
            memory_config=tt.width_sharded((32, 512), tt.cores(2)),
            compute_kernel_config=tt.compute_config(device, "HiFi2"),
        )
        h = ttnn.to_memory_config(h, ttnn.DRAM_MEMORY_CONFIG)
        h = ttnn.reallocate(h)
        h = h[:, 64:128]
        return h + x

    if case.block == "bias":
        return biased
    return {"gelu": Variant(lambda: mlp(ttnn.gelu)), "square": lambda: mlp(lambda h: h * h)}


@hookimpl
def reference(case, tensors):
    x, w1, w2, bias = (each.double() for each in tensors[0])
    return (5 * x @ w1 + bias)[:, 64:128] + x if case.block == "bias" else F.gelu(x @ w1) @ w2 + x
