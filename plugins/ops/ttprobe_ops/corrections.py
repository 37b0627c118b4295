"""Where ttnn's golden function is not what the op is asked to do: a better one, or a refusal."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
import ttnn

from ttprobe_ops import transformers


class NoGolden(Exception):
    """Why nothing can be said of what an op should give."""


INTEGERS = {name.upper(): getattr(torch, name) for name in ("int8", "uint8", "uint16", "int32", "uint32")}
"""ttnn's name of a dtype -> torch's dtype."""


def fits(values: torch.Tensor, integer: str) -> bool:
    """Whether that one of `INTEGERS` holds them all exactly."""
    values, limits = values.double(), torch.iinfo(INTEGERS[integer])
    return bool((values == values.round().clamp(limits.min, limits.max)).all())


_MISLEADING = {
    r"_bw$|\.moreh_": "the golden functions of backward and moreh ops take other arguments",
    r"\.(allocate_tensor_on_\w+|empty|empty_like)$": "it leaves its values unset",
    r"\.(bitcast|nextafter)$": "its values depend on the bits of its dtype",
    r"\.(re)?quantize$": "its rounding depends on the precision that it works in",
    r"all_gather|all_reduce|all_to_all|all_broadcast|reduce_scatter|ring_|\.(broadcast|point_to_point"
    r"|reduce_to_root|mesh_partition|fused_rms_minimal|moe_\w+_remap)$": "it works across chips",
}
_MASKED_SOFTMAXES = re.compile(r"scale_mask_softmax|attention_softmax")

HOW_NOT_WHAT = {
    "ttnn.experimental.nlp_create_qkv_heads_decode": {"overlap_qk_coregrid"},
    "ttnn.sigmoid": {"mode"},
    "ttnn.scale_mask_softmax": {"is_causal_mask"},
    "ttnn.scale_mask_softmax_in_place": {"is_causal_mask"},
    "ttnn.transformer.attention_softmax": {"causal_mask"},
    "ttnn.transformer.attention_softmax_": {"causal_mask"},
}
"""Further arguments of one op that its golden function need not name."""
SHOW_PADDING = {
    "ttnn.experimental.nlp_concat_heads_decode",
    "ttnn.experimental.nlp_create_qkv_heads_decode",
    "ttnn.experimental.rotary_embedding",
    "ttnn.reshape",
}
"""Ops whose output may count the padding of its tiles as values. Anything is right there."""
RENAMED = {"steps": "slice_step"}
"""An op's name for an optional argument -> its golden function's."""


def refuse_misleading(name: str, args: Sequence[Any], given: Mapping[str, Any]) -> None:
    for pattern, why in _MISLEADING.items():
        if re.search(pattern, name):
            raise NoGolden(why)
    if _MASKED_SOFTMAXES.search(name) and not (given.get("is_causal_mask") or given.get("causal_mask")):
        masks = [each for each in (*args[1:], *given.values()) if hasattr(each, "shape")]
        if any(_rows(mask) > 1 for mask in masks):
            raise NoGolden("its mask has several rows and is not declared causal")
    if name == "ttnn.group_norm" and given.keys() & {"weight", "bias"}:
        raise NoGolden("its weight and bias are laid out for its cores")
    if name == "ttnn.topk" and not given.get("sorted", args[4] if args[4:] else True):
        raise NoGolden("with sorted=False any order is right")
    is_head_split = "split_query_key_value" in name or name.endswith("nlp_create_qkv_heads")
    if is_head_split and isinstance(args[0], ttnn.Tensor) and args[0].is_sharded():
        raise NoGolden("a sharded input holds its heads in another order")
    if name == "ttnn.conv2d":
        _refuse_conv(args, given)


def _refuse_conv(args: Sequence[Any], given: Mapping[str, Any]) -> None:
    weight = args[1] if args[1:] else given["weight_tensor"]
    if isinstance(weight, ttnn.Tensor) and weight.layout == ttnn.TILE_LAYOUT:
        raise NoGolden("its weights are laid out for the device, and their preparing was not seen")
    activation = getattr(given.get("conv_config"), "activation", None)
    if activation is not None and activation.op_type.name not in _PLAIN_ACTIVATIONS:
        raise NoGolden(f"its golden function ignores the parameters of {activation.op_type.name}")


def _rows(tensor: Any) -> int:
    return int(tensor.shape[-2]) if len(tensor.shape) > 1 else 1


# Activations

_PLAIN_ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    **{
        name.upper(): getattr(F, name)
        for name in ("gelu", "hardsigmoid", "hardswish", "mish", "relu6", "silu")
    },
    **{
        name.upper(): getattr(torch, name)
        for name in ("abs", "cos", "erf", "exp", "log", "neg", "relu", "rsqrt", "sigmoid", "sin", "sqrt")
    },
    "SQUARE": torch.square,
    "TANH": torch.tanh,
    "RECIP": torch.reciprocal,
    "GELU_TANH": lambda x: F.gelu(x, approximate="tanh"),
}
"""Their parameters, if any, choose an approximation."""
_ACTIVATIONS_WITH_PARAMETERS: dict[str, Callable[..., torch.Tensor]] = {
    "ADD_UNARY_SFPU": torch.add,
    "SUB_UNARY_SFPU": torch.sub,
    "MUL_UNARY_SFPU": torch.mul,
    "ELU": F.elu,
    "HARDTANH": F.hardtanh,
    "LEAKY_RELU": F.leaky_relu,
    "POWER": torch.pow,
    "RELU_MAX": lambda x, most: x.clamp(0, most),
    "SOFTPLUS": lambda x, beta, *rest: F.softplus(x, beta, rest[-1]),
}


def _activated(values: Any, activations: Sequence[Any]) -> Any:
    for activation in activations:
        if isinstance(activation, str):
            activation = ttnn._ttnn.activation.string_to_unary_with_param(activation)
        if isinstance(activation, (tuple, list)):
            kind, *parameters = activation
        else:
            kind, parameters = getattr(activation, "op_type", activation), getattr(activation, "params", [])
        if kind.name in _PLAIN_ACTIVATIONS:
            values = _PLAIN_ACTIVATIONS[kind.name](torch.as_tensor(values))
        elif kind.name in _ACTIVATIONS_WITH_PARAMETERS and parameters:
            values = _ACTIVATIONS_WITH_PARAMETERS[kind.name](torch.as_tensor(values), *parameters)
        else:
            raise NoGolden(f"there is no golden function for its activation {kind.name}")
    return values


def take_activations(
    args: Sequence[Any], given: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any], Callable[[torch.Tensor], torch.Tensor]]:
    """Applies those of a binary op's inputs, and returns what applies those of its output."""
    args, given = list(args), dict(given)
    for place, word in enumerate(("input_tensor_a_activations", "input_tensor_b_activations")):
        if activations := given.pop(word, None):
            args[place] = _activated(args[place], activations)
    last = given.pop("activations", ())
    return args, given, lambda values: _activated(values.double() if last else values, last)


