"""The precision of one call of an op, from its kind, its arguments and its inputs."""

from __future__ import annotations

import contextlib
import functools
import math
import re
from dataclasses import replace
from importlib import metadata

import ttnn

from ttprobe import tt
from ttprobe.plugin import FIDELITY_PASSES, Precision
from ttprobe.tt import tensors_in
from ttprobe_ops.precision import kinds
from ttprobe_ops.precision.arguments import activations, compute_config, floats, operands_of, reduced_dims
from ttprobe_ops.precision.conditioning import conditioning
from ttprobe_ops.precision.kernels import kernel_precision
from ttprobe_ops.precision.matmuls import matmul_precision
from ttprobe_ops.precision.matrix_engine import Engine
from ttprobe_ops.precision.meshes import splits_sums
from ttprobe_ops.signatures import DESTINATIONS

_BFLOAT16, _TF32, _FLOAT32 = 2.0**-7, 2.0**-10, 2.0**-20
"""The steps of the formats that ops work in. The matrix engine cuts float32 to tf32. A reference in
float32 is itself a few steps off, so that format gets eight."""
_FLOAT32_FUNCTION = 2.0**-17
"""ttnn's float32 functions are polynomials that are right to tens of steps."""
_FAST = 0.035
"""The relative error of a fast mode, such as that of the exponential in a softmax."""
_DRIFT = 1.2e-5
"""The gain of a norm for each term that it sums in bfloat16."""
_FUSED = Precision(noise=0.025, gain=(-0.02, 0.02), offset=0.015, scale="tensor")
"""A fused activation may be coarser than the op of its name, so it is taken to be in a fast mode."""


def precision_of(op: tt.Op) -> Precision | None:
    found = kernel_precision(op) if op.name == "ttnn.generic_op" else _of_stock_op(op)
    return found and replace(found, splits_sums=splits_sums(op), crosses_chips=op.name in kinds.CROSSING)


def _of_stock_op(op: tt.Op) -> Precision | None:
    tensors = operands_of(op)
    operands = floats(each.dtype for each in (tensors[-2:] if op.name == "ttnn.where" else tensors))
    asked = [each for each in (*op.args, *op.kwargs.values()) if isinstance(each, ttnn.DataType)]
    written = tensors_in([value for word, value in op.kwargs.items() if DESTINATIONS.fullmatch(word)])
    makes = floats([*asked, *(tensor.dtype for tensor in written)])
    dtypes = " and ".join(dict.fromkeys(operands))
    name = op.name if dtypes in ("", "bfloat16") else f"{op.name} of {dtypes}"
    made = Precision(name=name, operands=operands, makes=makes, ranks=op.name in kinds.RANKINGS)
    found, fused = _of_kind(op, made), activations(op)
    if not (found and fused):
        return found
    if "ttnn.gelu_approx" in fused:
        error = kinds.APPROXIMATIONS["ttnn.gelu"] / conditioning(op, "tensor").size
        return found.then(_within(_FUSED, max(error, _FUSED.noise), bias=error))
    return found.then(_FUSED if set(fused) - {"ttnn.relu"} else Precision(scale="tensor"))


def _of_kind(op: tt.Op, made: Precision) -> Precision | None:
    if op.name in kinds.PLACEMENTS:
        return made
    if op.name in kinds.MOVES | kinds.SELECTIONS:
        is_exact = all(op.kwargs.get(word, plain) == plain for word, plain in kinds.ONLY_MOVING.items())
        return replace(made, scale="tensor") if is_exact else None
    if not made.operands:
        return None
    if op.name in kinds.MATMULS:
        found = matmul_precision(op, made)
        return found and _with_constant(*found)
    if op.name not in kinds.PROPORTIONAL:
        made = replace(made, scale="line" if op.name in kinds.SUMS | kinds.REDUCTIONS else "tensor")
    if op.name in kinds.SUMS | kinds.PRODUCTS and not op.kwargs.get("rounding_mode"):
        return _arithmetic(op, made)
    is_float32 = _step(made) == _FLOAT32 and _has_float32_kernels()
    if is_float32 and _accumulates_in_float32(op):
        return _accumulation(op, made)
    if op.name in kinds.REDUCTIONS:
        return _reduction(op, made)
    if op.name in kinds.FUNCTIONS | kinds.COARSE_FUNCTIONS:
        return _function(op, made)
    if is_float32 and op.name in kinds.FLOAT32_FUNCTIONS | kinds.COARSE_FLOAT32_FUNCTIONS:
        return _function(op, made)
    if op.name in kinds.NORMS | kinds.SOFTMAXES:
        return _composite(op, made)
    return None


def _arithmetic(op: tt.Op, made: Precision) -> Precision:
    """A number among the arguments may be cut to the format, which is a gain of up to a step."""
    has_number = any(isinstance(each, float) or type(each) is int for each in (*op.args, *op.kwargs.values()))
    step = _step(made)
    return _on_inputs(op, _within(made, step / 4, bias=step if has_number else step / 8))


@functools.cache
def _has_float32_kernels() -> bool:
    """In ttnn 0.75, sums and some composite ops of float32 were no better than tf32."""
    with contextlib.suppress(metadata.PackageNotFoundError):
        return [int(part) for part in re.findall(r"\d+", metadata.version("ttnn"))[:2]] >= [0, 81]
    return False


