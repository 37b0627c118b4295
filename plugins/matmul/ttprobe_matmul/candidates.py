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
from ttprobe_matmul.space.families import Wanted
from ttprobe_matmul.space.nouns import INTERLEAVED, Chip, Config, Matmul
from ttprobe_matmul.space.shortlist import shortlist

_SHORTLIST = 200


def candidates(call: Any) -> Iterator[dict[str, str]] | None:
    """None where a tensor is sharded, since its shards fix the config."""
    matmul = captured.matmul_of(call.matmul)
    if not matmul or {matmul.a_memory, matmul.w_memory, matmul.out_memory} - {*INTERLEAVED}:
        return None
    return None if call.op.kwargs.get("optional_output_tensor") is not None else _candidates(call, matmul)


def _candidates(call: Any, matmul: Matmul) -> Iterator[dict[str, str]]:
    """Longer blocks round more in bfloat16, so float32 sums take turns with the call's own."""
    target, free = call.target, tt.free_l1_bytes(call.op.tensors[0].device())
    chip = Chip(target.grid, target.dram_banks, free, math.prod(target.grid))
    # LoFi shrinks a product and bfloat16 sums grow it, so exact sums alone would make LoFi worse.
    fidelity = "HiFi2" if matmul.fidelity == "LoFi" else matmul.fidelity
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
    for kind, config in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*lists))):
        if kind.fuses(config.family) or not (kind.activation or kind.bias):
            unset = [word for word in ("core_grid", "activation") if call.op.kwargs.get(word) is not None]
            yield {
                "program_config": ast.unparse(ast.parse(source.program_config(kind, config))),
                "compute_kernel_config": _compute(kind),
                **dict.fromkeys(unset, "None"),
            }


def _varied(configs: list[Config]) -> list[Config]:
    """The estimate is rough, so the best of each way to split the work comes before any second best."""
    ranks: dict[Any, int] = {}
    ranked = []
    for config in configs:
        split = config.family, config.per_core
        ranks[split] = ranks.get(split, -1) + 1
        ranked.append((ranks[split], config))
    return [config for _, config in sorted(ranked, key=lambda pair: pair[0])]


def _compute(matmul: Matmul) -> str:
    return (
        f"ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.{matmul.fidelity}, "
        f"math_approx_mode={matmul.approx}, fp32_dest_acc_en={matmul.fp32}, packer_l1_acc={matmul.l1_acc})"
    )
