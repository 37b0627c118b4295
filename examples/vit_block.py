"""One block of a vision transformer, in plain ttnn. It knows nothing of ttprobe.

    python vit_block.py [model|small]

`model` is ViT-H as HaMeR runs it: 192 tokens of width 1280, 16 heads of 80 padded to 96, and an MLP of 5120.
"""

import argparse
from typing import NamedTuple

import torch
import torch.nn.functional as F
import ttnn


class Size(NamedTuple):
    tokens: int
    width: int
    heads: int
    head: int
    padded_head: int
    mlp: int
    grid: tuple[int, int]


SIZES = {"model": Size(192, 1280, 16, 80, 96, 5120, (10, 6)), "small": Size(64, 64, 2, 24, 32, 128, (2, 2))}
L1 = ttnn.L1_MEMORY_CONFIG
EPSILON = 1e-6


def make_weights(size):
    """Name -> (weight, bias). The padding of each head is zeros."""
    real = torch.arange(size.heads * size.padded_head) % size.padded_head < size.head
    inner = len(real)
    shapes = {
        "qkv": (size.width, 3 * inner),
        "proj": (inner, size.width),
        "fc1": (size.width, size.mlp),
        "fc2": (size.mlp, size.width),
    }
    weights = {name: (torch.randn(k, n) / k**0.5, 0.1 * torch.randn(1, n)) for name, (k, n) in shapes.items()}
    weights["qkv"] = tuple(each * real.repeat(3) for each in weights["qkv"])
    for name in ("norm1", "norm2"):
        weights[name] = 1 + 0.1 * torch.randn(1, size.width), 0.1 * torch.randn(1, size.width)
    return weights


def torch_block(x, weights, size):
    def linear(x, name):
        return x @ weights[name][0] + weights[name][1]

    def norm(x, name):
        return F.layer_norm(x, [size.width], weights[name][0][0], weights[name][1][0], EPSILON)

    qkv = linear(norm(x, "norm1"), "qkv").reshape(1, size.tokens, 3, size.heads, size.padded_head)
    heads = F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4), scale=size.head**-0.5)
    x = x + linear(heads.transpose(1, 2).flatten(2), "proj")
    return x + linear(F.gelu(linear(norm(x, "norm2"), "fc1")), "fc2")


def ttnn_block(x, weights, size):
    compute = ttnn.init_device_compute_kernel_config(
        x.device().arch(), math_fidelity=ttnn.MathFidelity.HiFi2, fp32_dest_acc_en=True, packer_l1_acc=True
    )
    common = {"memory_config": L1, "compute_kernel_config": compute}
    columns, rows = size.grid

    def config(name, activation=None):
        per_core_n = -(-weights[name][0].shape[-1] // 32 // columns)
        return ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
            compute_with_storage_grid_size=size.grid,
            in0_block_w=2,
            out_subblock_h=1,
            out_subblock_w=max(width for width in (1, 2, 3, 4) if per_core_n % width == 0),
            per_core_M=size.tokens // 32 // rows,
            per_core_N=per_core_n,
            transpose_mcast=False,
            fused_activation=activation,
        )

    w, b = weights["norm1"]
    normed = ttnn.layer_norm(x, weight=w, bias=b, epsilon=EPSILON, **common)
    w, b = weights["qkv"]
    qkv = ttnn.linear(normed, w, bias=b, program_config=config("qkv"), **common)
    q, k, v = ttnn.transformer.split_query_key_value_and_split_heads(
        qkv, num_heads=size.heads, memory_config=L1
    )
    scores = ttnn.matmul(q, k, **common) * size.head**-0.5
    attention = ttnn.softmax(scores, dim=-1, **common)
    heads = ttnn.transformer.concatenate_heads(ttnn.matmul(attention, v, **common), memory_config=L1)
    w, b = weights["proj"]
    x = x + ttnn.linear(heads, w, bias=b, program_config=config("proj"), **common)

    w, b = weights["norm2"]
    normed = ttnn.layer_norm(x, weight=w, bias=b, epsilon=EPSILON, **common)
    w, b = weights["fc1"]
    gelu = ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 0.0)
    hidden = ttnn.linear(normed, w, bias=b, program_config=config("fc1", gelu), **common)
    w, b = weights["fc2"]
    return x + ttnn.linear(hidden, w, bias=b, program_config=config("fc2"), **common)


def main():
    parser = argparse.ArgumentParser(description="One block of a vision transformer.")
    parser.add_argument("size", nargs="?", choices=SIZES, default="model")
    size = SIZES[parser.parse_args().size]
    torch.manual_seed(0)
    x, weights = torch.randn(1, size.tokens, size.width), make_weights(size)

    device = ttnn.open_device(device_id=0)
    try:

        def upload(values, dtype=ttnn.bfloat16, memory=ttnn.DRAM_MEMORY_CONFIG):
            return ttnn.to_device(ttnn.from_torch(values, dtype, layout=ttnn.TILE_LAYOUT), device, memory)

        on_device = {
            name: (upload(w, ttnn.bfloat16 if "norm" in name else ttnn.bfloat8_b), upload(b))
            for name, (w, b) in weights.items()
        }
        output = ttnn.to_torch(ttnn_block(upload(x, memory=L1), on_device, size))
    finally:
        ttnn.close_device(device)
    expected = torch_block(x, weights, size)
    print(f"relative L2 error: {(output - expected).norm() / expected.norm():.2%}")


if __name__ == "__main__":
    main()
