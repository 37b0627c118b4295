"""Small ttnn ops from Tracy profiles of CLIP's text encoder and DeepLabV3, rebuilt from their rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import ttnn

from ttprobe import Param, hookimpl, tt

ROWS = {"layout": ttnn.ROW_MAJOR_LAYOUT}
BFLOAT8 = {"dtype": ttnn.bfloat8_b}
TOKENS, WIDTH, HEADS = 19, 768, 12
HIDDEN = (1, TOKENS, WIDTH)


class Op(NamedTuple):
    cores: int
    """The profile's CORE COUNT."""
    inputs: list[tuple[tuple[int, ...], dict[str, Any]]]
    """The shape of each, and how it differs from bf16 tiles. All are interleaved in DRAM."""
    call: Callable[..., ttnn.Tensor]
    reference: Callable[..., torch.Tensor]

    def upload(self, device):
        def values(shape, form):
            is_positions = form.get("dtype") == ttnn.uint32
            return (
                torch.arange(shape[-1], dtype=torch.int32).expand(shape)
                if is_positions
                else torch.randn(shape)
            )

        return [tt.upload(values(shape, form), device, **form) for shape, form in self.inputs]


def precise(tensor):
    return tt.compute_config(tensor.device(), "HiFi4", fp32=True)


def matmul(a, b):
    return ttnn.matmul(a, b, compute_kernel_config=precise(a))


def layer_norm(x, weight, bias):
    return ttnn.layer_norm(x, weight=weight, bias=bias, epsilon=1e-5, compute_kernel_config=precise(x))


OPS = {
    "clip_embedding": Op(
        2,
        [((1, TOKENS), {"dtype": ttnn.uint32}), ((77, WIDTH), ROWS)],
        ttnn.embedding,
        lambda positions, table: table[positions.long()],
    ),
    "clip_tilize": Op(
        1, [(HIDDEN, ROWS)], lambda x: ttnn.tilize_with_val_padding(x, [1, 32, WIDTH], 0.0), torch.clone
    ),
    "clip_add": Op(64, [(HIDDEN, {})] * 2, ttnn.add, torch.add),
    "clip_scale": Op(64, [(HIDDEN, {})], lambda x: ttnn.multiply(x, 0.125), lambda x: x * 0.125),
    "clip_layer_norm": Op(
        1,
        [(HIDDEN, {}), ((1, WIDTH), {}), ((1, WIDTH), {})],
        layer_norm,
        lambda x, weight, bias: torch.nn.functional.layer_norm(x, [WIDTH], weight[0], bias[0]),
    ),
    "clip_transpose": Op(
        64, [((1, HEADS, TOKENS, 64), {})], lambda x: ttnn.transpose(x, -2, -1), lambda x: x.mT
    ),
    "clip_scores": Op(1, [((1, HEADS, TOKENS, 64), {}), ((1, HEADS, 64, TOKENS), {})], matmul, torch.matmul),
    "clip_values": Op(
        2, [((1, HEADS, TOKENS, TOKENS), {}), ((1, HEADS, TOKENS, 64), {})], matmul, torch.matmul
    ),
    "deeplab_tilize": Op(
        1,
        [((1, 1, 1, 256), ROWS)],
        lambda x: ttnn.tilize_with_val_padding(x, [1, 1, 32, 256], 0.0, dtype=ttnn.bfloat8_b),
        torch.clone,
    ),
    "deeplab_relu": Op(8, [((1, 1, 1, 256), BFLOAT8)], ttnn.relu, torch.relu),
    "deeplab_untilize": Op(
        1, [((1, 1, 1, 256), BFLOAT8)], lambda x: ttnn.untilize_with_unpadding(x, [0, 0, 0, 255]), torch.clone
    ),
    "deeplab_upsample": Op(
        1, [((1, 1, 1, 256), ROWS)], lambda x: ttnn.upsample(x, [32, 64]), lambda x: x.expand(1, 32, 64, 256)
    ),
}


@hookimpl
def parameters():
    return {"op": Param(list(OPS), "the model, and the op in it", list(OPS))}


@hookimpl
def requires(case):
    # blackhole.csv names this very grid, so that a later ttnn cannot spread what the profile ran on one core.
    return {"grid": (1, 1) if OPS[case.op].cores == 1 else (8, 8)}


@hookimpl
def setup_tensors(device, case):
    return OPS[case.op].upload(device)


@hookimpl
def build_op(case, tensors):
    return lambda: OPS[case.op].call(*tensors)


@hookimpl
def reference(case, tensors):
    return OPS[case.op].reference(*(ttnn.to_torch(tensor).double() for tensor in tensors))
