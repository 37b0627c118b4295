"""The ops between the matmuls of a Llama 3.1 8B layer, on one row of tiles."""

import torch
import ttnn
from torch.nn import functional

from ttprobe import Param, hookimpl, tt

WIDTH, MLP, HEADS, KEY_HEADS, HEAD = 4096, 14336, 32, 8, 128
HIDDEN, PACKED = (1, 1, 32, WIDTH), (1, 1, 32, (HEADS + 2 * KEY_HEADS) * HEAD)
GAIN = (1, 1, 1, WIDTH)


def rms_norm(x, gain):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5) * gain


def sharded_norm(x, gain):
    config = ttnn.LayerNormShardedMultiCoreProgramConfig(
        compute_with_storage_grid_size=[8, 4], subblock_w=4, block_h=1, block_w=4, inplace=False
    )
    return ttnn.rms_norm(x, weight=gain, epsilon=1e-5, program_config=config, memory_config=x.memory_config())


def split_heads(x):
    parts = x.split([HEADS * HEAD, KEY_HEADS * HEAD, KEY_HEADS * HEAD], -1)
    return tuple(part.reshape(1, 32, -1, HEAD).transpose(1, 2) for part in parts)


# The shapes of the inputs, how many of them are sharded over 32 cores, the call and its reference.
OPS = {
    "norm": ([HIDDEN, GAIN], 0, lambda x, gain: ttnn.rms_norm(x, weight=gain, epsilon=1e-5), rms_norm),
    "split_heads": (
        [PACKED],
        0,
        lambda x: ttnn.experimental.nlp_create_qkv_heads(
            x, num_heads=HEADS, num_kv_heads=KEY_HEADS, transpose_k_heads=False
        ),
        split_heads,
    ),
    "merge_heads": (
        [(1, HEADS, 32, HEAD)],
        0,
        ttnn.experimental.nlp_concat_heads,
        lambda x: x.transpose(1, 2).reshape(HIDDEN),
    ),
    "add": ([HIDDEN] * 2, 0, ttnn.add, torch.add),
    "gate": (
        [(1, 1, 32, MLP)] * 2,
        0,
        lambda gate, up: ttnn.multiply(gate, up, input_tensor_a_activations=[ttnn.UnaryOpType.SILU]),
        lambda gate, up: functional.silu(gate) * up,
    ),
    "typecast": ([(1, KEY_HEADS, 32, HEAD)], 0, lambda x: ttnn.typecast(x, ttnn.bfloat8_b), torch.clone),
    "sharded_norm": ([HIDDEN, GAIN], 1, sharded_norm, rms_norm),
    "sharded_add": ([HIDDEN] * 2, 2, lambda a, b: ttnn.add(a, b, memory_config=a.memory_config()), torch.add),
    "unshard": ([PACKED], 1, lambda x: ttnn.sharded_to_interleaved(x, ttnn.L1_MEMORY_CONFIG), torch.clone),
}


@hookimpl
def parameters():
    return {"op": Param(list(OPS), "which", list(OPS))}


@hookimpl
def setup_tensors(device, case):
    shapes, sharded, _, _ = OPS[case.op]
    return [
        tt.upload(
            torch.randn(shape),
            device,
            memory=tt.width_sharded(shape, tt.cores(8, 4)) if index < sharded else ttnn.DRAM_MEMORY_CONFIG,
        )
        for index, shape in enumerate(shapes)
    ]


@hookimpl
def build_op(case, tensors):
    return lambda: OPS[case.op][2](*tensors)


@hookimpl
def reference(case, tensors):
    return OPS[case.op][3](*(ttnn.to_torch(tensor).double() for tensor in tensors))
