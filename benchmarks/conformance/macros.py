"""Do the ops whose kernels use SFPLOADMACRO give the bits that they give without it?

probe run benchmarks/conformance/macros.py --out with.jsonl
TT_METAL_DISABLE_SFPLOADMACRO=1 probe run benchmarks/conformance/macros.py --out without.jsonl
python benchmarks/conformance/same_bits.py with.jsonl without.jsonl
"""

from functools import partial

import torch
import ttnn
from hooks import build_op, metrics, reference, setup_tensors  # noqa: F401
from table import OPS, In, between, family, normal, precision, whole

from ttprobe import Param, hookimpl

add = family("macros")
SIGNED = whole(-(2**31) + 1, 2**31)
VALUES = {"bfloat16": normal(), "float32": normal(), "int32": SIGNED, "uint32": whole(0, 2**31)}

for dtype, values in VALUES.items():
    x = In(dtype=dtype, values=values)
    add(f"maximum_{dtype}", ttnn.maximum, torch.maximum, x, x)
    add(f"minimum_{dtype}", ttnn.minimum, torch.minimum, x, x)
    add(f"at_least_{dtype}", lambda x: ttnn.maximum(x, 1), lambda x: x.clamp(min=1), x)
    if dtype != "uint32":
        condition = In(dtype=dtype, values=whole(0, 2))
        add(f"where_{dtype}", ttnn.where, lambda c, x, y: torch.where(c != 0, x, y), condition, x, x)
        add(f"signbit_{dtype}", ttnn.signbit, lambda x: (x < 0).to(x.dtype), x)

for dtype in ("bfloat16", "float32"):
    add(f"reciprocal_{dtype}", ttnn.reciprocal, torch.reciprocal, In(dtype=dtype))

for dtype, largest in (("int32", 46_000), ("uint16", 255)):
    x = In(dtype=dtype, values=whole(0, largest))
    add(f"multiply_{dtype}", ttnn.multiply, torch.multiply, x, x)

for source, targets in {
    "bfloat16": ["uint16"],
    "float32": ["uint16"],
    "uint16": ["bfloat16", "float32", "uint32"],
    "int32": ["bfloat16", "float32", "uint16"],
    "uint32": ["bfloat16", "float32", "uint16"],
}.items():
    for target in targets:
        values = whole(-60_000 if source == "int32" and target != "uint16" else 0, 60_000)
        cast = partial(ttnn.typecast, dtype=getattr(ttnn, target))
        add(f"{source}_to_{target}", cast, lambda x: x, In(dtype=source, values=values))

for dtype in ("int32", "float32"):
    x = In((64, 64), dtype, VALUES[dtype])
    add(f"column_max_{dtype}", partial(ttnn.max, dim=0, keepdim=True), lambda x: x.amax(0, True), x)

add(
    "fast_exp",
    partial(ttnn.exp, fast_and_approximate_mode=True),
    torch.exp,
    In(values=between(-8, 4)),
    tolerance="5%",
)
add(
    "attention",
    lambda q, k, v: ttnn.transformer.scaled_dot_product_attention(
        q, k, v, is_causal=False, **precision(q, approx=True)
    ),
    torch.nn.functional.scaled_dot_product_attention,
    *[In((1, 1, 64, 32))] * 3,
    tolerance="5%",
)


@hookimpl
def parameters():
    return {"op": Param(list(OPS), choices=list(OPS))}
