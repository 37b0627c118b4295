"""Every family of matmul, attention, convolution and pooling."""

from functools import partial

import torch
import torch.nn.functional as F
import ttnn
from table import In, family, memory, normal, precision, whole


def weights(k, n, dtype="bfloat16", **options):
    return In((k, n), dtype, normal(k**-0.5), **options)


def configured(kind, fp32=False, place=None, **fields):
    def call(a, b):
        options = {
            "memory_config": place,
            "program_config": kind(**fields),
            **precision(a, "HiFi2", fp32=fp32),
        }
        return ttnn.matmul(a, b, **options)

    return call


BLOCKS = {
    "compute_with_storage_grid_size": (2, 2),
    "in0_block_w": 1,
    "out_subblock_h": 1,
    "out_subblock_w": 1,
}
TWO_D = partial(
    configured, ttnn.MatmulMultiCoreReuseMultiCastProgramConfig, **BLOCKS, per_core_M=1, per_core_N=1
)
ONE_D = partial(
    configured,
    ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig,
    **BLOCKS,
    per_core_M=1,
    per_core_N=1,
    fuse_batch=True,
)
A, W = In((64, 64)), weights(64, 64)

matmul = family("matmul")
matmul("matmul", ttnn.matmul, torch.matmul, A, W)
matmul("matmul_ragged", ttnn.matmul, torch.matmul, In((10, 50)), weights(50, 70))
matmul("matmul_batched", ttnn.matmul, torch.matmul, In((1, 3, 32, 64)), In((1, 3, 64, 32)))
matmul(
    "matmul_transposed",
    partial(ttnn.matmul, transpose_a=True, transpose_b=True),
    lambda a, b: a.T @ b.T,
    A,
    W,
)
for fidelity in ("LoFi", "HiFi3"):
    matmul(
        f"matmul_{fidelity.lower()}",
        lambda a, b, f=fidelity: ttnn.matmul(a, b, **precision(a, f)),
        torch.matmul,
        A,
        W,
    )
matmul(
    "matmul_fp32",
    lambda a, b: ttnn.matmul(a, b, **precision(a, fp32=True)),
    torch.matmul,
    In((32, 64), "float32"),
    weights(64, 64, "float32"),
)
matmul("matmul_bfp8", ttnn.matmul, torch.matmul, In((64, 64), "bfloat8_b"), weights(64, 64, "bfloat8_b"))
matmul("matmul_bfp4_weights", ttnn.matmul, torch.matmul, A, weights(64, 64, "bfloat4_b"))
matmul("matmul_to_bfp4", partial(ttnn.matmul, dtype=ttnn.bfloat4_b), torch.matmul, A, W)
matmul("linear_bias", lambda a, w, b: ttnn.linear(a, w, bias=b), lambda a, w, b: a @ w + b, A, W, In((1, 64)))
for name in ("relu", "silu"):
    matmul(
        f"linear_{name}",
        lambda a, w, b, name=name: ttnn.linear(
            a, w, bias=b, activation=name, core_grid=ttnn.CoreGrid(x=2, y=2)
        ),
        lambda a, w, b, name=name: getattr(F, name)(a @ w + b),
        A,
        W,
        In((1, 64)),
    )
