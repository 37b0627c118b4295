"""Other program and compute configs for a matmul in a model, the most promising first."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ttprobe import tt
from ttprobe_matmul.space import captured, source
from ttprobe_matmul.space.families import Wanted, subblocks_of
from ttprobe_matmul.space.nouns import INTERLEAVED, Chip, Config, Matmul, divisors
from ttprobe_matmul.space.shortlist import shortlist

_SHORTLIST = 200


def candidates(call: Any) -> Iterator[dict[str, str]] | None:
    matmul = captured.matmul_of(call.matmul)
    if not matmul or call.op.kwargs.get("optional_output_tensor") is not None:
        return None
    if {matmul.a_memory, matmul.w_memory, matmul.out_memory} <= {*INTERLEAVED}:
        return _candidates(call, matmul)
    config = call.op.kwargs.get("program_config")
    return None if config is None else _within_shards(call, matmul, config)


def _within_shards(call: Any, matmul: Matmul, config: Any) -> Iterator[dict[str, str]]:
    """Shards fix how the work is split. The blocks that each core takes it in are still free."""
    a = call.op.tensors[0]
    kt = a.memory_config().shard_spec.shape[1] // tt.TILE if a.is_sharded() else matmul.tiles[1]
    k_blocks = sorted(divisors(kt), key=lambda size: abs(math.log(size / (2 * config.in0_block_w))))
    steps: list[dict[str, int]] = [{"in0_block_w": size} for size in k_blocks if size > config.in0_block_w][
        :3
    ]
    if hasattr(config, "out_subblock_h"):
        block = [getattr(config, f"out_block_{side}", None) for side in "hw"]
        rows, columns = block[0] or config.per_core_M, block[1] or config.per_core_N
        in_order = None if matmul.out_memory in INTERLEAVED else config.per_core_N
        own = config.out_subblock_h, config.out_subblock_w
        others = [each for each in subblocks_of(rows, columns, matmul.dst_tiles, in_order) if each != own]
        steps[1:1] = [
            {"out_subblock_h": h, "out_subblock_w": w} for h, w in others if h * w >= math.prod(own)
        ]
    if hasattr(config, "fused_activation"):  # a batched one takes a shard's whole width
        steps += [{"in0_block_w": size} for size in reversed(divisors(kt)) if size < config.in0_block_w][:1]
    best: dict[str, int] = {}
    for step in steps:
        yield {"program_config": call.changed("program_config", **best | step)}
        best = best | step if call.has_won() else best
    if call.may_lose_accuracy and matmul.fidelity != "LoFi":
        yield {
            "program_config": call.changed("program_config", **best),
            "compute_kernel_config": _compute(replace(matmul, fidelity="LoFi")),
        }


def _candidates(call: Any, matmul: Matmul) -> Iterator[dict[str, str]]:
    """Longer blocks round more in bfloat16, so float32 sums get two turns for each of the call's own."""
    target, free = call.target, tt.free_l1_bytes(call.op.tensors[0].device())
    chip = Chip(target.grid, target.dram_banks, free, math.prod(target.grid))
    # LoFi shrinks a product and bfloat16 sums grow it, so exact sums alone would make LoFi worse.
    fidelity = "HiFi2" if matmul.fidelity == "LoFi" else matmul.fidelity
    if (fidelity, target.arch) == ("HiFi4", "wormhole"):  # that chip's float32 sums are faulty at HiFi4
        fidelity = "HiFi3"
    kinds = [replace(matmul, fidelity=fidelity, fp32=True, l1_acc=True), matmul]
    if call.may_lose_accuracy:
        kinds.insert(1, replace(matmul, fidelity="LoFi", fp32=True, l1_acc=True))
    # Its inputs in L1 are already there.
    lists = [
        [
            (kind, config)
            for config in _varied(
                shortlist(replace(kind, a_memory="dram", w_memory="dram"), chip, Wanted(), _SHORTLIST)
            )
        ]
        for kind in dict.fromkeys(kinds)
    ]
    exact = iter(lists[0])
    turns = itertools.zip_longest(exact, *lists[1:-1], exact, *lists[1:][-1:])
    for kind, config in filter(None, itertools.chain.from_iterable(turns)):
        if kind.fuses(config.family) or not (kind.activation or kind.bias):
            unset = [word for word in ("core_grid", "activation") if call.op.kwargs.get(word) is not None]
            yield {
                "program_config": ast.unparse(ast.parse(source.program_config(kind, config))),
                "compute_kernel_config": _compute(kind),
                **dict.fromkeys(unset, "None"),
            }


def _varied(configs: list[Config]) -> list[Config]:
    """The estimate is rough, so the best of each way to split the work comes before any second best.

    A transposed split has the readers of the weights in one column, where they share their way to DRAM.
    """
    ranks: dict[Any, int] = {}
    ranked = []
    for config in configs:
        split = config.family, config.per_core
        ranks[split] = ranks.get(split, -1) + 1
        ranked.append((ranks[split] + (config.family == "2d_transposed"), config))
    return [config for _, config in sorted(ranked, key=lambda pair: pair[0])]


def _compute(matmul: Matmul) -> str:
    return (
        f"ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.{matmul.fidelity}, "
        f"math_approx_mode={matmul.approx}, fp32_dest_acc_en={matmul.fp32}, packer_l1_acc={matmul.l1_acc})"
    )
