"""Right outputs of further stock ops, shapes and data, which the error model was not fitted to.

    probe run benchmarks/more_right_outputs.py

A `fail` is a false alarm, unless the op can be shown to be at fault. The references are of the values before
they are rounded to their dtype.
"""

from functools import partial

import torch
import torch.nn.functional as F
import ttnn
from by_data import hooks

from ttprobe import tt

DATA = {
    "uniform": lambda shape: 3 * torch.rand(shape) - 1,
    "laplace": lambda shape: torch.distributions.Laplace(0.0, 0.7).sample(shape),
    "after_relu": lambda shape: torch.randn(shape).relu(),
    "negative": lambda shape: -0.2 - torch.rand(shape),
}


def same(name, *inputs, **options):
    return partial(getattr(ttnn, name), **options), partial(getattr(torch, name), **options), inputs


def linear(fidelity, *inputs, **options):
    def call(a, w, bias):
        config = tt.compute_config(a.device(), fidelity, **options)
        return ttnn.linear(a, w, bias=bias, compute_kernel_config=config)

    return call, lambda a, w, bias: a @ w + bias, inputs


def gated(x, gate, up):
    return ttnn.multiply(ttnn.silu(x @ gate), x @ up)


def normed(x, w):
    return ttnn.layer_norm(x @ w + x, epsilon=1e-5)


X, X8, X32 = (96, 80), (96, 80, "bfloat8_b"), (96, 80, "float32")
HEADS = (1, 2, 128, 32)
OPS = {
    "matmul_wide": same("matmul", (160, 96), (96, 288)),
    "matmul_outer": same("matmul", (128, 1), (1, 128)),
    "matmul_bfp8": same("matmul", (96, 384, "bfloat8_b"), (384, 160, "bfloat8_b")),
    "matmul_fp32": same("matmul", (40, 200, "float32"), (200, 72, "float32")),
    "linear_lofi": linear("LoFi", (128, 48), (48, 128), (1, 128)),
    "linear_long": linear("HiFi2", (96, 3072), (3072, 96), (1, 96), l1_acc=False),
    "linear_hifi3": linear("HiFi3", (96, 1536), (1536, 96), (1, 96)),
    "linear_bfp4": linear("LoFi", (32, 512), (512, 128, "bfloat4_b"), (1, 128), fp32=True),
    "gated": (gated, lambda x, gate, up: F.silu(x @ gate) * (x @ up), [(64, 64)] * 3),
    "normed": (normed, lambda x, w: F.layer_norm(x @ w + x, (64,), eps=1e-5), [(64, 64)] * 2),
    "attention": (
        ttnn.transformer.scaled_dot_product_attention,
        partial(F.scaled_dot_product_attention, is_causal=True),
        [HEADS] * 3,
    ),
    "softmax_down": same("softmax", (1, 1, 96, 64), dim=-2),
    "rms_norm": (
        partial(ttnn.rms_norm, epsilon=1e-6),
        lambda x: F.rms_norm(x, (768,), eps=1e-6),
        [(64, 768)],
    ),
    "std": same("std", (1, 1, 64, 160), dim=-1, keepdim=True),
    "sum_down": same("sum", (300, 90), dim=-2, keepdim=True),
    "mean_both": same("mean", (4, 2, 40, 50), dim=[-2, -1], keepdim=True),
    "cumsum": same("cumsum", (32, 96), dim=-1),
    "subtract_row": same("subtract", X, (1, 80)),
    "subtract_fp32": same("subtract", X32, X32),
    "multiply_bfp8": same("multiply", X8, X8),
    "polynomial_fp32": (*[lambda x: (x * 0.7 + 1.1) * x - 0.3] * 2, [X32]),
    "silu_of_sum_fp32": (lambda a, b: ttnn.silu(a + b), lambda a, b: F.silu(a + b), [X32, X32]),
    "tanh_bfp8": same("tanh", X8),
    "exp_of_product": (lambda a, b: ttnn.exp(a * b), lambda a, b: torch.exp(a * b), [X, X]),
    "hypot": same("hypot", X, X),
    "minimum": same("minimum", X, X),
    "clamp_fp32": same("clamp", X32, min=-0.3, max=0.7),
    "concat_bfp8": (lambda *x: ttnn.concat(list(x), 0), lambda *x: torch.cat(x), [X8, X8]),
    "pad": (lambda x: ttnn.pad(x, [(0, 32), (0, 0)], 0.1), partial(F.pad, pad=(0, 0, 0, 32), value=0.1), [X]),
    "reshape_fp32": (*[lambda x: x.reshape((80, 96))] * 2, [X32]),
}

parameters, setup_tensors, build_op, reference = hooks(OPS, DATA)