matmul("matmul_2d", TWO_D(transpose_mcast=False), torch.matmul, In((64, 128)), weights(128, 64, "bfloat8_b"))
matmul(
    "matmul_2d_fp32_sum",
    TWO_D(fp32=True, transpose_mcast=True),
    torch.matmul,
    In((64, 128)),
    weights(128, 64),
)
matmul(
    "matmul_2d_sharded",
    TWO_D(place=ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG, transpose_mcast=False),
    torch.matmul,
    In((1, 1, 64, 64), place="block"),
    W,
)
matmul(
    "matmul_1d_in0",
    ONE_D(mcast_in0=True),
    torch.matmul,
    In((1, 1, 32, 128), place="width"),
    weights(128, 128),
)
matmul(
    "matmul_1d_in1",
    ONE_D(mcast_in0=False),
    torch.matmul,
    In((1, 1, 128, 64), place="height"),
    weights(64, 32),
)
matmul(
    "matmul_reuse",
    configured(ttnn.MatmulMultiCoreReuseProgramConfig, **BLOCKS, per_core_M=1, per_core_N=2),
    torch.matmul,
    In((1, 4, 32, 64), "bfloat8_b"),
    In((1, 4, 64, 64)),
)
matmul(
    "matmul_dram_sharded",
    configured(
        ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig,
        place=ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG,
        in0_block_w=1,
        per_core_M=1,
        per_core_N=4,
    ),
    torch.matmul,
    In((1, 1, 32, 64), place="pair"),
    weights(64, 256, "bfloat4_b", place="banks"),
    grid=(8, 10),
)

attention = family("attention")
sdpa, decode = (
    ttnn.transformer.scaled_dot_product_attention,
    ttnn.transformer.scaled_dot_product_attention_decode,
)
causal = partial(F.scaled_dot_product_attention, is_causal=True, enable_gqa=True)


def chunks():
    return ttnn.SDPAProgramConfig(
        compute_with_storage_grid_size=(2, 2), q_chunk_size=32, k_chunk_size=32, exp_approx_mode=False
    )


def windowed(q, k, v):
    at = torch.arange(q.shape[-2])
    return F.scaled_dot_product_attention(q, k, v, attn_mask=(at[:, None] >= at) & (at > at[:, None] - 32))


def up_to(position):
    return lambda q, k, v: F.scaled_dot_product_attention(q, k[:, :, : position + 1], v[:, :, : position + 1])


def rotated(x, cos, sin):
    return x * cos + torch.cat([-x[..., 32:], x[..., :32]], -1) * sin


def updated(cache, new):
    return torch.cat([cache[:, :, :5], new[:, :, :1], cache[:, :, 6:]], 2)


HEAD, LONG, LONG8 = In((1, 1, 32, 64)), In((1, 1, 64, 32)), In((1, 1, 64, 32), "bfloat8_b")
QUERY = In((1, 1, 32, 32))
attention("sdpa_causal", sdpa, causal, HEAD, HEAD, HEAD)
attention("sdpa_full", partial(sdpa, is_causal=False), F.scaled_dot_product_attention, LONG, LONG, LONG)
attention(
    "sdpa_grouped", lambda *x: sdpa(*x, program_config=chunks()), causal, In((1, 2, 64, 32)), LONG, LONG
)
attention(
    "sdpa_fp32",
    lambda *x: sdpa(*x, program_config=chunks(), **precision(x[0], fp32=True)),
    causal,
    LONG,
    LONG,
    LONG,
)
attention("sdpa_bfp8", sdpa, causal, LONG8, LONG8, LONG8)
attention(
    "sdpa_window",
    lambda *x: sdpa(*x, sliding_window_size=32, program_config=chunks()),
    windowed,
    LONG,
    LONG,
    LONG,
)
attention(
    "sdpa_masked",
    lambda q, k, v, mask: sdpa(q, k, v, attn_mask=mask, is_causal=False),
    F.scaled_dot_product_attention,
    *[LONG] * 3,
    In((1, 1, 64, 64), values=lambda shape: -1e4 * whole(0, 2)(shape)),
)
attention(
    "decode", lambda *x: decode(*x, cur_pos=[50], program_config=chunks()), up_to(50), QUERY, LONG, LONG
)
attention(
    "decode_fp32",
    lambda *x: decode(*x, cur_pos=[40], program_config=chunks(), **precision(x[0], fp32=True)),
    up_to(40),
    In((1, 1, 8, 32)),
    LONG8,
    LONG8,
)
attention("rotary_embedding", ttnn.experimental.rotary_embedding, rotated, HEAD, HEAD, HEAD)
attention(
    "update_cache",
    lambda cache, new: ttnn.update_cache(cache, new, 5),
    updated,
    LONG,
    QUERY,
    tolerance="exact",
)
attention(
    "split_heads",
    lambda x: ttnn.transformer.split_query_key_value_and_split_heads(x, num_heads=2),
    lambda x: (lambda q, k, v: (q, k.mT, v))(*x.reshape(1, 32, 3, 2, 32).permute(2, 0, 3, 1, 4)),
    In((1, 32, 192)),
    tolerance="exact",
)
attention(
    "concatenate_heads",
    ttnn.transformer.concatenate_heads,
    lambda x: x.transpose(1, 2).flatten(2),
    In((1, 2, 32, 32)),
    tolerance="exact",
)