def _accumulates_in_float32(op: tt.Op) -> bool:
    """On the vector unit."""
    config = compute_config(op)
    if op.name not in kinds.REDUCTIONS | kinds.SCANS or (config and not config.fp32_dest_acc_en):
        return False
    return operands_of(op)[0].layout == ttnn.TILE_LAYOUT and not op.kwargs.get("fast_and_approximate_mode")


def _accumulation(op: tt.Op, made: Precision) -> Precision:
    """Equal terms may all round one way, each by half a step of a total that is half built on average."""
    terms = math.prod(operands_of(op)[0].shape[dim] for dim in reduced_dims(op))
    error = min(max(_FLOAT32_FUNCTION, terms * 2.0**-25), _TF32)
    return _on_inputs(op, _within(made, error, bias=error))


def _reduction(op: tt.Op, made: Precision) -> Precision | None:
    """The default of reduce in tt-metal is HiFi4, or HiFi3 on Wormhole, and float32 sums."""
    config, [tensor] = compute_config(op), operands_of(op)
    rank, dims = len(tensor.shape), reduced_dims(op)
    # Other dimensions and layouts take other kernels.
    is_in_tiles = tensor.layout == ttnn.TILE_LAYOUT and all(
        each % rank >= rank - 2 or tensor.shape[each] == 1 for each in dims
    )
    if not is_in_tiles or (config and not (config.fp32_dest_acc_en and config.math_fidelity.name == "HiFi4")):
        return None
    step = max(_step(made), _TF32)
    is_scaled = op.name == "ttnn.mean" or op.kwargs.get("scalar", 1) != 1 or len(dims) > 1
    return _on_inputs(op, _within(made, step / 2, bias=step if is_scaled else _TF32))


def _function(op: tt.Op, made: Precision) -> Precision | None:
    """Its error is the same for equal inputs, so all of it may show as a gain or an offset."""
    is_fast = any(each is True for each in (*op.args, *op.kwargs.values())) or "mode" in op.kwargs
    if not is_fast:
        is_coarse = op.name in kinds.COARSE_FUNCTIONS | kinds.COARSE_FLOAT32_FUNCTIONS
        error = _FLOAT32_FUNCTION if _step(made) == _FLOAT32 and not is_coarse else _BFLOAT16
        return _on_inputs(op, _within(made, error, bias=error))
    made = replace(made, name=f"{made.name} in its fast mode", scale="tensor")
    found = conditioning(op, made.scale)
    error = kinds.RELATIVE_APPROXIMATIONS.get(op.name, _FAST)
    if op.name in kinds.APPROXIMATIONS:
        error = kinds.APPROXIMATIONS[op.name] / found.size
    return found.of(_within(made, error, bias=error))


def _composite(op: tt.Op, made: Precision) -> Precision | None:
    """What its steps round is magnified as its inputs' errors are."""
    config, found = compute_config(op), conditioning(op, made.scale)
    if config and config.math_fidelity.name not in FIDELITY_PASSES:
        return None
    float32_sums = config.fp32_dest_acc_en if config else op.name in kinds.FLOAT32_SUMS
    engine = Engine(config.math_fidelity.name if config else "HiFi2", float32_sums)
    made = replace(found.of(made), name=f"{made.name} {engine}" if config else made.name)
    products = engine.of_products()
    noise = found.condition * math.hypot(products.noise, products.most_gain, _BFLOAT16 / 2)
    bias = 2 * products.most_gain + _BFLOAT16
    if op.name in kinds.NORMS:
        drift = 0 if float32_sums else _DRIFT * operands_of(op)[0].shape[-1]
        return _within(made, math.hypot(noise, drift / 2), bias=max(bias, drift))
    if "softmax" in op.name and float32_sums and not config.math_approx_mode:
        return _within(made, noise, bias=bias)
    # Attention rounds its scores too, and takes a second exponential to rescale its running sums.
    rounds = 1 if "softmax" in op.name else 2
    noise = math.hypot(rounds * noise, math.sqrt(rounds) * _FAST / 2)
    # Large scores lose more by their rounding than the inputs' errors, which average out, would show.
    if (scores := found.of_scores) and not float32_sums:
        whole = math.hypot(noise, scores.noise)
        cause = "keeping its scores in bfloat16" if scores.noise > noise else ""
        made = replace(made, uneven=max(made.uneven, scores.uneven * scores.noise / whole), cause=cause)
        noise, bias = whole, bias + scores.most_gain
    return _within(made, noise, bias=max(bias, _FAST))


def _step(made: Precision) -> float:
    return _FLOAT32 if {*made.operands, *made.makes} <= {"float32", "float64"} else _BFLOAT16


def _within(made: Precision, noise: float, bias: float = 0) -> Precision:
    return replace(made, noise=noise, gain=(-bias, bias), offset=min(noise, bias))


def _on_inputs(op: tt.Op, made: Precision) -> Precision:
    found = conditioning(op, made.scale)
    return _with_constant(found.of(made), found.has_constant)


def _with_constant(made: Precision, has_constant: bool) -> Precision:
    """The reference may hold a constant from before it was rounded, which is then a gain."""
    room = made.condition * _step(made) if has_constant else 0
    return replace(made, gain=(made.gain[0] - room, made.gain[1] + room))
