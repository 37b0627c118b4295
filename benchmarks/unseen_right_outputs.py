"""Right outputs of stock ops, written after the error model was finished and scored once.

    probe run benchmarks/unseen_right_outputs.py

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
    "student": lambda shape: 0.6 * torch.distributions.StudentT(5.0).sample(shape),
    "log_normal": lambda shape: (0.5 * torch.randn(shape) - 0.5).exp(),
    "two_peaks": lambda shape: torch.randn(shape).sign() + 0.2 * torch.randn(shape),
    "small": lambda shape: 0.02 * torch.randn(shape),
}


def same(name, *inputs, **options):
    return partial(getattr(ttnn, name), **options), partial(getattr(torch, name), **options), inputs


def both(function, *inputs):
    """`function` takes the library first."""
    return partial(function, ttnn), partial(function, torch), inputs


def matmul(fidelity, *inputs, dtype=None, **options):
    def call(a, w):
        config = tt.compute_config(a.device(), fidelity, **options)
        return ttnn.matmul(a, w, dtype=dtype, compute_kernel_config=config)

    return call, torch.matmul, inputs


def linear(activation, expected):
    def call(a, w, bias):
        return ttnn.linear(a, w, bias=bias, activation=activation)

    return call, lambda a, w, bias: expected(a @ w + bias), [(64, 160), (160, 96), (1, 96)]


X, X8, X32 = (72, 112), (64, 128, "bfloat8_b"), (72, 112, "float32")
OPS = {
    "matmul_batched": same("matmul", (3, 64, 96), (3, 96, 64)),
    "matmul_row": same("matmul", (1, 1024), (1024, 256)),
    "matmul_to_bfp8": matmul("HiFi2", (64, 640), (640, 128), dtype=ttnn.bfloat8_b),
    "matmul_to_bfp4": matmul("HiFi4", (96, 96), (96, 128), dtype=ttnn.bfloat4_b, fp32=True),
    "matmul_to_fp32": matmul("HiFi3", (64, 320), (320, 64), dtype=ttnn.float32, fp32=True),
    "matmul_lofi_bfp8": matmul("LoFi", (64, 768), (768, 96, "bfloat8_b")),
    "linear_relu": linear("relu", F.relu),
    "linear_silu": linear("silu", F.silu),
    "scores": both(lambda lib, q, k: lib.softmax(lib.matmul(q, k) * 0.125, dim=-1), (64, 64), (64, 96)),
    "two_layers": both(lambda lib, x, a, b: lib.tanh(x @ a) @ b, (32, 96), (96, 160), (160, 32)),
    "softmax_long": same("softmax", (32, 1000), dim=-1),
    "layer_norm_affine": (
        lambda x, g, b: ttnn.layer_norm(x, weight=g, bias=b, epsilon=1e-5),
        lambda x, g, b: F.layer_norm(x, (384,), g[0], b[0]),
        [(64, 384), (1, 384), (1, 384)],
    ),
    "rms_norm_bfp8": (partial(ttnn.rms_norm, epsilon=1e-5), lambda x: F.rms_norm(x, (128,), eps=1e-5), [X8]),
    "var_down": same("var", (1, 1, 128, 64), dim=-2, keepdim=True),
    "mean_long": same("mean", (64, 2000), dim=-1, keepdim=True),
    "sum_long_fp32": same("sum", (64, 3000, "float32"), dim=-1, keepdim=True),
    "mean_batch_fp32": same("mean", (6, 40, 70, "float32"), dim=0, keepdim=True),
    "cumsum_down_fp32": same("cumsum", (200, 40, "float32"), dim=0),
    "squared_error": both(lambda lib, a, b: lib.mean(lib.square(a - b), dim=-1, keepdim=True), X, X),
    "lerp": same("lerp", X, X, X),
    "addcmul_fp32": same("addcmul", X32, X32, X32),
    "add_column_bfp8": same("add", X8, (64, 1)),
    "atan2": same("atan2", X, X),
    "erf_fp32": same("erf", X32),
    "expm1": same("expm1", X),
    "mish": (ttnn.mish, F.mish, [X]),
    "sin_of_product_fp32": both(lambda lib, a, b: lib.sin(a * b), X32, X32),
    "swiglu_fp32": (ttnn.swiglu, lambda x: x[..., :96] * F.silu(x[..., 96:]), [(1, 1, 64, 192, "float32")]),
    "permute": both(lambda lib, x: lib.permute(x, (2, 0, 1)), (5, 40, 36)),
    "repeat_bfp8": (lambda x: ttnn.repeat(x, (2, 1)), lambda x: x.repeat(2, 1), [X8]),
}

parameters, setup_tensors, build_op, reference = hooks(OPS, DATA)
