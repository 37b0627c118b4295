"""Element-wise ops, comparisons and selection."""

from functools import partial

import torch
import torch.nn.functional as F
import ttnn
from table import In, between, family, memory, whole

POSITIVE, UNIT = In(values=between(0.1, 8)), In(values=between(-0.95, 0.95))
FP32, BFP8, BFP4 = (In(dtype=dtype) for dtype in ("float32", "bfloat8_b", "bfloat4_b"))
SIGNED = In(dtype="int32", values=whole(-30_000, 30_000))
U16, U32 = In(dtype="uint16", values=whole(0, 30_000)), In(dtype="uint32", values=whole(0, 2**31))

unary = family("unary")
for name in ("relu", "neg", "abs", "sign", "floor", "round", "trunc"):
    unary(name, getattr(ttnn, name), getattr(torch, name), tolerance="exact")
for name in ("exp", "expm1", "sigmoid", "tanh", "erf", "sin", "cos", "atan", "square"):
    unary(name, getattr(ttnn, name), getattr(torch, name))
for name in ("gelu", "silu", "softplus", "mish", "hardswish"):
    unary(name, getattr(ttnn, name), getattr(F, name))
for name in ("log", "log1p", "sqrt", "rsqrt", "reciprocal"):
    unary(name, getattr(ttnn, name), getattr(torch, name), POSITIVE)
unary("asin", ttnn.asin, torch.asin, UNIT)
unary("elu", partial(ttnn.elu, alpha=1.0), F.elu)
unary("leaky_relu", lambda x: ttnn.leaky_relu(x, 0.1), lambda x: F.leaky_relu(x, 0.1))
unary("pow", lambda x: ttnn.pow(x, 2.5), lambda x: x**2.5, POSITIVE)
unary("gelu_approx", partial(ttnn.gelu, fast_and_approximate_mode=True), F.gelu)
unary("exp_approx", partial(ttnn.exp, fast_and_approximate_mode=True), torch.exp)
unary("exp_fp32", ttnn.exp, torch.exp, FP32)
unary("gelu_fp32", ttnn.gelu, F.gelu, FP32)
unary("rsqrt_fp32", ttnn.rsqrt, torch.rsqrt, In(dtype="float32", values=between(0.1, 8)))
unary("silu_bfp8", ttnn.silu, F.silu, BFP8)
unary("relu_bfp4", ttnn.relu, torch.relu, BFP4, tolerance="exact")
unary("abs_int32", ttnn.abs, torch.abs, SIGNED)
unary("relu_sharded", ttnn.relu, torch.relu, In((128, 32), place="height"), tolerance="exact")
unary("neg_row_major", ttnn.neg, torch.neg, In((5, 48), rows=True), tolerance="exact")

binary = family("binary")
for name in ("add", "subtract", "multiply"):
    binary(name, getattr(ttnn, name), getattr(torch, name), In(), In())
binary("divide", ttnn.divide, torch.divide, In(), POSITIVE)
binary("add_scalar", lambda x: x + 1.5, lambda x: x + 1.5)
binary("add_row", ttnn.add, torch.add, In(), In((1, 64)))
binary("multiply_column", ttnn.multiply, torch.multiply, In(), In((32, 1)))
binary("subtract_one_value", ttnn.subtract, torch.subtract, In(), In((1, 1)))
binary("add_fp32", ttnn.add, torch.add, FP32, FP32)
binary("multiply_fp32", ttnn.multiply, torch.multiply, FP32, FP32)
binary("add_row_fp32", ttnn.add, torch.add, FP32, In((1, 64), "float32"))
binary("add_bfp8", ttnn.add, torch.add, BFP8, BFP8)
binary("multiply_bfp8", ttnn.multiply, torch.multiply, BFP8, In())
binary("add_bfp4", ttnn.add, torch.add, BFP4, BFP4)
binary("add_sharded", ttnn.add, torch.add, In((64, 64), place="block"), In((64, 64), place="block"))
binary(
    "swiglu",
    partial(ttnn.multiply, input_tensor_a_activations=[ttnn.UnaryOpType.SILU], memory_config=memory("l1")),
    lambda gate, up: F.silu(gate) * up,
    In(),
    In(),
)
binary(
    "add_relu",
    partial(ttnn.add, activations=[ttnn.UnaryOpType.RELU]),
    lambda a, b: (a + b).relu(),
    In(),
    In(),
)
binary("addcmul", partial(ttnn.addcmul, value=0.5), partial(torch.addcmul, value=0.5), In(), In(), In())
binary("add_int32", ttnn.add, torch.add, SIGNED, SIGNED)
binary("subtract_int32", ttnn.subtract, torch.subtract, SIGNED, SIGNED)
binary("multiply_int32", ttnn.multiply, torch.multiply, SIGNED, SIGNED)
binary("add_uint32", ttnn.add, torch.add, U32, U32)
binary("add_uint16", ttnn.add, torch.add, U16, U16)
binary("and_int32", ttnn.bitwise_and, torch.bitwise_and, SIGNED, SIGNED)
binary("xor_uint16", ttnn.bitwise_xor, torch.bitwise_xor, U16, U16)
binary("shift_int32", lambda x: ttnn.bitwise_right_shift(x, 3), lambda x: x >> 3, SIGNED)

selection = family("selection")
FEW = In(values=whole(-2, 3))
for name in ("eq", "ne", "gt", "le", "logical_and", "maximum", "minimum"):
    selection(name, getattr(ttnn, name), getattr(torch, name), FEW, FEW, tolerance="exact")
selection("gtz", ttnn.gtz, lambda x: x > 0, FEW, tolerance="exact")
selection("ge_scalar", lambda x: ttnn.ge(x, 0.5), lambda x: x >= 0.5, tolerance="exact")
selection("lt_fp32", ttnn.lt, torch.lt, FP32, FP32, tolerance="exact")
selection("lt_int32", ttnn.lt, torch.lt, SIGNED, SIGNED)
selection("maximum_int32", ttnn.maximum, torch.maximum, SIGNED, SIGNED)
selection("clamp", lambda x: ttnn.clamp(x, -0.5, 1.0), lambda x: x.clamp(-0.5, 1.0), tolerance="exact")
selection(
    "isfinite", ttnn.isfinite, torch.isfinite, In(values=lambda s: 1 / whole(0, 3)(s)), tolerance="exact"
)
for name, x in (("where", In()), ("where_fp32", FP32), ("where_int32", SIGNED)):
    flags = In(dtype=x.dtype, values=whole(0, 2))
    selection(name, ttnn.where, lambda c, a, b: torch.where(c != 0, a, b), flags, x, x, tolerance="exact")
selection("tril", ttnn.tril, torch.tril, In((1, 1, 64, 64)), tolerance="exact")
