"""A RISC-V that tells its core's watcher what it loads and stores. None of this takes a simulated cycle."""

from __future__ import annotations

import zlib
from typing import Any

from ttprobe_wolfpine.exchange import Site
from ttprobe_wolfpine.server.inside import buffers
from ttprobe_wolfpine.server.inside.kernels import Kernel
from ttprobe_wolfpine.server.riscv import decoding
from ttprobe_wolfpine.server.riscv.decoding import DECODED, SINK
from ttprobe_wolfpine.server.riscv.processor import LOCAL_RAM, Place, Processor

ROLES = {"NCRISC": "reader", "BRISC": "writer", "TRISC0": "unpack", "TRISC1": "math", "TRISC2": "pack"}
_LOCAL_RAM_END = LOCAL_RAM + 0x10000
_LEAST_ADDRESS = 0x10000
_POINTERS = (buffers.LIMIT, buffers.READ_POINTER, buffers.WRITE_POINTER)
_ORIGINS = [zlib.crc32(str(index).encode()) << 32 for index in range(64)]
BUFFER_OF_ORIGIN = {origin: index for index, origin in enumerate(_ORIGINS)}


class Watched(Processor):
    watcher: Any
    kernel: Kernel | None
    table: range
    """Of the circular buffers, in its own memory."""
    origin = 0
    """Of the address of the load or store under way: see `Tracking`."""
    stored_origin = 0

    @property
    def role(self) -> str:
        return ROLES[str(self.shipped.core_label)]

    @property
    def title(self) -> str:
        role = self.role if self.role in ("reader", "writer") else f"compute kernel's {self.role}"
        return f"the {role} ({self.shipped.core_label})"

    @property
    def leader(self) -> Watched:
        """The three compute processors run one kernel, and the first stands for it."""
        compute: list[Watched] = self.watcher.compute
        return compute[0] if self in compute else self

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
        if LOCAL_RAM <= address < _LOCAL_RAM_END:
            if address in self.table:
                self.watcher.reads_table(self, *divmod(address - self.table.start, buffers.ENTRY_BYTES))
        elif self.returns_to:
            self.watcher.loads(self, address, 1 << (width & 3))
        return Processor._load(self, address, width, rd, cycle)

    def _store(self, address: int, width: int, value: int, cycle: int) -> bool:
        if LOCAL_RAM <= address < _LOCAL_RAM_END:
            if address in self.table and self.returns_to and width == 2:
                step = value - self._local_words[address - LOCAL_RAM >> 2]
                self.watcher.writes_table(
                    self, *divmod(address - self.table.start, buffers.ENTRY_BYTES), step
                )
        elif self.returns_to and address < buffers.STREAMS.stop:
            self.watcher.stores(self, address, 1 << width, value)
        return Processor._store(self, address, width, value, cycle)

    def _ended(self) -> None:
        self.watcher.ends(self)


class Tracking(Watched):
    """It also knows the origin of each register: the tensor's address or buffer's pointer that is in it.

    Origins add and subtract as the values do, so the distance between two buffers, added to the first, has
    the second as its origin. A sum that is no known origin means nothing.
    """

    def begin_tracking(self) -> None:
        self._origins = [0] * (SINK + 1)
        self._spilled: dict[int, int] = {}
        self._loaded_origin = 0

    def tick(self, cycle: int) -> None:
        pc = self.pc
        Processor.tick(self, cycle)
        if self.pc == pc:
            return
        kind, rd, rs1, rs2, _, function = DECODED[self._l1_words[pc >> 2]]
        origins = self._origins
        if kind == decoding.LOAD:
            origins[rd] = self._loaded_origin
        elif kind > decoding.REGISTERS or not (origins[rs1] or origins[rs2]):
            origins[rd] = 0
        elif function in decoding.SUMS or (function is int.__and__ and self.x[rd] >= _LEAST_ADDRESS):
            origins[rd] = origins[rs1] + origins[rs2]
        elif function is decoding.DIFFERENCE:
            origins[rd] = origins[rs1] - origins[rs2]
        else:
            origins[rd] = origins[rs2] if function in decoding.SCALED_SUMS else 0

    def _load(self, address: int, width: int, rd: int, cycle: int) -> bool:
        self.origin, self._loaded_origin = self._origins[self._l1_words[self.pc >> 2] >> 15 & 31], 0
        if width == 2 and address in self.table:
            index, field = divmod(address - self.table.start, buffers.ENTRY_BYTES)
            self._loaded_origin = _ORIGINS[index] if field in _POINTERS else 0
        elif width == 2 and address < self.watcher.l1_base:  # an argument
            value = self._l1_words[address >> 2]
            self._loaded_origin = value if value >= _LEAST_ADDRESS and not value & 15 else 0
        elif width == 2:
            self._loaded_origin = self._spilled.get(address, 0)
        return Watched._load(self, address, width, rd, cycle)

    def _store(self, address: int, width: int, value: int, cycle: int) -> bool:
        word = self._l1_words[self.pc >> 2]
        self.origin, self.stored_origin = self._origins[word >> 15 & 31], self._origins[word >> 20 & 31]
        if LOCAL_RAM <= address < _LOCAL_RAM_END:
            self._spilled[address & ~3] = self.stored_origin if width == 2 else 0
        return Watched._store(self, address, width, value, cycle)
