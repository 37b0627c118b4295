"""Does the default verdict pass right outputs whose error is uneven or large?

    probe run benchmarks/right_outputs.py

Each case is a stock op or a chain of them, and each variant a kind of data. A `fail` is a false alarm,
unless the op can be shown to be at fault.
"""

from functools import partial

import torch
import torch.nn.functional as F
import ttnn
from by_data import hooks

from ttprobe import tt

DATA = {
    "normal": lambda x: x,
    "positive": torch.abs,
    "large_mean": lambda x: 3 + x / 4,
    "row_scales": lambda x: x * 10 ** (torch.rand(*x.shape[:-1], 1) * 2.5 - 2),
    "column_scales": lambda x: x * 10 ** (torch.rand(x.shape[-1]) * 2.5 - 2),
    "sparse": lambda x: x * (torch.rand(x.shape) < 0.05),
    "outliers": lambda x: x * torch.where(torch.arange(x.shape[-1]) % 50 == 7, 6.0, 0.5),
    "coarse_rows": lambda x: torch.where(torch.arange(x.shape[-2])[:, None] % 32 == 3, x, x.round()),
    "constant": lambda x: torch.full_like(x, 0.5 + torch.rand(()).item()),
}


def config(x, fidelity, **options):
    return {"compute_kernel_config": tt.compute_config(x.device(), fidelity, **options)} if fidelity else {}


def matmul(k, fidelity=None, weights="bfloat16", dtype=None, **options):
    def call(a, w):
        return ttnn.matmul(a, w, dtype=dtype, **config(a, fidelity, **options))

    return call, torch.matmul, [(64, k), (k, 96, weights)]


def blockwise(k, **options):
    """One tile of K at a time, so that the partial sums leave the registers as often as they can."""
    ones = dict.fromkeys(["in0_block_w", "out_subblock_h", "out_subblock_w", "per_core_M", "per_core_N"], 1)

    def call(a, w):
        blocks = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
            compute_with_storage_grid_size=(2, 2), transpose_mcast=False, **ones
        )
        return ttnn.matmul(a, w, program_config=blocks, **config(a, "HiFi4", **options))

    return call, torch.matmul, [(64, k), (k, 64)]


def attention(**options):
    def call(*qkv):
        chunks = ttnn.SDPAProgramConfig(
            compute_with_storage_grid_size=(2, 2), q_chunk_size=32, k_chunk_size=32
        )
        return ttnn.transformer.scaled_dot_product_attention(
            *qkv, program_config=chunks, scale=1 / 32, **config(qkv[0], **options)
        )

    return call, partial(F.scaled_dot_product_attention, is_causal=True, scale=1 / 32), [(1, 1, 192, 64)] * 3


def reduction(name, dim, shape):
    return *(partial(getattr(library, name), dim=dim, keepdim=True) for library in (ttnn, torch)), [shape]


def mlp(x, up, down):
    return ttnn.add(ttnn.linear(ttnn.gelu(ttnn.linear(x, up)), down), x)


X = (64, 256)
OPS = {
    "matmul": matmul(256),
    "matmul_long": matmul(4096),
    "matmul_hifi4": matmul(256, "HiFi4", fp32=True),
    "matmul_hifi4_bf16_sums": matmul(4096, "HiFi4", l1_acc=False),
    "matmul_lofi": matmul(256, "LoFi"),
    "matmul_bfp8": matmul(256, "HiFi2", "bfloat8_b", fp32=True),
    "matmul_to_bfp8": matmul(256, "HiFi2", dtype=ttnn.bfloat8_b),
    "matmul_to_fp32": matmul(256, "HiFi3", dtype=ttnn.float32, fp32=True),
    "blocks_fp32": blockwise(4096, fp32=True),
    "blocks_fp32_reloaded": blockwise(4096, fp32=True, l1_acc=False),
    "blocks_bf16": blockwise(1024),
    "sum": reduction("sum", -1, (70, 2000)),
    "mean": reduction("mean", -1, (33, 1000)),
    "mean_down": reduction("mean", -2, (1000, 70)),
    "add": (ttnn.add, torch.add, [X, X]),
    "subtract": (ttnn.subtract, torch.subtract, [X, X]),
    "multiply": (ttnn.multiply, torch.multiply, [X, X]),
    "softmax": (partial(ttnn.softmax, dim=-1), partial(torch.softmax, dim=-1), [X]),
    "layer_norm": (partial(ttnn.layer_norm, epsilon=1e-5), lambda x: F.layer_norm(x, x.shape[-1:]), [X]),
    "rms_norm": (partial(ttnn.rms_norm, epsilon=1e-5), lambda x: F.rms_norm(x, x.shape[-1:], eps=1e-5), [X]),
    "attention": attention(fidelity=None),
    "attention_hifi4": attention(fidelity="HiFi4", fp32=True),
    "gelu_approx": (partial(ttnn.gelu, fast_and_approximate_mode=True), F.gelu, [X]),
    "exp_approx": (partial(ttnn.exp, fast_and_approximate_mode=True), torch.exp, [X]),
    "sigmoid": (ttnn.sigmoid, torch.sigmoid, [X]),
    "var": reduction("var", -1, X),
    "mlp": (mlp, lambda x, up, down: F.gelu(x @ up) @ down + x, [(64, 96), (96, 256), (256, 96)]),
}
DRAWS = {
    kind: lambda shape, change=change: change(torch.randn(shape)).bfloat16() for kind, change in DATA.items()
}

parameters, setup_tensors, build_op, reference = hooks(OPS, DRAWS)