# Golden functions of our own


def _matmul(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    bias: torch.Tensor | None = None,
    activation: Any = None,
    program_config: Any = None,
) -> torch.Tensor:
    """ttnn's drops an activation's parameters, and misreads a bias of two batches."""
    activations = [each for each in (getattr(program_config, "fused_activation", None), activation) if each]
    if activations[1:]:
        raise NoGolden("it has an activation both as an argument and in its program config")
    product = (a.mT if transpose_a else a) @ (b.mT if transpose_b else b).to(a.dtype)
    if bias is not None:
        if _rows(bias) > 1:
            raise NoGolden("its bias has several rows, of which some programs read only the first")
        product = product + bias
    return _activated(product, activations)


def _norm(centred: bool) -> Callable[..., torch.Tensor]:
    def norm(
        x: torch.Tensor,
        *,
        epsilon: float = 1e-12,
        weight: torch.Tensor | None = None,
        bias: torch.Tensor | None = None,
        residual_input_tensor: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """ttnn's cannot read a row-major weight, which comes in rows of 32."""
        if any(each is not None and each.numel() != x.shape[-1] for each in (weight, bias)):
            raise NoGolden("its weight or bias is padded")
        x = x if residual_input_tensor is None else x + residual_input_tensor
        x = x - x.mean(-1, keepdim=True) if centred else x
        x = x * torch.rsqrt(x.square().mean(-1, keepdim=True) + epsilon)
        return x * (1 if weight is None else weight.flatten()) + (0 if bias is None else bias.flatten())

    return norm


def _moved(tensor: torch.Tensor, *places: Any, dtype: Any = None, output_dtype: Any = None) -> torch.Tensor:
    """The values stay, whatever their new place, layout or dtype."""
    kinds = [each for each in (*places, dtype, output_dtype) if isinstance(each, ttnn.DataType)]
    if not kinds or kinds[-1].name not in INTEGERS:
        return tensor if not kinds else tensor.double()
    whole = tensor.double().trunc() if kinds[-1] == ttnn.int32 else tensor.double()
    if not fits(whole, kinds[-1].name):
        raise NoGolden(f"how it rounds or wraps values to {kinds[-1].name.lower()} depends on the chip")
    return whole.long()


def _reshape(tensor: torch.Tensor, shape: Any, *rest: Any) -> torch.Tensor:
    shape = (shape, *rest) if isinstance(shape, int) else tuple(shape)
    padded = tuple(rest[0]) if rest and isinstance(rest[0], (tuple, list)) else shape
    if -1 in shape or math.prod(shape) == tensor.numel():
        return tensor.reshape(shape)
    # With a padded shape, it only says which part of the same tiles counts.
    sizes = (1,) * (len(shape) - tensor.ndim) + tuple(tensor.shape)
    if math.prod(padded) == tensor.numel():
        sizes = padded
    elif _in_tiles(sizes) != _in_tiles(padded):
        raise NoGolden("it changes both the shape and what is padding")
    return tensor.reshape(sizes)[tuple(map(slice, shape))]


def _in_tiles(shape: Sequence[int]) -> list[int]:
    return [*shape[:-2], *(-(-size // 32) for size in shape[-2:])]


def _unary_chain(tensor: torch.Tensor, ops_chain: Sequence[Any]) -> torch.Tensor:
    return _activated(tensor, ops_chain)


def _pooled(pool: Callable[..., torch.Tensor], x: torch.Tensor, form: Sequence[Any]) -> torch.Tensor:
    """ttnn's pools import from its own tests, which the wheel lacks.

    `form` is the batch, height, width and channels, and then torch's arguments from the kernel's size on.
    """
    pooled = pool(x.reshape(*form[:4]).permute(0, 3, 1, 2), *form[4:])
    return pooled.permute(0, 2, 3, 1).reshape(1, 1, -1, form[3])


def _max_pool(x: torch.Tensor, *form: Any, ceil_mode: bool = False) -> torch.Tensor:
    return _pooled(F.max_pool2d, x, (*form, ceil_mode)[:9])


def _average_pool(
    x: torch.Tensor,
    *form: Any,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> torch.Tensor:
    optional = (ceil_mode, count_include_pad, divisor_override)
    return _pooled(F.avg_pool2d, x, (*form, *optional[len(form) - 7 :]))


_MOVES = (
    "clone from_device interleaved_to_sharded move reallocate reshard sharded_to_interleaved tilize "
    "tilize_with_zero_padding to_device to_dtype to_layout to_memory_config typecast untilize "
    "from_torch to_torch"
)
OWN: dict[str, Callable[..., Any]] = {
    **{f"ttnn.{name}": _moved for name in _MOVES.split()},
    **transformers.GOLDENS,
    "ttnn.Tensor.__getitem__": lambda tensor, slices: tensor[slices],
    "ttnn.avg_pool2d": _average_pool,
    "ttnn.experimental.view": _reshape,
    "ttnn.layer_norm": _norm(centred=True),
    "ttnn.linear": _matmul,
    "ttnn.matmul": _matmul,
    "ttnn.max_pool2d": _max_pool,
    "ttnn.reshape": _reshape,
    "ttnn.rms_norm": _norm(centred=False),
    "ttnn.unary_chain": _unary_chain,
}
