"""Ops that fewer models use, or that take a path of their own through the hardware."""

from functools import partial

import torch
import torch.nn.functional as F
import ttnn
from matmul_ops import BLOCKS, HEAD, IMAGE, LONG, QUERY, A, W, as_image, chunks, conv, kernel, pool, up_to
from reduction_ops import along, rms_norm
from table import In, between, family, normal, precision, untied, whole

from ttprobe import tt

further = family("further")
exact = partial(further, tolerance="exact")
FP32, SIGNED = In(dtype="float32"), In(dtype="int32", values=whole(-30_000, 30_000))
POSITIVE = In(values=between(0.5, 8))

further("lgamma", ttnn.lgamma, torch.lgamma, In(values=between(3, 9)))
further("erfinv", ttnn.erfinv, torch.erfinv, In(values=between(-0.9, 0.9)))
further("atan2", ttnn.atan2, torch.atan2, In(), In())
further("tanh_fp32", ttnn.tanh, torch.tanh, FP32)
further("pow_tensor", ttnn.pow, torch.pow, POSITIVE, In())
further("logaddexp", ttnn.logaddexp, torch.logaddexp, In(), In())
further("lerp_broadcast", ttnn.lerp, torch.lerp, In(), In((1, 64)), In((32, 1), values=between(0, 1)))
further("remainder_int32", ttnn.remainder, torch.remainder, SIGNED, In(dtype="int32", values=whole(1, 99)))
further("gcd", ttnn.gcd, torch.gcd, In((32, 32), "int32"), In((32, 32), "int32"))
further("add_column_int32", ttnn.add, torch.add, SIGNED, In((32, 1), "int32"))
further("sum_int32", along(ttnn.sum, -2), along(torch.sum, -2), SIGNED)
further("max_fp32", along(ttnn.max, -2), along(torch.amax, -2), FP32)
further("prod_all", ttnn.prod, torch.prod, In((1, 1, 32, 32), values=between(0.97, 1.03)))
further("cumsum_int32", partial(ttnn.cumsum, dim=-1), partial(torch.cumsum, dim=-1), In((32, 32), "int32"))
further("argmax_tiled", along(ttnn.argmax, -1), along(torch.argmax, -1), In((1, 1, 32, 64), values=untied))
exact(
    "sort_fp32", partial(ttnn.sort, dim=-1), partial(torch.sort, dim=-1), In(dtype="float32", values=untied)
)
exact(
    "scatter",
    lambda x, at, new: ttnn.scatter(x, -1, at, new),
    lambda x, at, new: x.scatter(-1, at, new),
    In(),
    In((32, 32), "int32", lambda shape: torch.rand(shape).argsort(-1)),
    In((32, 32)),
)
exact(
    "repeat_interleave",
    partial(ttnn.repeat_interleave, repeats=2, dim=1),
    partial(torch.repeat_interleave, repeats=2, dim=1),
    In((1, 2, 32, 32)),
)
exact("roll", lambda x: ttnn.roll(x, 3, -1), lambda x: x.roll(3, -1))
exact(
    "permute_tiled_fp32",
    lambda x: ttnn.permute(x, (0, 3, 1, 2)),
    lambda x: x.permute(0, 3, 1, 2),
    In((1, 2, 4, 32), "float32"),
)
exact(
    "tilize_uint8",
    partial(ttnn.to_layout, layout=ttnn.TILE_LAYOUT),
    lambda x: x,
    In(dtype="uint8", rows=True),
)
further("addmm", partial(ttnn.addmm, alpha=2.0, beta=0.5), partial(torch.addmm, alpha=2.0, beta=0.5), A, A, W)
further(
    "embedding_backward",
    lambda at, table, grad: ttnn.embedding_bw(at, table, grad, dtype=ttnn.bfloat16),
    lambda at, table, grad: torch.zeros_like(table).index_add(0, at.flatten(), grad[0, 0]),
    In((1, 32), "uint32", whole(0, 64), rows=True),
    In((64, 32), rows=True),
    In((1, 1, 32, 32)),
)
further(
    "rms_norm_gathered",
    lambda x: ttnn.rms_norm_post_all_gather(x, ttnn.rms_norm_pre_all_gather(x), epsilon=1e-5),
    rms_norm,
    HEAD,
)
further(
    "rotary_embedding_llama",
    ttnn.experimental.rotary_embedding_llama,
    lambda x, cos, sin, turn: x * cos + x @ turn * sin,
    *[QUERY] * 3,
    In((1, 1, 32, 32), values=normal(32**-0.5)),
)
further(
    "decode_paged",
    lambda q, k, v, pages, at: ttnn.transformer.paged_scaled_dot_product_attention_decode(
        q, k, v, page_table_tensor=pages, cur_pos_tensor=at, program_config=chunks()
    ),
    lambda q, k, v, *_: up_to(45)(q, k.flip(0).reshape(LONG.shape), v.flip(0).reshape(LONG.shape)),
    In((1, 1, 8, 32)),
    *[In((2, 1, 32, 32))] * 2,
    In((1, 2), "int32", lambda _: torch.tensor([[1, 0]]), rows=True),
    In((1,), "int32", lambda _: torch.tensor([45]), rows=True),
)
further(
    "conv_transposed",
    lambda x, w: ttnn.conv_transpose2d(
        input_tensor=x,
        weight_tensor=w,
        device=x.device(),
        in_channels=32,
        out_channels=32,
        batch_size=1,
        input_height=8,
        input_width=8,
        kernel_size=(2, 2),
        stride=(2, 2),
    ),
    as_image(partial(F.conv_transpose2d, stride=2)),
    IMAGE,
    kernel(2),
    l1_small_size=16384,
)
further(
    "upsample_bilinear",
    partial(ttnn.upsample, scale_factor=2, mode="bilinear"),
    lambda x: F.interpolate(x.permute(0, 3, 1, 2), scale_factor=2, mode="bilinear").permute(0, 2, 3, 1),
    In((1, 4, 4, 32), rows=True, place="height"),
    l1_small_size=16384,
)
further(
    "grid_sample",
    ttnn.grid_sample,
    lambda x, at: F.grid_sample(x.permute(0, 3, 1, 2), at, align_corners=False).permute(0, 2, 3, 1),
    In((1, 4, 4, 32), rows=True),
    In((1, 2, 4, 2), values=between(-1, 1), rows=True),
)
further(
    "minimal_matmul",
    lambda a, b: ttnn.experimental.minimal_matmul(a, b, **precision(a, "HiFi2", fp32=True)),
    torch.matmul,
    A,
    W,
)


