"""Embedding, data movement and typecasts."""

from functools import partial

import torch
import torch.nn.functional as F
import ttnn
from table import In, between, family, memory, whole


def same(x):
    return x


embedding = partial(family("embedding"), tolerance="exact")
TOKENS, TABLE = In((1, 32), "uint32", whole(0, 50), rows=True), In((50, 64), rows=True)
embedding("embedding", ttnn.embedding, F.embedding, TOKENS, TABLE)
embedding("embedding_tiled", partial(ttnn.embedding, layout=ttnn.TILE_LAYOUT), F.embedding, TOKENS, TABLE)
embedding(
    "gather",
    lambda x, at: ttnn.gather(x, -1, index=at),
    lambda x, at: x.gather(-1, at),
    In(),
    In((32, 32), "uint32", whole(0, 64)),
)

movement = partial(family("movement"), tolerance="exact")
for suffix, dtype in (("", "bfloat16"), ("_fp32", "float32"), ("_int32", "int32"), ("_uint16", "uint16")):
    x = In(dtype=dtype, values=whole(-(2**30), 2**30) if dtype == "int32" else None)
    movement(f"transpose{suffix}", lambda x: ttnn.transpose(x, -2, -1), lambda x: x.mT, x)
    movement(f"untilize{suffix}", partial(ttnn.to_layout, layout=ttnn.ROW_MAJOR_LAYOUT), same, x)
    movement(
        f"tilize{suffix}",
        partial(ttnn.to_layout, layout=ttnn.TILE_LAYOUT),
        same,
        In(dtype=dtype, values=x.values, rows=True),
    )
movement(
    "transpose_bfp8",
    lambda x: ttnn.transpose(x, -2, -1),
    lambda x: x.mT,
    In(dtype="bfloat8_b"),
    tolerance=None,
)
movement("untilize_bfp8", ttnn.untilize, same, In(dtype="bfloat8_b"))
movement("untilize_wide", ttnn.untilize, same, In((32, 352)))
movement("tilize_ragged", partial(ttnn.to_layout, layout=ttnn.TILE_LAYOUT), same, In((10, 50), rows=True))
movement("tilize_to_bfp8", partial(ttnn.tilize, dtype=ttnn.bfloat8_b), same, In(rows=True), tolerance=None)
movement(
    "permute", lambda x: ttnn.permute(x, (0, 2, 1, 3)), lambda x: x.permute(0, 2, 1, 3), In((1, 4, 8, 32))
)
movement(
    "permute_row_major",
    lambda x: ttnn.permute(x, (0, 2, 3, 1)),
    lambda x: x.permute(0, 2, 3, 1),
    In((1, 8, 2, 16), rows=True),
)
movement("reshape", lambda x: ttnn.reshape(x, (64, 32)), lambda x: x.reshape(64, 32))
movement("slice", lambda x: x[3:20, 5:45], lambda x: x[3:20, 5:45])
movement("concat", lambda *x: ttnn.concat(list(x), -1), lambda *x: torch.cat(x, -1), In(), In((32, 32)))
movement(
    "concat_ragged", lambda *x: ttnn.concat(list(x), 0), lambda *x: torch.cat(x), In((5, 32)), In((9, 32))
)
movement("pad", lambda x: ttnn.pad(x, [(0, 32), (0, 0)], 2.0), lambda x: F.pad(x, (0, 0, 0, 32), value=2.0))
movement("repeat", lambda x: ttnn.repeat(x, (2, 1, 1)), lambda x: x.repeat(2, 1, 1), In((1, 32, 32)))
movement("fill", lambda x: ttnn.fill(x, 3.5), lambda x: torch.full_like(x, 3.5))
movement("clone_bfp4", ttnn.clone, same, In(dtype="bfloat4_b"))
movement("to_sharded", lambda x: ttnn.to_memory_config(x, memory("block", (64, 64))), same, In((64, 64)))
movement(
    "to_interleaved",
    lambda x: ttnn.to_memory_config(x, memory("dram")),
    same,
    In((128, 32), "bfloat8_b", place="height"),
)
movement(
    "reshard",
    lambda x: ttnn.to_memory_config(x, memory("width", (64, 128))),
    same,
    In((64, 128), place="block"),
)

typecast = family("typecast")
SMALL = whole(0, 200)
for source, target, values in [
    ("bfloat16", "float32", None),
    ("float32", "bfloat16", None),
    ("bfloat16", "bfloat8_b", None),
    ("float32", "bfloat8_b", None),
    ("bfloat16", "bfloat4_b", None),
    ("bfloat8_b", "bfloat16", None),
    ("bfloat4_b", "bfloat16", None),
    ("bfloat8_b", "float32", None),
    ("float32", "int32", between(-1e6, 1e6)),
    ("int32", "float32", whole(-(2**23), 2**23)),
    ("bfloat16", "uint32", SMALL),
    ("uint32", "bfloat16", SMALL),
    ("bfloat16", "uint16", SMALL),
    ("uint16", "float32", whole(0, 2**16)),
    ("uint16", "uint32", whole(0, 2**16)),
    ("int32", "uint16", SMALL),
    ("bfloat16", "uint8", SMALL),
    ("uint8", "bfloat16", SMALL),
]:
    cast = partial(ttnn.typecast, dtype=getattr(ttnn, target))
    typecast(
        f"{source}_to_{target}",
        cast,
        torch.trunc if target == "int32" else same,
        In(dtype=source, values=values),
    )
