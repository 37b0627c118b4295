"""Reductions and statistics, norms, softmax, sort and topk."""

from functools import partial

import torch
import torch.nn.functional as F
import ttnn
from table import In, between, family, memory, precision, untied, whole

SQUARE, RAGGED = In((1, 1, 64, 64)), In((1, 1, 40, 50))
FP32, BFP8 = In((1, 1, 32, 64), "float32"), In((1, 1, 32, 64), "bfloat8_b")


def along(op, dim):
    return partial(op, dim=dim, keepdim=True)


reduction = family("reduction")
for name, dim in (("columns", -1), ("rows", -2), ("both", [-2, -1])):
    reduction(
        f"sum_{name}", along(ttnn.sum, dim), along(torch.sum, dim), In((1, 1, 64, 64), values=between(0, 1))
    )
    reduction(f"max_{name}", along(ttnn.max, dim), along(torch.amax, dim), SQUARE, tolerance="exact")
reduction("min_columns", along(ttnn.min, -1), along(torch.amin, -1), SQUARE, tolerance="exact")
reduction("max_ragged", along(ttnn.max, -1), along(torch.amax, -1), In((40, 50), values=between(-9, -1)))
reduction("mean_ragged", along(ttnn.mean, -1), along(torch.mean, -1), RAGGED)
reduction("sum_batch", along(ttnn.sum, 0), along(torch.sum, 0), In((3, 1, 32, 32)))
reduction("sum_fp32", along(ttnn.sum, -1), along(torch.sum, -1), FP32)
reduction("sum_bfp8", along(ttnn.sum, -2), along(torch.sum, -2), BFP8)
reduction("max_int32", along(ttnn.max, -1), along(torch.amax, -1), In(dtype="int32", values=whole(-999, 999)))
reduction("mean_sharded", along(ttnn.mean, -2), along(torch.mean, -2), In((1, 1, 64, 128), place="width"))
reduction("var", along(ttnn.var, -1), along(torch.var, -1), In((1, 1, 32, 64)))
reduction("std", along(ttnn.std, -2), along(torch.std, -2), In((1, 1, 64, 32)))
reduction("prod", along(ttnn.prod, 0), along(torch.prod, 0), In((3, 1, 32, 32)))
reduction("cumsum", partial(ttnn.cumsum, dim=0), partial(torch.cumsum, dim=0), In((3, 1, 32, 32)))
reduction(
    "argmax", along(ttnn.argmax, -1), along(torch.argmax, -1), In((1, 1, 4, 64), values=untied, rows=True)
)

norm = family("norm")
SCALE = In((1, 64), values=between(0.5, 1.5))


def layer_norm(x, weight=1, bias=0):
    return F.layer_norm(x, x.shape[-1:], eps=1e-5) * weight + bias


def rms_norm(x, weight=1):
    return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * weight


def sharded(op, x):
    config = ttnn.LayerNormShardedMultiCoreProgramConfig(
        compute_with_storage_grid_size=(2, 2), subblock_w=1, block_h=1, block_w=2, inplace=False
    )
    return op(x, epsilon=1e-5, memory_config=x.memory_config(), program_config=config)


def welford(x):
    cores = ttnn.num_cores_to_corerangeset(4, ttnn.CoreCoord(2, 2), True)
    reciprocals = ttnn.create_layer_norm_reciprocals(x.device(), cores, x.shape[-1])
    config = ttnn.LayerNormDefaultProgramConfig(use_welford=True)
    return ttnn.layer_norm(x, epsilon=1e-5, program_config=config, recip_tensor=reciprocals)


def group_norm(x, mask):
    return ttnn.group_norm(x, num_groups=2, input_mask=mask, core_grid=ttnn.CoreGrid(x=1, y=1), inplace=False)


def group_mask(shape):
    return ttnn.to_torch(ttnn.create_group_norm_input_mask(64, 2, 1, ttnn.bfloat16))


norm(
    "layer_norm",
    lambda x, w, b: ttnn.layer_norm(x, weight=w, bias=b, epsilon=1e-5),
    layer_norm,
    In(),
    SCALE,
    In((1, 64)),
)
norm("layer_norm_ragged", partial(ttnn.layer_norm, epsilon=1e-5), layer_norm, RAGGED)
norm(
    "layer_norm_fp32", lambda x: ttnn.layer_norm(x, epsilon=1e-5, **precision(x, fp32=True)), layer_norm, FP32
)
norm("layer_norm_sharded", partial(sharded, ttnn.layer_norm), layer_norm, In((1, 1, 64, 128), place="block"))
norm("layer_norm_welford", welford, layer_norm, In())
norm(
    "layer_norm_residual",
    lambda x, r: ttnn.layer_norm(x, residual_input_tensor=r, epsilon=1e-5),
    lambda x, r: layer_norm(x + r),
    In(),
    In(),
)
norm("rms_norm", lambda x, w: ttnn.rms_norm(x, weight=w, epsilon=1e-5), rms_norm, In(), SCALE)
norm("rms_norm_bfp8", partial(ttnn.rms_norm, epsilon=1e-5), rms_norm, BFP8)
norm("rms_norm_sharded", partial(sharded, ttnn.rms_norm), rms_norm, In((1, 1, 64, 128), place="block"))
norm(
    "group_norm",
    group_norm,
    lambda x, _: F.group_norm(x[0].transpose(1, 2), 2).transpose(1, 2),
    In((1, 1, 32, 64)),
    In(values=group_mask),
)
norm(
    "batch_norm",
    lambda x, mean, var: ttnn.batch_norm(x, running_mean=mean, running_var=var),
    lambda x, mean, var: (x - mean) / (var + 1e-5).sqrt(),
    In((1, 2, 32, 32)),
    In((1, 2, 1, 1)),
    In((1, 2, 1, 1), values=between(0.5, 2)),
)

softmax = family("softmax")
last = partial(torch.softmax, dim=-1)
softmax("softmax", partial(ttnn.softmax, dim=-1), last, In((1, 1, 32, 64)))
softmax("softmax_ragged", partial(ttnn.softmax, dim=-1), last, RAGGED)
softmax("softmax_rows", partial(ttnn.softmax, dim=-2), partial(torch.softmax, dim=-2), In((1, 1, 64, 32)))
softmax("softmax_fp32", lambda x: ttnn.softmax(x, dim=-1, **precision(x, fp32=True)), last, FP32)
softmax("softmax_bfp8", partial(ttnn.softmax, dim=-1), last, BFP8)
softmax(
    "softmax_masked",
    lambda x, mask: ttnn.scale_mask_softmax(x, 0.5, mask),
    lambda x, mask: last(0.5 * x + mask),
    In((1, 1, 32, 64)),
    In((1, 1, 1, 64), values=lambda shape: -1e4 * whole(0, 2)(shape)),
)

ordering = family("ordering")
UNTIED = In((1, 1, 32, 64), values=untied)
ordering("sort", partial(ttnn.sort, dim=-1), partial(torch.sort, dim=-1), UNTIED, tolerance="exact")
ordering(
    "sort_descending",
    partial(ttnn.sort, dim=-1, descending=True),
    partial(torch.sort, dim=-1, descending=True),
    In((32, 128), values=untied),
    tolerance="exact",
)
ordering("topk", partial(ttnn.topk, k=32), partial(torch.topk, k=32), UNTIED, tolerance="exact")
ordering(
    "topk_smallest",
    partial(ttnn.topk, k=8, largest=False, memory_config=memory("l1")),
    partial(torch.topk, k=8, largest=False),
    In((1, 1, 32, 128), values=untied),
    tolerance="exact",
)
