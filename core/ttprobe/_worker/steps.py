"""Reads the arithmetic of ttnn's ops from their arguments. It imports no ttnn, and keeps no tensor."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from ttprobe._contract.nouns import FIDELITY_PASSES
from ttprobe._measure.verdict.arithmetic import Kind, Step
from ttprobe._measure.verdict.number_formats import FLOATS
from ttprobe._worker.kernel_text import calls_of_kernel, kind_of_kernel, text_of_kernel

_NAMES: dict[Kind, str] = {
    "move": """allocate_tensor_on_device clone concat copy deallocate embedding empty empty_like from_device
        gather interleaved_to_sharded move pad permute reallocate repeat repeat_interleave reshape reshard
        sharded_to_interleaved slice split squeeze tilize tilize_with_val_padding to_device to_layout
        to_memory_config to_torch transpose typecast unsqueeze unsqueeze_to_4D untilize
        untilize_with_unpadding view Tensor.__getitem__ all_gather""",
    "select": "abs max max_pool2d maximum min minimum neg relu sort topk tril triu where",
    "add": "add add_",
    "subtract": "subtract subtract_ sub",
    "multiply": "multiply multiply_ mul square",
    "sum": "sum mean",
    "matmul": "matmul linear conv2d experimental.minimal_matmul",
    "normalise": "layer_norm rms_norm softmax",
    "activation": "gelu silu sigmoid tanh",
}
_KINDS = {f"ttnn.{name}": kind for kind, names in _NAMES.items() for name in names.split()}
_STOCK_MATMULS = ("ttnn.matmul", "ttnn.linear")
_RANKING = ("sort", "topk", "argmax", "argmin", "argsort", "max_pool2d")
_BLOCK_FORMATS = {"bfloat8_b", "bfloat4_b"}
# Python gets a tt::DataFormat only as its number.
_BUFFER_FORMATS = {0: "float32", 5: "bfloat16", 6: "bfloat8_b", 7: "bfloat4_b", 26: "fp8_e4m3"}

_recording: ContextVar[list[Step] | None] = ContextVar("recording", default=None)


@contextlib.contextmanager
def recording() -> Iterator[list[Step]]:
    """For a session that can see ops: it adds those of a checked call to the list."""
    steps: list[Step] = []
    token = _recording.set(steps)
    try:
        yield steps
    finally:
        _recording.reset(token)


def recorded() -> list[Step] | None:
    """Of the checked call that is being made. None in a timed call."""
    return _recording.get()


def step_of(op: Any) -> Step:
    """`op` is a `tt.Op`."""
    try:
        return _step(op)
    except Exception:  # arguments of another ttnn, or wrong ones that the op itself will refuse
        return Step(op.name)


def _step(op: Any) -> Step:
    arguments = [*op.args, *op.kwargs.values()]
    tensors = op.tensors
    asked = [value for value in arguments if type(value).__name__ == "DataType"]
    step = Step(
        op.name,
        _KINDS.get(op.name),
        operands=_floats(tensor.dtype for tensor in tensors),
        makes=_floats(asked),
        ranks=op.name.rpartition(".")[2] in _RANKING,
        has_softmax=any(word in op.name for word in ("softmax", "attention", "sdpa")),
    )
    if op.name == "ttnn.generic_op":
        return _program(step, next(value for value in arguments if hasattr(value, "kernels")), tensors)
    config = next((value for value in arguments if hasattr(value, "math_fidelity")), None)
    if config is not None:
        if config.math_fidelity.name not in FIDELITY_PASSES:
            return replace(step, kind=None)
        step = replace(step, fidelity=config.math_fidelity.name, float32_sums=config.fp32_dest_acc_en)
    if any(_is_curve(activation) for activation in _activations(op)):
        return replace(step, kind=None)
    if step.kind == "matmul":
        return _matmul(step, op, config)
    if step.kind == "sum":
        return _reduction(step, op, config)
    if step.kind == "normalise":
        is_precise = config is not None and step.float32_sums and not config.math_approx_mode
        return step if is_precise else replace(step, kind=None)
    if step.kind in ("add", "subtract", "multiply"):
        return replace(step, scaled=any(isinstance(value, (int, float)) for value in op.args))
    if step.kind == "select":
        return step if op.kwargs.get("scalar", 1) == 1 else replace(step, kind=None)
    if step.kind == "move":
        return step
    options = [*op.args[1:], *(value for name, value in op.kwargs.items() if name != "memory_config")]
    if step.kind == "activation" and any(value is not False and value is not None for value in options):
        return replace(step, approximate=True)
    return replace(step, approximate=bool(op.kwargs.get("fast_and_approximate_mode")))


def _floats(dtypes: Any) -> tuple[str, ...]:
    return tuple(name for dtype in dtypes if (name := dtype.name.lower()) in FLOATS)


def _activations(op: Any) -> Iterator[Any]:
    for name, value in op.kwargs.items():
        if "activation" in name:
            yield from value if isinstance(value, (list, tuple)) else [value]
        elif name.endswith("config"):
            yield from (getattr(value, field, None) for field in ("fused_activation", "activation"))


def _is_curve(activation: Any) -> bool:
    kind = getattr(activation, "op_type", activation)
    return activation is not None and str(getattr(kind, "name", kind)).lower() != "relu"


def _matmul(step: Step, op: Any, config: Any) -> Step:
    if op.name == "ttnn.conv2d":
        terms = op.kwargs["in_channels"] * math.prod(op.kwargs["kernel_size"])
        weights = getattr(op.kwargs.get("conv_config"), "weights_dtype", None)
        step = replace(step, operands=step.operands + _floats([weights] if weights else []))
    else:
        first = op.args[0] if op.args else op.kwargs.get("input_tensor_a") or op.kwargs["input_tensor"]
        terms = first.shape[-2 if op.kwargs.get("transpose_a") else -1]
    step = replace(step, terms=terms)
    if op.kwargs.get("groups", 1) != 1:
        return replace(step, kind=None)
    if config is not None:
        return _reloading(step) if step.float32_sums and not config.packer_l1_acc else step
    if op.name not in _STOCK_MATMULS:
        return replace(step, kind=None)
    # The defaults of create_matmul_attributes in tt-metal, at Wormhole's lower fidelity for float32.
    if (*step.makes, *step.operands)[0] == "float32":
        step = _reloading(replace(step, float32_sums=True))
    operands = set(step.operands[:2])
    if operands == {"float32"}:
        return replace(step, fidelity="HiFi3")
    is_placed = any(op.kwargs.get(name) is not None for name in ("program_config", "core_grid"))
    return replace(step, fidelity="LoFi" if is_placed or operands <= _BLOCK_FORMATS else "HiFi2")


def _reloading(step: Step) -> Step:
    """Float32 sums that the packer does not accumulate are read back, which may narrow them."""
    # The 2D matmul loses nothing over 4,096 terms. Its other programs get the room of a short sum.
    terms = min(step.terms, 256) if step.name in _STOCK_MATMULS else step.terms
    return replace(step, may_spill=True, terms=terms)


def _reduction(step: Step, op: Any, config: Any) -> Step:
    rank = len(op.tensors[0].shape)
    dim = op.args[1] if op.args[1:] else op.kwargs.get("dim")
    dims = range(rank) if dim is None else dim if isinstance(dim, (list, tuple)) else [dim]
    # Other dimensions and layouts take other kernels.
    is_in_tiles = op.tensors[0].layout.name == "TILE" and all(
        each % rank >= rank - 2 or op.tensors[0].shape[each] == 1 for each in dims
    )
    if not is_in_tiles or (config is not None and not step.float32_sums):
        return replace(step, kind=None)
    # The default of reduce in tt-metal is HiFi4, or HiFi3 on Wormhole, and float32 sums.
    scaled = op.name == "ttnn.mean" or op.kwargs.get("scalar", 1) != 1 or len(dims) > 1
    return replace(step, float32_sums=True, scaled=scaled)


def _program(step: Step, program: Any, tensors: list[Any]) -> Step:
    """The last tensor of a generic_op is its output."""
    kernels = [kernel for kernel in program.kernels if hasattr(kernel.config, "math_fidelity")]
    if not kernels:
        return step
    texts = [text_of_kernel(kernel) for kernel in kernels]
    kinds = {kind_of_kernel(text) for text in texts}
    formats = (page.data_format_as_uint8 for buffer in program.cbs for page in buffer.format_descriptors)
    buffers = [_BUFFER_FORMATS[number] for number in formats if number in _BUFFER_FORMATS]
    kind = kinds.pop() if len(kinds) == 1 else None
    if _BLOCK_FORMATS.intersection(buffers) - set(step.operands):
        kind = None
    # A narrow buffer that belongs to no tensor may hold partial sums.
    narrow_buffers, narrow_tensors = (len(each) - each.count("float32") for each in (buffers, step.operands))
    spills = narrow_buffers > narrow_tensors or any("l1_acc" in (text or "") for text in texts)
    float32_sums = all(kernel.config.fp32_dest_acc_en for kernel in kernels)
    volumes = [math.prod(tensor.shape) for tensor in tensors]
    terms = 16 * max(volumes) // volumes[-1]
    if kind == "matmul":
        terms = max(terms // 16, *(max(tensor.shape) for tensor in tensors))
    elif kind in ("add", "multiply", "sum") and terms > 16:
        kind = "matmul"  # it folds many tiles into one
    return Step(
        step.name,
        kind,
        operands=_floats(tensor.dtype for tensor in tensors[:-1]),
        makes=_floats([tensors[-1].dtype]),
        fidelity=min(
            (kernel.config.math_fidelity.name for kernel in kernels), key=FIDELITY_PASSES.__getitem__
        ),
        float32_sums=float32_sums,
        terms=terms,
        may_spill=kind == "matmul" and (spills or not float32_sums),
        approximate=kind is None and any(kernel.config.math_approx_mode for kernel in kernels),
        scaled=any(calls_of_kernel(text or "") != {"matmul"} for text in texts),  # it may round many times
    )
