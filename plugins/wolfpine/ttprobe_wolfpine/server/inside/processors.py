"""A RISC-V that tells its core's watcher what it loads and stores. None of this takes a simulated cycle."""

from __future__ import annotations

import zlib
from typing import Any

from ttprobe_wolfpine.exchange import Site
from ttprobe_wolfpine.server.inside import buffers
from ttprobe_wolfpine.server.inside.kernels import Kernel
from ttprobe_wolfpine.server.riscv import decoding
from ttprobe_wolfpine.server.riscv.decoding import SINK
from ttprobe_wolfpine.server.riscv.ports import STREAM_REGISTERS
from ttprobe_wolfpine.server.riscv.processor import LOCAL_RAM, Place, Processor

ROLES = {"NCRISC": "reader", "BRISC": "writer", "TRISC0": "unpack", "TRISC1": "math", "TRISC2": "pack"}
_LEAST_ADDRESS = 0x10000
_POINTERS = (buffers.LIMIT, buffers.READ_POINTER, buffers.WRITE_POINTER)
_ORIGINS = [zlib.crc32(str(index).encode()) << 32 for index in range(64)]
BUFFER_OF_ORIGIN = {origin: index for index, origin in enumerate(_ORIGINS)}


class Watched(Processor):
    """It can also know the origin of each register: the tensor's address or buffer's pointer that is in it.

    Origins add and subtract as the values do, so the distance between two buffers, added to the first, has
    the second as its origin. A sum that is no known origin means nothing.
    """

    __slots__ = ("_spilled", "kernel", "leader", "origin", "role", "stored_origin", "watcher")

    def __init__(self, shipped: Any, l1: Any) -> None:
        super().__init__(shipped, l1)
        self.role = ROLES[str(shipped.core_label)]
        self.watcher: Any = None

    def report_to(self, watcher: Any) -> None:
        self.watcher, self.origins = watcher, None
        self.kernel: Kernel | None = None
        self.leader: Watched = watcher.compute[0] if self in watcher.compute else self
        """The three compute processors run one kernel, and the first stands for it."""
        self.origin = self.stored_origin = 0
        """Of the address of the load or store under way, and of the value that is stored."""

    def track_origins(self) -> None:
        self.origins = [0] * (SINK + 1)
        self._spilled: dict[int, int] = {}

    @property
    def title(self) -> str:
        role = self.role if self.role in ("reader", "writer") else f"compute kernel's {self.role}"
        return f"the {role} ({self.shipped.core_label})"

    def site(self, place: Place | None = None) -> Site | None:
        pc, callers = place or self.place
        if not (kernel := self.kernel):
            return None
        inside = [
            at - self.entry + kernel.address
            for at in (pc, *callers)
            if 0 <= at - self.entry < len(kernel.code)
        ]
        return (kernel.elf, tuple(inside)) if inside else None

    def _load(self, address: int, width: int, rd: int, cycle: int) -> bool:
        if origins := self.origins:
            self.origin = origins[self.l1_words[self.pc >> 2] >> 15 & 31]
        if self.returns_to and self.watcher and not self.replayed:
            self.watcher.loads(self, address, 1 << (width & 3))
        if (is_done := Processor._load(self, address, width, rd, cycle)) and origins:
            value = self.x[rd]
            is_argument = width == 2 and address < self.watcher.l1_base
            origins[rd] = value if is_argument and value >= _LEAST_ADDRESS and not value & 15 else 0
        return is_done

    def _store(self, address: int, width: int, value: int, cycle: int) -> bool:
        if address < STREAM_REGISTERS.stop and self.returns_to and self.watcher:
            if origins := self.origins:
                word = self.l1_words[self.pc >> 2]
                self.origin, self.stored_origin = origins[word >> 15 & 31], origins[word >> 20 & 31]
            self.watcher.stores(self, address, 1 << width, value)
        return Processor._store(self, address, width, value, cycle)

    def _loads_own(self, address: int, width: int, rd: int) -> None:
        if address in self.table:
            index, field = divmod(address - self.table.start, buffers.ENTRY_BYTES)
            self.watcher.reads_table(self, index, field)
            if self.origins:
                self.origins[rd] = _ORIGINS[index] if width == 2 and field in _POINTERS else 0
        elif self.origins:
            self.origins[rd] = self._spilled.get(address, 0) if width == 2 else 0

    def _stores_own(self, address: int, width: int, rs2: int) -> None:
        if self.origins:
            self._spilled[address & ~3] = self.origins[rs2] if width == 2 else 0
        if address in self.table and self.returns_to and width == 2:
            step = self.x[rs2] - self.local_words[address - LOCAL_RAM >> 2]
            self.watcher.writes_table(self, *divmod(address - self.table.start, buffers.ENTRY_BYTES), step)

    def _computed(self, rd: int, rs1: int, rs2: int, function: decoding.Function) -> None:
        origins = self.origins
        assert origins
        if function in decoding.SUMS or (function is int.__and__ and self.x[rd] >= _LEAST_ADDRESS):
            origins[rd] = origins[rs1] + origins[rs2]
        elif function is decoding.DIFFERENCE:
            origins[rd] = origins[rs1] - origins[rs2]
        else:
            origins[rd] = origins[rs2] if function in decoding.SCALED_SUMS else 0

    def _ended(self) -> None:
        if self.watcher:
            self.watcher.ends(self)
