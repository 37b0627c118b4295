"""Where ttnn has put things in a device's memory."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import ttnn

from ttprobe._ttnn.in_worker.ops import Op, around_ops

_BYTES_OF_A_WORD = 4
_OPS_IN_A_GRAPH = 256
_recordings: list[list[Allocation]] = []
"""Those that are open, each with a graph capture on ttnn's stack of them."""


class Bank(NamedTuple):
    """A DRAM bank, or one core's L1."""

    memory: str
    """`DRAM` or `L1`."""
    number: int
    noc: tuple[int, int]
    name: str
    base: int = 0
    """Where its addresses begin, in the tile at `noc`."""
    core: tuple[int, int] = (0, 0)
    """What a shard spec calls it."""


@dataclass(frozen=True)
class Allocation:
    """It takes the same addresses in every bank."""

    memory: str
    address: int
    bank_bytes: int
    pages: int | None = None
    """If it is interleaved, and they are known. Page n lies in bank n modulo the number of banks."""

    def holds(self, tensor: ttnn.Tensor) -> bool:
        offset = tensor.buffer_address() - self.address
        return 0 <= offset < self.bank_bytes and self.memory == _memory(
            tensor.memory_config().buffer_type.name
        )


class Memory:
    """The banks of an open device, which are the same on each chip of a mesh."""

    def __init__(self, device: ttnn.MeshDevice) -> None:
        self._device = device
        self._counts = {name: _view(device, name).num_banks for name in ("DRAM", "L1")}
        self.banks = [*self._dram_banks(), *self._l1_banks()]

    def allocated(self) -> list[Allocation]:
        return allocations(self._device)

    def free(self, memory: str) -> list[range]:
        return _blocks(self._device, memory, allocated=False)

    def allocation_of(self, tensor: ttnn.Tensor) -> Allocation:
        memory, address = _memory(tensor.memory_config().buffer_type.name), tensor.buffer_address()
        if not tensor.is_sharded() and tensor.memory_config().buffer_type.name == memory:
            rows = -(-tensor.buffer_num_pages() // self._counts[memory])
            size = rows * tensor.buffer_aligned_page_size()
            return Allocation(memory, address, size, tensor.buffer_num_pages())
        blocks = _blocks(self._device, tensor.memory_config().buffer_type.name, allocated=True)
        return Allocation(memory, address, next(block.stop for block in blocks if address in block) - address)

    def used(self, allocation: Allocation, bank: Bank) -> range:
        """Its addresses that hold pages in that bank. The last row of pages may not reach every bank."""
        start, size = allocation.address, allocation.bank_bytes
        if allocation.pages:
            whole_rows, rest = divmod(allocation.pages, self._counts[allocation.memory])
            size = size // (whole_rows + bool(rest)) * (whole_rows + (bank.number < rest))
        return range(start, start + size)

    def page_at(self, allocation: Allocation, bank: Bank, address: int) -> int | None:
        """The number of the page that an interleaved tensor has there, or would have if it were longer."""
        if not allocation.pages:
            return None
        banks = self._counts[allocation.memory]
        page_bytes = allocation.bank_bytes // -(-allocation.pages // banks)
        return int((address - allocation.address) // page_bytes * banks + bank.number)

    @contextlib.contextmanager
    def recording(self) -> Iterator[list[Allocation]]:
        """On leaving, the list has all that was allocated meanwhile, an op's own short-lived tensors too."""
        made: list[Allocation] = []
        count = itertools.count(1)

        def keep_graphs_small(op: Op) -> Any:
            if next(count) % _OPS_IN_A_GRAPH == 0:
                for recording in reversed(_recordings):
                    recording += _end_graph()
                for _ in _recordings:
                    _begin_graph()
            return op.run()

        _begin_graph()
        _recordings.append(made)
        try:
            with around_ops(keep_graphs_small):
                yield made
        finally:
            _recordings.pop()
            made += _end_graph()

    def _dram_banks(self) -> list[Bank]:
        """An older ttnn does not tell them."""
        if not (table := getattr(ttnn._ttnn.cluster, "get_dram_bank_table", None)):
            return []
        tables = [table(chip) for chip in self._device.get_device_ids()]
        return [
            Bank(
                "DRAM",
                row["bank_id"],
                (row["noc_x"], row["noc_y"]),
                f"DRAM bank {row['bank_id']}",
                row["base_addr"],
                (row["bank_id"], 0),
            )
            for row in tables[0]
            if all(row in other for other in tables)
        ]

    def _l1_banks(self) -> list[Bank]:
        """ttnn shuffles the cores, and shows their order only through a tensor's pages."""
        shape = ttnn.Shape([self._counts["L1"], _BYTES_OF_A_WORD])
        tensor = ttnn.allocate_tensor_on_device(
            shape, ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT, self._device, ttnn.L1_MEMORY_CONFIG
        )
        cores = {
            page.page_index: (page.core_x, page.core_y)
            for page in ttnn._ttnn.reports.get_buffer_pages([self._device])
            if page.address == tensor.buffer_address() and page.buffer_type == ttnn.BufferType.L1
        }
        places = {
            core: self._device.worker_core_from_logical_core(ttnn.CoreCoord(*core)) for core in cores.values()
        }
        return [
            Bank("L1", number, (places[core].x, places[core].y), f"core ({core[0]},{core[1]})", 0, core)
            for number, core in sorted(cores.items())
        ]


def allocations(device: ttnn.MeshDevice) -> list[Allocation]:
    """From the allocator's own table. ttnn's `get_buffers` walks every page, and leaves out their padding."""
    return [
        Allocation(_memory(kind), block.start, len(block))
        for kind in ("DRAM", "L1", "L1_SMALL")
        for block in _blocks(device, kind, allocated=True)
    ]


def _view(device: ttnn.MeshDevice, kind: str) -> Any:
    return ttnn.get_memory_view(device, getattr(ttnn.BufferType, kind))


def _blocks(device: ttnn.MeshDevice, kind: str, *, allocated: bool) -> list[range]:
    base = ttnn.get_allocator_base_address(device, getattr(ttnn.BufferType, _memory(kind)))
    if kind == "L1_SMALL":  # it lies above the rest of L1
        base += _view(device, "L1").total_bytes_per_bank
    blocks = (each for each in _view(device, kind).block_table if (each["allocated"] == "yes") == allocated)
    spans = sorted((base + int(block["address"]), int(block["size"])) for block in blocks)
    return [range(start, start + size) for start, size in spans if size]


def _begin_graph() -> None:
    graph = ttnn._ttnn.graph  # ttnn.graph's own functions would also record every argument
    graph.begin_graph_capture(graph.RunMode.NORMAL)


def _end_graph() -> list[Allocation]:
    nodes = ttnn._ttnn.graph.end_graph_capture()
    return [_made(node["params"]) for node in nodes if node["node_type"] == "buffer_allocate"]


def _memory(buffer_type: str) -> str:
    return "L1" if buffer_type.startswith("L1") else "DRAM"


def _made(node: dict[str, Any]) -> Allocation:
    is_interleaved = node["layout"] == "INTERLEAVED" and node["type"] in ("DRAM", "L1")
    pages = int(node["size"]) // int(node["page_size"]) if is_interleaved and int(node["page_size"]) else None
    return Allocation(_memory(node["type"]), int(node["address"]), int(node["max_size_per_bank"]), pages)
