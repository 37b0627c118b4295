"""What an op would launch and allocate, from ttnn's graph capture of it on stand-ins for its tensors.

Only a capture that dispatches nothing shows a program's circular buffers.
"""

from __future__ import annotations

import contextlib
import gc
import itertools
import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe.tt import tensors_in
from ttprobe_ops.prepared import outputs_of
from ttprobe_ops.tensors import is_on_device, with_tensors

_NO_PROGRAM_OF_ITS_OWN = re.compile(
    r"prefetch|send_|recv_|socket|dump_|_seed|_hang_|copy_(host|device)|\.(from|to)_device$"
)
"""Transfers, and ops with effects that a capture does not hold back."""
POOLS = ("ttnn.max_pool2d", "ttnn.avg_pool2d")
"""They check their buffers against the allocator, and know such a capture only by an empty L1."""
_CONTAINED = ("ttnn.Tensor.__getitem__", "ttnn.reallocate", "ttnn.unsqueeze_to_4D")
_BUFFERS_OF_A_PROGRAM = ("circular_buffer_allocate", "dataflow_buffer_allocate", "scratchpad_allocate")
_FIDELITY = re.compile(r"math_fidelity=(?:\w+::)?(LoFi|HiFi[234])")


@dataclass
class DryRun:
    programs: int = 0
    l1_bytes: int = 0
    """The most that it adds on any core: its tensors and its circular buffers."""
    frees_an_input: bool = False
    fidelity: str | None = None
    cores: int | None = None
    """Both only where it has exactly one matmul."""
    buffer_bytes: int = 0
    """Of that matmul's circular buffers, which tell its blocks."""
    forms: list[str] = field(default_factory=list)
    memories: list[Any] = field(default_factory=list)
    """Of each output: its shapes, dtype and layout, and its memory config."""


def dry_run(op: tt.Op, in_l1: Container[int] = ()) -> DryRun | None:
    """None if ttnn cannot tell. `in_l1` has the `id` of each input that is to be taken as lying there."""
    # Any other op that is written in Python may reach tensors that are not among its arguments.
    is_contained = op.operation.is_cpp_operation or op.name in _CONTAINED
    if not is_contained or _NO_PROGRAM_OF_ITS_OWN.search(op.name):
        return None
    device = next((tensor.device() for tensor in op.tensors if is_on_device(tensor)), None)
    if device is None or ttnn.graph.is_graph_capture_active():
        return None
    if op.name in POOLS and ttnn.get_memory_view(device, ttnn.BufferType.L1).total_bytes_allocated_per_bank:
        return None
    # A real tensor that is freed during such a capture stays on the allocator's books, which then crashes.
    collecting = gc.isenabled()
    gc.disable()
    ttnn._ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NO_DISPATCH)
    try:
        outcome = _on_stand_ins(op, in_l1)
    finally:
        nodes = ttnn._ttnn.graph.end_graph_capture()
        if collecting:
            gc.enable()
    if outcome is None:
        return None
    stand_ins, found = outcome
    _read(nodes, stand_ins, found)
    config = op.kwargs.get("program_config")
    if found.cores and isinstance(config, ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig):
        # Its buffers cover a rectangle, in which only the cores beside the banks multiply.
        found.cores = device.dram_grid_size().x * getattr(config, "num_workers_per_dram_bank", 1)
    return found


def _on_stand_ins(op: tt.Op, in_l1: Container[int]) -> tuple[int, DryRun] | None:
    """How many there were, and what became of them. No tensor that is made here outlives the call."""
    stand_ins: dict[int, ttnn.Tensor] = {}

    def stand_in(tensor: Any) -> Any:
        if is_on_device(tensor) and id(tensor) not in stand_ins:
            spec = tensor.spec
            if id(tensor) in in_l1:
                spec = ttnn.TensorSpec(spec.shape, spec.dtype, spec.layout, buffer_type=ttnn.BufferType.L1)
            stand_ins[id(tensor)] = ttnn.allocate_tensor_on_device(spec, tensor.device())
        return stand_ins.get(id(tensor), tensor)

    with contextlib.suppress(Exception):
        args, kwargs = with_tensors([op.args, op.kwargs], stand_in)
        outputs = [*filter(is_on_device, outputs_of(op, op.operation(*args, **kwargs)))]
        return len(stand_ins), DryRun(
            frees_an_input=not all(map(is_on_device, tensors_in(stand_ins))),
            forms=[f"{each.shape} {each.padded_shape} {each.dtype} {each.layout}" for each in outputs],
            memories=[each.memory_config() for each in outputs],
        )
    return None


def _read(nodes: list[dict[str, Any]], stand_ins: int, found: DryRun) -> None:
    tensors = 0
    per_core: Counter[tuple[int, int]] = Counter()
    in_matmul = None
    matmuls: list[tuple[str | None, Counter[tuple[int, int]]]] = []
    for node in nodes:
        kind, facts = node["node_type"], node["params"] or {}
        if kind == "buffer_allocate" and stand_ins:
            stand_ins -= 1
        elif kind in ("buffer_allocate", "buffer_deallocate") and facts["type"].startswith("L1"):
            tensors += int(facts["max_size_per_bank"]) * (1 if kind == "buffer_allocate" else -1)
            found.l1_bytes = max(found.l1_bytes, tensors)
        elif kind == "function_start" and re.search("Matmul.*Operation", facts["name"]):
            in_matmul = _FIDELITY.search(" ".join(node["arguments"])) or (None, None)
        elif kind == "circular_buffer_deallocate_all":  # a program begins
            found.programs += 1
            per_core = Counter()
            if in_matmul:
                matmuls.append((in_matmul[1], per_core))
            in_matmul = None
        elif kind in _BUFFERS_OF_A_PROGRAM:
            borrowed = int(facts.get("globally_allocated", 0)) or int(facts.get("borrows_memory", 0))
            per_core.update(
                dict.fromkeys(_cores(facts["core_range_set"]), 0 if borrowed else int(facts["size"]))
            )
            found.l1_bytes = max(found.l1_bytes, tensors + max(per_core.values(), default=0))
    if len(matmuls) == 1:
        found.fidelity, found.cores = matmuls[0][0], len(matmuls[0][1]) or None
        found.buffer_bytes = max(matmuls[0][1].values(), default=0)


def _cores(ranges: str) -> list[tuple[int, int]]:
    numbers = iter(map(int, re.findall(r"\d+", ranges)))
    return [
        core
        for left, top, right, bottom in zip(numbers, numbers, numbers, numbers, strict=True)
        for core in itertools.product(range(left, right + 1), range(top, bottom + 1))
    ]
