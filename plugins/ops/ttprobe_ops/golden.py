"""What a ttnn op should give, by ttnn's golden function, in float64. It needs no device.

ttnn's golden functions swallow the arguments that they do not know, so each argument must be shown to be
read by the function or to leave the values alone. Otherwise there is no answer.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import ttnn

from ttprobe.tt import tensors_in
from ttprobe_ops import corrections
from ttprobe_ops.corrections import INTEGERS, NoGolden
from ttprobe_ops.signatures import DESTINATIONS, as_ttnn_reads
from ttprobe_ops.tensors import with_tensors

__all__ = ["NoGolden", "free_places", "golden", "tensors_in", "values_of", "with_tensors"]

_DTYPE_WORDS = ("dtype", "output_dtype")
_HOW_NOT_WHAT = frozenset(
    """
    applied_shard_scheme blocking compute_config compute_kernel_config compute_with_storage_grid_size
    config_tensor_in_dram core_grid cq_id deallocate_input device disable_compensated_sum dram_slice_config
    dtype enable_secondary_dm fast_and_approximate_mode inplace input_mask keep_l1_aligned layout
    memory_config mesh_device num_out_blocks numeric_stable output_dtype output_layout output_memory_config
    output_tile pad_value program_config queue_id reallocate_halo_output reallocate_output recip_tensor
    reshape_tile_mode skip_padding_fill slice_config sub_core_grids sub_device_id tile use_low_perf
    use_multicore use_welford
    """.split()  # noqa: SIM905
)
"""Arguments that say where or how an op works, and not what it computes."""
_PLACEMENTS = (type(None), ttnn.MemoryConfig, ttnn.DataType, ttnn.Layout, ttnn.MeshDevice)
_READS_ITS_STAR_ARGS = ("ttnn.arange", "ttnn.assign", "ttnn.div", "ttnn.pad")


def golden(
    operation: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    values: Callable[[Any], torch.Tensor] | None = None,
) -> list[torch.Tensor]:
    """The tensors that one chip should give, in the order of the op's own. Raises `NoGolden` with the reason.

    `operation` is an op or its name, such as `ttnn.linear`. Its tensors may be ttnn's or torch's, and none is
    changed. `values` gives what to compute on in place of each; by default its own values in float64.
    """
    try:
        if isinstance(operation, str):
            operation = functools.reduce(getattr, operation.removeprefix("ttnn.").split("."), ttnn)
        name = operation.python_fully_qualified_name
        args, given, defaults = as_ttnn_reads(operation, args, kwargs)
        given = {word: value for word, value in given.items() if not DESTINATIONS.fullmatch(word)}
        corrections.refuse_misleading(name, args, given)
        function = corrections.OWN.get(name) or _ttnn_golden(operation)
        read = values or values_of
        args, given = with_tensors([args, given], lambda tensor: read(tensor).clone())
        with torch.no_grad():
            args, given, finish = corrections.take_activations(args, given)
            args, given = _accounted_for(name, function, args, given, defaults)
            expected = [finish(tensor) for tensor in tensors_in(function(*args, **given))]
    except NoGolden:
        raise
    except Exception as error:
        text = " ".join(str(error).split())[:120]
        raise NoGolden(f"its golden function raised {type(error).__name__}: {text}") from None
    if not expected or any(getattr(_comparison(each), "method", None) == "skip" for each in expected):
        raise NoGolden("its golden function gives no values to compare")
    return [_widened(tensor) for tensor in expected]


def free_places(expected: torch.Tensor) -> torch.Tensor | None:
    """Where one of `golden`'s tensors is only one of several right answers, as among a sort's ties."""
    mask = getattr(_comparison(expected), "mask", None)
    if mask is None:
        return None
    return ~mask.reshape(*mask.shape, *[1] * (expected.ndim - mask.ndim)).expand(expected.shape)


def values_of(tensor: Any) -> torch.Tensor:
    """A ttnn tensor of one chip, or a torch tensor, on the host: floats as float64, integers as they are."""
    if isinstance(tensor, ttnn.Tensor):
        if len(ttnn.get_device_tensors(tensor)) > 1:
            raise NoGolden("a tensor lies on several chips, and a golden function is of one")
        return ttnn.to_torch(tensor).to(INTEGERS.get(tensor.dtype.name, torch.float64))
    return tensor.detach().double() if tensor.is_floating_point() else tensor


@functools.cache
def _ttnn_golden(operation: Any) -> Callable[..., Any]:
    function: Callable[..., Any] | None = operation.golden_function
    if function is None:
        raise NoGolden("ttnn has no golden function for it")
    # The wrappers for in-place ops and for dtypes hide which arguments are read.
    while inspect.isfunction(function) and (
        inner := inspect.getclosurevars(function).nonlocals.get("golden_function")
    ):
        function = inner
    return function


def _accounted_for(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    given: Mapping[str, Any],
    defaults: Mapping[str, Any],
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments to call `function` with. Raises if it would ignore one that may change the values."""
    given = {corrections.RENAMED.get(word, word): value for word, value in given.items()}
    parameters = _parameters(function)
    by_place = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    by_name = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY} | {*by_place[len(args) :]}
    if name not in _READS_ITS_STAR_ARGS and name not in corrections.OWN:
        for place, value in enumerate(args[len(by_place) :], len(by_place) + 1):
            if not isinstance(value, _PLACEMENTS):
                raise NoGolden(f"its golden function ignores argument {place}")
        args = args[: len(by_place)]
    if ignored := given.keys() - by_name - _HOW_NOT_WHAT - corrections.HOW_NOT_WHAT.get(name, set()):
        raise NoGolden(f"its golden function ignores {', '.join(sorted(ignored))}")

    # A golden function's defaults are not always the op's.
    known = {word: value for word, value in {**defaults, **given}.items() if word in by_name}
    if any(tensor.is_floating_point() for tensor in tensors_in([args, given])):
        known = {
            word: value for word, value in known.items() if not (word in _DTYPE_WORDS and _is_float(value))
        }
    return [*map(_unrounded, args)], {word: _unrounded(value) for word, value in known.items()}


@functools.cache
def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function, follow_wrapped=False).parameters.values())


def _is_float(value: Any) -> bool:
    return isinstance(value, ttnn.DataType) and value.name not in INTEGERS


def _unrounded(value: Any) -> Any:
    """The result is not to be rounded to the op's dtype."""
    if isinstance(value, ttnn.Shape):
        return tuple(value)
    return ttnn.float32 if _is_float(value) else value


def _comparison(expected: torch.Tensor) -> Any:
    return getattr(expected, "_ttnn_comparison_config", None)


def _widened(expected: torch.Tensor) -> torch.Tensor:
    if expected.is_complex():
        raise NoGolden("its values are complex")
    wide = expected.to(torch.float64 if expected.is_floating_point() else torch.int64)
    wide._ttnn_comparison_config = _comparison(expected)
    return wide
