"""Follows the tensors between a script's ops, and finds by dry runs whether each op takes them in L1."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import asdict, replace
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe_ops import prepared, repeating
from ttprobe_ops.dry_run import DryRun, dry_run
from ttprobe_ops.model.profiler import buffers
from ttprobe_ops.model.tuning import tuned
from ttprobe_ops.model.tuning.orders import Changes
from ttprobe_ops.model.tuning.placement import Step
from ttprobe_ops.scripts.journal import Journal
from ttprobe_ops.spelling import spell
from ttprobe_ops.tensors import is_on_device


class Mobility:
    """Tells the journal each `Step`, and which tensors are freed between them."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._made: dict[Hashable, int] = {}
        """The addresses of those that ops made in DRAM, and that are still there."""
        self._answers: dict[Hashable, tuple[Changes | None, Changes | None, int, int]] = {}

    def note_freed(self, device: ttnn.MeshDevice) -> None:
        taken = {each.address for each in tt.allocations(device) if each.memory == "DRAM"}
        if freed := [tensor for tensor, address in self._made.items() if address not in taken]:
            self._journal.tell("freed", tensors=freed)
            self._made = {tensor: address for tensor, address in self._made.items() if address in taken}

    def before(self, op: tt.Op, key: str, device: ttnn.MeshDevice, may_ask: bool) -> Step:
        inputs = [tensor for tensor in op.tensors if is_on_device(tensor)]
        reads = buffers(inputs)
        are_made = tuple(tensor in self._made for tensor in reads)
        if (key, are_made) not in self._answers:
            made = {id(tensor) for tensor, is_made in zip(inputs, are_made, strict=True) if is_made}
            self._answers[key, are_made] = _ask(op, made) if may_ask else (None, None, 0, 0)
        to_l1, to_stay, *needs = self._answers[key, are_made]
        free = tt.free_l1_bytes(device)
        return Step(key, reads, [], 0, to_l1, to_stay, free - needs[0], free - needs[1])

    def after(self, op: tt.Op, step: Step, result: Any) -> None:
        outputs = [each for each in prepared.outputs_of(op, result) if is_on_device(each)]
        written = dict(zip(buffers(outputs), outputs, strict=True))
        new = {name: each for name, each in written.items() if name not in step.reads and _is_in_dram(each)}
        self._made |= {name: each.buffer_address() for name, each in new.items()}
        step = replace(step, writes=list(written), size=sum(map(_l1_bytes, new.values())))
        self._journal.tell("step", step=asdict(step))


def _ask(op: tt.Op, made: set[int]) -> tuple[Changes | None, Changes | None, int, int]:
    """A step's `to_l1` and `to_stay`, and the L1 that it needs as written and with them."""
    if not (written := dry_run(op)):
        return None, None, 0, 0
    if _is_prepared_ahead(op):
        return None, None, written.l1_bytes, written.l1_bytes
    needs = [written.l1_bytes]

    def gives(memories: list[Any], changes: Changes) -> bool:
        found = _with_inputs_in_l1(op, made, changes)
        if found and written and _behaviour(found) == _behaviour(written) and found.memories == memories:
            needs.append(found.l1_bytes)
            return True
        return False

    stays = written.memories
    pins = [{"memory_config": spell(memory)} for memory in stays[:1] if not memory.is_sharded()]
    to_stay = next((each for each in [{}, *pins] if not made or gives(stays, each)), None)
    to_l1 = None
    if stays and all(memory == ttnn.DRAM_MEMORY_CONFIG for memory in stays):
        ways: list[Changes] = [{"memory_config": "ttnn.L1_MEMORY_CONFIG"}, {}]
        to_l1 = next((each for each in ways if gives([ttnn.L1_MEMORY_CONFIG] * len(stays), each)), None)
    return to_l1, to_stay, written.l1_bytes, max(needs)


def _behaviour(dry: DryRun) -> tuple[Any, ...]:
    """Left to itself, ttnn gives a matmul in L1 other blocks, which are often slower and less exact."""
    return dry.forms, dry.frees_an_input, dry.cores, dry.buffer_bytes


def _with_inputs_in_l1(op: tt.Op, made: set[int], changes: Changes) -> DryRun | None:
    args, kwargs = tuned.by_name(op.name, op.args, op.kwargs)
    arguments = {name: eval(code, {"ttnn": ttnn}) for name, code in changes.items()}
    return dry_run(repeating.with_arguments(replace(op, args=args, kwargs=kwargs), arguments), in_l1=made)


def _is_prepared_ahead(op: tt.Op) -> bool:
    """Such weights fit only the input that they were made for."""
    return op.name in prepared.CONVOLUTIONS and op.kwargs["weight_tensor"].layout == ttnn.TILE_LAYOUT


def _is_in_dram(tensor: ttnn.Tensor) -> bool:
    return bool(tensor.memory_config() == ttnn.DRAM_MEMORY_CONFIG)


def _l1_bytes(tensor: ttnn.Tensor) -> int:
    banks = ttnn.get_memory_view(tensor.device(), ttnn.BufferType.L1).num_banks
    return int(math.ceil(tensor.buffer_num_pages() / banks) * tensor.buffer_aligned_page_size())
