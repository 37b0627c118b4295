"""A random sample of the configs of matmul.configs, for varied matmuls. README.md has the commands.

`scored` is for the figure in the docs. The rules were written against `development`.
"""

import random

from ttprobe import Case, Param, hookimpl
from ttprobe_matmul.configs import build_op, reference, requires, setup_tensors  # noqa: F401
from ttprobe_matmul.space import parameters as space

BFP8 = {"w_dtype": "bfloat8_b"}
DRAM_SHARDED = {"family": "dram_sharded"}


def shape(m, k, n, a="dram", w="dram", out="dram", **more):
    placement = (
        {} if more.get("family") == "dram_sharded" else {"a_memory": a, "w_memory": w, "out_memory": out}
    )
    return {"m": m, "k": k, "n": n, **placement, **more}


SHAPES = {
    "development": [
        shape(192, 5120, 1280, bias=True, **BFP8),
        shape(2048, 2048, 2048, fp32=True, out="l1", a="l1"),
        shape(1000, 1100, 900, bias=True, activation="gelu", l1_acc=False, out_dtype="bfloat8_b"),
        shape(
            384,
            1024,
            4096,
            "block",
            out="block",
            batch=8,
            bias=True,
            activation="relu6",
            a_dtype="bfloat8_b",
            **BFP8,
        ),
        shape(8192, 512, 512, "height", out="height", bias=True, activation="sigmoid", fp32=True),
        shape(64, 4096, 4096, "width", out="width", bias=True, activation="silu", **BFP8),
        shape(128, 2048, 2048, "width", "width", "width", bias=True),
        shape(32, 8192, 3584, bias=True, activation="tanh", **DRAM_SHARDED),
        shape(7, 1000, 300, fp32=True, **DRAM_SHARDED),
        shape(1024, 4096, 2048, w="dram_sharded", bias=True, **BFP8),
        shape(384, 64, 384, batch=32, w_batch=32, transpose_b=True),
        shape(384, 384, 64, "height", "height", "height", batch=96, w_batch=96),
        shape(256, 256, 128, "height", batch=12, w_batch=12, activation="gelu_approx"),
        shape(256, 256, 512, out="height", batch=6, w_batch=6),
        shape(200, 256, 500, "l1", "l1", "l1", batch=6, w_batch=6, bias=True, activation="relu"),
        shape(1600, 512, 128, w_batch=16, activation="relu"),
        shape(700, 2048, 600, batch=3, transpose_a=True, a_dtype="float32", w_dtype="float32", fp32=True),
        shape(900, 1500, 1300, out="block", w_dtype="bfloat4_b"),
        shape(900, 1500, 1300, "block", fp32=True),
        shape(96, 3072, 1024, "width", out="l1"),
    ],
    "scored": [
        shape(197, 768, 2304, batch=8, bias=True, **BFP8),
        shape(224, 3072, 768, "block", out="block", batch=8, bias=True, a_dtype="bfloat8_b", **BFP8),
        shape(192, 1280, 5120, "l1", bias=True, activation="gelu", fp32=True, grid=(10, 6), **BFP8),
        shape(4096, 4096, 4096, fidelity="HiFi4"),
        shape(1, 4096, 14336, w_dtype="bfloat4_b", fidelity="LoFi", activation="silu", **DRAM_SHARDED),
        shape(32, 2560, 6912, bias=True, **DRAM_SHARDED, **BFP8),
        shape(32, 3584, 18944, "width", out="width", **BFP8),
        shape(2048, 4096, 6144, w="dram_sharded", **BFP8),
        shape(12544, 64, 256, "height", out="height", batch=2, bias=True, activation="relu"),
        shape(49, 2048, 1000, "l1", out="l1", bias=True, l1_acc=False),
        shape(1500, 64, 1500, batch=6, w_batch=6, transpose_b=True),
        shape(197, 197, 64, "height", "height", "height", batch=48, w_batch=48, a_dtype="bfloat8_b", **BFP8),
        shape(77, 80, 77, "l1", "l1", "l1", batch=16, w_batch=16),
        shape(640, 512, 192, w_batch=8, **BFP8),
        shape(
            1023, 1025, 1027, a_dtype="float32", w_dtype="float32", fp32=True, bias=True, bias_dtype="float32"
        ),
        shape(768, 8192, 3072, transpose_a=True, out_dtype="float32", fp32=True),
        shape(160, 1280, 3840, "l1", "width", "width", bias=True, bias_dtype="bfloat8_b", **BFP8),
        shape(4096, 320, 1280, out="block", activation="gelu_approx", grid=(8, 8)),
        shape(5, 17, 33, batch=3, bias=True, activation="tanh"),
        shape(16384, 384, 96, "l1", out="height", out_dtype="bfloat8_b", l1_acc=False),
    ],
    "small": [
        shape(70, 100, 150, bias=True, activation="gelu", **BFP8),
        shape(160, 64, 160, batch=2, bias=True, l1_acc=False),
        shape(96, 192, 96, "block", out="block", bias=True, activation="tanh", fp32=True),
        shape(64, 96, 128, "block", family="2d_transposed"),
        shape(200, 90, 64, "height", out="height", bias=True, activation="sigmoid"),
        shape(40, 192, 160, "width", out="width", bias=True, activation="silu"),
        shape(64, 64, 224, "width", "width", "width", bias=True),
        shape(20, 128, 544, bias=True, activation="gelu_approx", **DRAM_SHARDED),
        shape(64, 128, 512, w="dram_sharded", bias=True, grid=(8, 2)),
        shape(64, 40, 70, batch=3, w_batch=3, transpose_b=True, bias=True, activation="tanh"),
        shape(64, 64, 64, "height", "height", "height", batch=4, w_batch=4),
        shape(64, 64, 64, out="height", batch=2, w_batch=2, family="batched"),
        shape(96, 64, 64, w_batch=3),
        shape(70, 96, 64, batch=2, transpose_a=True),
        shape(64, 256, 64, w_dtype="bfloat4_b", fidelity="LoFi"),
    ],
}


@hookimpl
def parameters():
    return {
        "shapes": Param("scored", choices=list(SHAPES)),
        "each": Param(20, "configs for each matmul"),
    }


@hookimpl
def cases(given, target):
    defaults = {name: spec.default for name, spec in space.declared().items()}
    for index, typed in enumerate(SHAPES[given.shapes]):
        rows = list(space.rows(Case(defaults | typed), target))
        for row in random.Random(index).sample(rows, min(given.each, len(rows))):
            yield {"matmul": index, **defaults, **typed, **row}