def in_tiles(x, height, **options):
    host = ttnn.to_torch(x)
    tile = ttnn.Tile((height, 32))
    return ttnn.from_torch(host, layout=ttnn.TILE_LAYOUT, tile=tile, device=x.device(), **options)


def short_tiles(a, b, height):
    config = ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
        **BLOCKS, per_core_M=1, per_core_N=1, fuse_batch=True, mcast_in0=True
    )
    return ttnn.matmul(in_tiles(a, height), b, program_config=config, output_tile=ttnn.Tile((height, 32)))


def whole_dst(a, b):
    config = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi2, dst_full_sync_en=True)
    return ttnn.matmul(a, b, compute_kernel_config=config)


further("matmul_short_tiles", partial(short_tiles, height=8), torch.matmul, In((8, 64)), W)
further("matmul_whole_dst", whole_dst, torch.matmul, A, W)
further(
    "quantize",
    lambda x: ttnn.quantize(x, 0.25, 3),
    lambda x: 4 * x + 3,
    In(values=lambda s: whole(-99, 99)(s) / 4),
)
further("dequantize", lambda x: ttnn.dequantize(x, 0.25, 3), lambda x: (x - 3) / 4, In(dtype="int32"))
further("add_row_major", ttnn.add, torch.add, In((5, 48), rows=True), In((1, 48), rows=True))
further(
    "moreh_sum", lambda x: ttnn.operations.moreh.sum(x, 1, keepdim=True), along(torch.sum, -1), In((40, 50))
)
further("var_fp32", along(ttnn.var, -2), along(torch.var, -2), In((1, 1, 32, 32), "float32"))
further("gelu_backward", lambda g, x: ttnn.gelu_bw(g, x)[0], torch.ops.aten.gelu_backward, In(), In())
exact(
    "max_pool_indices",
    lambda x: tuple(pool(ttnn.max_pool2d, 2, 2, 0)(x, dilation=[1, 1], return_indices=True)),
    lambda x: tuple(as_image(lambda x, i=i: F.max_pool2d(x, 2, return_indices=True)[i])(x) for i in (0, 1)),
    In((1, 1, 64, 32), values=lambda shape: untied((32, 64)).T.reshape(shape), rows=True),
    l1_small_size=16384,
)
further(
    "conv_fp32",
    lambda x, w: conv(
        x,
        w,
        dtype=ttnn.float32,
        compute_config=tt.compute_config(x.device(), "HiFi4", fp32=True),
        padding=(1, 1),
    ),
    as_image(partial(F.conv2d, padding=1)),
    In((1, 1, 64, 32), "float32", rows=True),
    kernel(3),
    l1_small_size=16384,
)
