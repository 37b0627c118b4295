"""The precision of ttnn's matmuls and convolutions."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import torch
import ttnn

from ttprobe import tt
from ttprobe.plugin import FIDELITY_PASSES, Precision
from ttprobe_ops.precision.arguments import compute_config, floats, operands_of, read
from ttprobe_ops.precision.conditioning import is_constant
from ttprobe_ops.precision.convolutions import patches
from ttprobe_ops.precision.matrix_engine import SAMPLE, Array, Engine

_STOCK = ("ttnn.matmul", "ttnn.linear")
_LIKELY_RUNS = (32, 64, 128, 256)
"""Where ttnn chooses the program, its blocks are mostly of 1 to 8 tiles."""
_BLOCK_FORMATS = {"bfloat8_b", "bfloat4_b"}
_SPILL = 0.004
"""The gain of keeping a partial sum in a block format once. Its ties round away from zero, unevenly."""
_MOST_LINES, _ALONG = 8, 1024
"""How many cancelling lines are summed too, or more if they are short, and how many elements of each."""
_FEWEST = 8
"""The verdict takes no size from a line of fewer elements."""


def matmul_precision(op: tt.Op, made: Precision) -> tuple[Precision, bool] | None:
    """`made` has the dtypes. Also says whether an operand is constant."""
    first, second, *rest = operands_of(op)
    if not (engine := _engine(op, made)) or op.kwargs.get("groups", 1) != 1:
        return None
    a, w = read(first), read(second)
    if op.name == "ttnn.conv2d":
        terms = op.kwargs["in_channels"] * math.prod(op.kwargs["kernel_size"])
        sample = patches(op)
        found = engine.of_sums(*(_sampled(*sample) if sample else drawn(a, w, terms)))
        weights = getattr(op.kwargs.get("conv_config"), "weights_dtype", None)
        made = replace(made, operands=made.operands + floats([weights] if weights else []))
    else:
        a, w = (a.mT if op.kwargs.get("transpose_a") else a), (w.mT if op.kwargs.get("transpose_b") else w)
        terms = a.shape[-1]
        is_whole = max(a.numel(), w.numel()) <= SAMPLE * terms
        bias = read(rest[0]) if rest else None
        found = engine.of_sums(*_sampled(a, w, bias), is_whole)
        if not is_whole:
            worst = _of_cancelling_lines(engine, *_lines(a, w, bias))
            found = replace(found, uneven=max(found.uneven, worst / found.noise))
    is_spilled = not (engine.float32_sums or getattr(compute_config(op), "packer_l1_acc", op.name in _STOCK))
    if is_spilled and (*made.makes, *made.operands)[0] in _BLOCK_FORMATS:
        spills = terms / tt.TILE / getattr(op.kwargs.get("program_config"), "in0_block_w", 1)
        gain = _SPILL * spills
        found = found.then(Precision(noise=0.75 * gain, gain=(0, gain), offset=gain / 4))
    found = replace(found, name=f"{made.name} {engine}", operands=made.operands, makes=made.makes)
    return found, is_constant(a) or is_constant(w)


def drawn(a: torch.Tensor, w: torch.Tensor, terms: int) -> tuple[Array, Array]:
    """Operands of values drawn from two tensors, where it is not known which meet which."""
    chance = np.random.default_rng(0)
    return (
        _wide(a.flatten()[chance.integers(a.numel(), size=(SAMPLE, terms))]),
        _wide(w.flatten()[chance.integers(w.numel(), size=(terms, SAMPLE))]),
    )


def _wide(values: torch.Tensor) -> Array:
    wide: Array = values.double().nan_to_num(0, 0, 0).numpy()
    return wide


def _lines(a: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
    """The rows of `a`, the columns of `w`, and what is added to each column."""
    terms = a.shape[-1]
    rows, columns = a.reshape(-1, terms), w.reshape(-1, terms, w.shape[-1] if w.ndim > 1 else 1)[0].T
    added = torch.zeros(1) if bias is None else bias.reshape(-1, bias.shape[-1])[0]
    return rows, columns, added.expand(len(columns))


def _sampled(a: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None) -> tuple[Array, Array, Array]:
    rows, columns, added = _lines(a, w, bias)
    down, across = _some(rows), _some(columns)
    return _wide(rows[down]), _wide(columns[across]).T, _wide(added[across])


def _some(lines: torch.Tensor, count: int = SAMPLE) -> Array:
    """Lines of zeros come last, since they show no error."""
    order = np.random.default_rng(0).permutation(len(lines))
    some: Array = order[np.argsort(~lines.any(1).numpy()[order], kind="stable")[:count]]
    return some


def _of_cancelling_lines(
    engine: Engine, rows: torch.Tensor, columns: torch.Tensor, added: torch.Tensor
) -> float:
    """The noise of the few whose terms dwarf their sums, as a transformer's first token's do."""
    down, across, worst = _some(rows, _ALONG), _some(columns, _ALONG), 0.0
    some_rows, some_columns = down[:SAMPLE], across[:SAMPLE]
    if hard := _cancelling(rows, columns[some_columns], added[some_columns].expand(len(rows), -1)):
        a, w = _wide(rows[[*hard, *some_rows]]), _wide(columns[across]).T
        worst = engine.worst_among(a, w, _wide(added[across]), slice(len(hard)), slice(None))
    if hard := _cancelling(columns, rows[some_rows], added[:, None]):
        chosen = [*hard, *some_columns]
        a, w = _wide(rows[down]), _wide(columns[chosen]).T
        worst = max(worst, engine.worst_among(a, w, _wide(added[chosen]), slice(None), slice(len(hard))))
    return worst


def _cancelling(lines: torch.Tensor, others: torch.Tensor, added: torch.Tensor) -> list[int]:
    """By the size of a line's terms over that of its sums."""
    is_short, across = len(others) < _FEWEST, others.float().T
    terms, sums = [], []
    for part, bias in zip(lines.split(_ALONG), added.split(_ALONG), strict=True):
        terms.append((part.float().square() @ across.square() + bias.float().square()).mean(1).sqrt())
        sums.append((part.float() @ across + bias).abs().quantile(0.75, dim=1))
    sizes = torch.cat(sums)
    if is_short:  # such a line is given at least the usual size, as in a step of decoding
        sizes = sizes.clamp(min=float(sizes.median()))
    ratio = (torch.cat(terms) / sizes).nan_to_num(0, 0, 0)
    top = ratio.topk(min(_MOST_LINES * SAMPLE // len(others), len(ratio)))
    return list(top.indices[top.values > 2 * ratio.median()].tolist())


def _engine(op: tt.Op, made: Precision) -> Engine | None:
    if config := compute_config(op):
        if config.math_fidelity.name not in FIDELITY_PASSES:
            return None
        runs = _runs(op) if config.packer_l1_acc else (None,)
        return Engine(config.math_fidelity.name, config.fp32_dest_acc_en, runs)
    if op.name == "ttnn.conv2d":
        return Engine("HiFi4", False, _runs(op))
    if op.name not in _STOCK:
        return None
    # The defaults of create_matmul_attributes in tt-metal, at Wormhole's lower fidelity for float32.
    dtypes = set(made.operands[:2])
    is_placed = any(op.kwargs.get(word) is not None for word in ("program_config", "core_grid"))
    fidelity = "LoFi" if is_placed or dtypes <= _BLOCK_FORMATS else "HiFi2"
    float32_sums = (*made.makes, *made.operands)[0] == "float32"
    return Engine("HiFi3" if dtypes == {"float32"} else fidelity, float32_sums, _runs(op))


def _long_run(first: ttnn.Tensor, second: ttnn.Tensor, terms: int) -> tuple[int, ...]:
    """Between tensors in DRAM, ttnn's own 2D program has a block for each column of cores, if it can."""
    for operand in first, second:
        is_on_device = isinstance(operand, ttnn.Tensor) and ttnn.is_tensor_storage_on_device(operand)
        if not is_on_device or operand.memory_config() != ttnn.DRAM_MEMORY_CONFIG:
            return ()
    tiles, rest = divmod(-(-terms // tt.TILE), first.device().compute_with_storage_grid_size().x)
    return () if rest or tt.TILE * tiles <= max(_LIKELY_RUNS) else (tt.TILE * tiles,)


def _runs(op: tt.Op) -> tuple[int | None, ...]:
    """With `packer_l1_acc`. A program of one or two blocks does without it."""
    first, second, *_ = operands_of(op)
    terms = first.shape[-2 if op.kwargs.get("transpose_a") else -1]
    if tiles := getattr(op.kwargs.get("program_config"), "in0_block_w", None):
        return (tt.TILE * tiles if terms > 2 * tt.TILE * tiles else None,)
    is_sharded = isinstance(first, ttnn.Tensor) and first.is_sharded()
    is_plain = op.name in _STOCK and not is_sharded
    if is_plain and math.prod(tuple(second.shape)[:-2]) == 1 and terms > 2 * max(_LIKELY_RUNS):
        return (*_LIKELY_RUNS, *_long_run(first, second, terms))
    return (None, *(run for run in _LIKELY_RUNS if run < terms or op.name not in _STOCK))
