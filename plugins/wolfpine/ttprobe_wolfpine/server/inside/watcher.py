"""What is noted of every core in every launch: enough to say who waits for whom. Checks build on it."""

from __future__ import annotations

from typing import Any

from ttprobe_wolfpine.server.inside.buffers import POPPED, PUSHED, Buffers, counter_at
from ttprobe_wolfpine.server.inside.kernels import Kernels
from ttprobe_wolfpine.server.inside.processors import ROLES, Watched
from ttprobe_wolfpine.server.inside.threads import Thread
from ttprobe_wolfpine.server.inside.transfers import Transfer
from ttprobe_wolfpine.server.noc.commands import ATOMIC, Command
from ttprobe_wolfpine.server.riscv.ports import NOC_REGISTERS
from ttprobe_wolfpine.server.riscv.processor import LOCAL_RAM, Place

_COMPUTE_UNIT_BYTES = 16
_SEMAPHORE_BYTES, _SEMAPHORES = 16, 16


class Watcher:
    """One for each core, new for each launch."""

    def __init__(self, core: Any, name: str, l1_base: int) -> None:
        self.core, self.name, self.l1_base = core, name, l1_base
        by_role = {each.role: each for each in core.processors}
        self.processors: list[Watched] = [by_role[role] for role in ROLES.values()]
        self.reader, self.writer, *self.compute = self.processors
        self.threads: list[Thread] = core.threads
        self.buffers = Buffers()
        self.signals: dict[int, tuple[Watched, Place]] = {}
        """Who last wrote each word of the size of a semaphore."""
        self.counted: set[int] = set()
        """The words that were incremented."""
        self.issuer: Watched | None = None
        self.has_unknown_kernel = False
        self.sampler: Any = None
        self._semaphores = 0
        core.watcher = self
        for processor in self.processors:
            processor.report_to(self)
            # The firmware leaves an earlier program's entries in the table.
            _own(processor, processor.table)[:] = bytes(len(processor.table))

    def start(self, kernels: Kernels) -> None:
        """The kernels are loaded, and held at their start."""
        for processor in self.processors:
            if processor.returns_to:
                riscv = str(processor.shipped.core_label).lower()
                processor.kernel = kernels.find(riscv, processor.l1, processor.entry)
                self.has_unknown_kernel |= not processor.kernel
                symbols = kernels.symbols.get(riscv, {})
                if processor.role != "math":
                    processor.table = symbols.get("cb_interface", range(0))
                    self.buffers.read_table(_own(processor, processor.table), self._unit(processor))
                if pointers := symbols.get("sem_l1_base"):
                    self._semaphores = int.from_bytes(_own(processor, pointers[:4]), "little")

    def word_name(self, address: int) -> str:
        index, rest = divmod(address - self._semaphores, _SEMAPHORE_BYTES)
        is_semaphore = self._semaphores and not rest and 0 <= index < _SEMAPHORES
        return f"semaphore {index}" if is_semaphore else f"the word at {address:#x}"

    # From the RISC-Vs, before the instruction has its effect. One that stalls tells again.

    def loads(self, processor: Watched, address: int, size: int) -> None:
        if self.sampler:
            self.sampler.loads(processor, address)
        if counter := counter_at(address):
            self.buffers[counter[0]].waiters[counter[1]][processor] = processor.place

    def stores(self, processor: Watched, address: int, size: int, value: int) -> None:
        if address < self.l1_base:
            self.signals[address] = processor, processor.place
        elif address in NOC_REGISTERS:
            self.issuer = processor
        elif counter := counter_at(address):
            self.counts(processor, processor.place, *counter, value)

    def reads_table(self, processor: Watched, index: int, field: int) -> None:
        pass

    def writes_table(self, processor: Watched, index: int, field: int, step: int) -> None:
        self.buffers[index].note_store(processor, field, step * self._unit(processor))

    def ends(self, processor: Watched) -> None:
        pass

    # From the RISC-Vs and the Tensix units

    def counts(self, processor: Watched, place: Place, index: int, counter: int, value: int) -> range:
        """It pushes or pops."""
        return self.buffers[index].move(counter, value, processor, place)

    # From the NoC

    def issues(self, command: Command, noc: int) -> Transfer | None:
        if not (self.issuer and self.issuer.returns_to):
            return None
        transfer = Transfer(command, noc, self.issuer)
        if self.sampler:
            self.sampler.issues(transfer)
        return transfer

    def receives(self, transfer: Transfer) -> None:
        """A write or an atomic, from this core or another, is about to change its L1."""
        if transfer.is_signal:
            self.signals[transfer.command.remote] = transfer.processor, transfer.place
        if transfer.command.kind == ATOMIC:
            self.counted.add(transfer.command.remote)

    def is_answered(self, transfer: Transfer) -> None:
        if self.sampler and not transfer.unanswered:
            self.sampler.unanswered[transfer.processor, transfer.command.kind] -= 1

    def supplier(self, index: int, counter: int, waiter: Watched) -> tuple[Watched, Place] | None:
        """Who moves that counter: one that has, or else one that has waited for the other counter."""
        buffer = self.buffers[index]
        candidates = buffer.movers[counter] or buffer.waiters[PUSHED + POPPED - counter]
        others = [pair for pair in candidates.items() if pair[0] is not waiter or buffer.movers[counter]]
        return others[-1] if others else None

    def _unit(self, processor: Watched) -> int:
        return _COMPUTE_UNIT_BYTES if processor in self.compute else 1


def _own(processor: Watched, span: range) -> memoryview:
    return processor.local[span.start - LOCAL_RAM : span.stop - LOCAL_RAM] if span else processor.local[:0]