convolution = partial(family("convolution"), l1_small_size=16384)
IMAGE = In((1, 1, 64, 32), rows=True)


def as_image(op):
    """ttnn holds an 8x8 image as rows of pixels, with the channels last."""
    return lambda x, *rest: (
        op(x.reshape(1, 8, 8, -1).permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1).flatten(0, 2)
    )


def kernel(size, channels=32):
    return In(
        (32, channels, size, size), values=normal((channels * size * size) ** -0.5), place="host", rows=True
    )


def conv(x, w, bias=None, **options):
    sizes = {"in_channels": 32, "out_channels": 32, "batch_size": 1, "input_height": 8, "input_width": 8}
    window = tuple(w.shape)[2:]
    return ttnn.conv2d(
        input_tensor=x,
        weight_tensor=w,
        bias_tensor=bias,
        device=x.device(),
        kernel_size=window,
        **sizes,
        **options,
    )


def pool(op, size, stride, padding):
    window = {"kernel_size": [size] * 2, "stride": [stride] * 2, "padding": [padding] * 2}
    shards = {"applied_shard_scheme": ttnn.TensorMemoryLayout.HEIGHT_SHARDED}
    return partial(op, batch_size=1, input_h=8, input_w=8, channels=32, **window, **shards)


convolution(
    "conv_3x3",
    partial(conv, padding=(1, 1)),
    as_image(lambda x, w, b: F.conv2d(x, w, b.flatten(), padding=1)),
    IMAGE,
    kernel(3),
    In((1, 1, 1, 32), place="host", rows=True),
)
convolution("conv_1x1", conv, as_image(F.conv2d), In((1, 1, 64, 32)), kernel(1))
convolution(
    "conv_strided_bfp8",
    partial(conv, stride=(2, 2), padding=(1, 1), dtype=ttnn.bfloat8_b),
    as_image(partial(F.conv2d, stride=2, padding=1)),
    IMAGE,
    kernel(3),
)
convolution(
    "conv_depthwise",
    partial(conv, groups=32, padding=(1, 1)),
    as_image(partial(F.conv2d, groups=32, padding=1)),
    IMAGE,
    kernel(3, 1),
)
convolution(
    "max_pool",
    partial(pool(ttnn.max_pool2d, 3, 2, 1), dilation=[1, 1]),
    as_image(lambda x: F.max_pool2d(x, 3, 2, 1)),
    IMAGE,
    tolerance="exact",
)
convolution("avg_pool", pool(ttnn.avg_pool2d, 2, 2, 0), as_image(lambda x: F.avg_pool2d(x, 2)), IMAGE)
convolution(
    "global_avg_pool", ttnn.global_avg_pool2d, lambda x: x.mean((1, 2), keepdim=True), In((1, 8, 8, 32))
)
convolution(
    "upsample",
    partial(ttnn.upsample, scale_factor=2, memory_config=memory("l1")),
    lambda x: x.repeat_interleave(2, 1).repeat_interleave(2, 2),
    In((1, 4, 4, 32), rows=True),
    tolerance="exact",
)
