"""One RISC-V: it issues at most one instruction a cycle, once that instruction's operands are ready."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from framework.memory.memory import MemoryStall
from framework.pe.pe import ProcessingElement
from framework.pe.rv.cost import classify_address

from ttprobe_wolfpine.server.riscv import decoding
from ttprobe_wolfpine.server.riscv.decoding import DECODED, MASK, SINK, signed
from ttprobe_wolfpine.server.riscv.stores import StoreQueue

NEVER = 1 << 62
LOCAL_RAM = 0xFFB00000
_INSTRUCTION_BUFFER = 0xFFE40000
_CONFIGURATION_CSR, _DATA_CACHE_OFF = 0x7C0, 1 << 3

_HIT_CYCLES, _L1_CYCLES = 2, 8
_LOADS_IN_FLIGHT = 4
_DATA_CACHE_LINES = 4
_MISPREDICT_CYCLES = 4
_LINE_CYCLES = 5
"""The prefetcher brings a line of four instructions this often."""
_MISS_CYCLES = 8
_CACHE_LINES = 256
_FIRMWARE_BYTES = 0x400
_RETURN_ADDRESS, _DEEPEST_CALL = 1, 16

Place = tuple[int, tuple[int, ...]]
"""The program counter, and the calls that led there."""


class Processor:
    def __init__(self, shipped: Any, l1: Any) -> None:
        """`shipped` is wolfpine's own RISC-V, which keeps the memory map, the CSRs and rare instructions."""
        self.shipped = shipped
        self.core: Any = SimpleNamespace()
        self.effects = 0
        """Counts what it does beyond loading and computing."""
        self.memory = shipped.visible_memory
        self.l1 = memoryview(l1.memory)
        self.local = memoryview(self.memory.memory_map.locate(LOCAL_RAM)[1].memory)
        self._l1_words, self._local_words = self.l1.cast("I"), self.local.cast("I")
        self._devices: dict[int, tuple[Any, int, int | None]] = {}
        self.x = [0] * (SINK + 1)
        self.pc = 0
        self.next_issue = NEVER
        """The first cycle in which it has anything to do."""
        self.kernel_span: tuple[int, int] | None = None
        """The cycles in which this launch's kernel started, and in which it returned."""
        self.go_signal = -1
        """A kernel is held when it first reads this address, which it does once it is ready to start."""
        self.is_held = False
        self._started = self.entry = 0
        self.returns_to = 0
        """Where the firmware goes on after the kernel at `entry`; 0 while it runs none."""
        self.callers: tuple[int, ...] = ()
        """Of the function that it is in, the innermost first."""
        self.retired = self._retired_in_csr = 0
        self.forget()

    @property
    def place(self) -> Place:
        return self.pc, self.callers

    def peek(self, address: int) -> int:
        """A register that reading does not change."""
        device, offset, _ = self._devices.get(address) or self._locate(address)
        return int.from_bytes(device.read(offset, 4), "little")

    def forget(self) -> None:
        """Empty the pipeline, the caches and the branch predictor."""
        self._ready = [0] * (SINK + 1)
        self._load_slots = [0] * _LOADS_IN_FLIGHT
        self._data_lines: list[int] = []
        self._stores = StoreQueue()
        self._line, self._line_came = -1, 0
        self._code_lines: dict[int, None] = {}
        self._predictions: dict[int, int] = {}
        self.returns_to = 0
        self._read_configuration()
        self.stop_watching()

    def release(self, cycle: int) -> None:
        self.go_signal = -1
        if self.is_held:
            self.is_held, self.next_issue, self._started = False, cycle, cycle

    def stop_watching(self) -> None:
        """Undo the shortcut that stands in for `tick` while it polls."""
        vars(self).pop("tick", None)
        self.effects += 1

    def delay(self, cycles: int) -> None:
        """Account for rounds of a loop that were not run."""
        self._ready = [cycle + cycles for cycle in self._ready]
        self._load_slots = [cycle + cycles for cycle in self._load_slots]
        self._line_came += cycles

    def tick(self, cycle: int) -> None:
        pc = self.pc
        if pc >> 4 != self._line and not self._fetch(pc >> 4, cycle):
            return
        kind, rd, rs1, rs2, immediate, detail = DECODED[self._l1_words[pc >> 2]]
        ready, x = self._ready, self.x
        if ready[rs1] > cycle or ready[rs2] > cycle:
            self.next_issue = max(ready[rs1], ready[rs2])
            return
        # The kinds go by number, which saves a look-up in this hottest of paths.
        if kind == 0:  # CONSTANT
            x[rd], ready[rd] = detail(x[rs1], immediate), 0
        elif kind == 1:  # REGISTERS
            x[rd], ready[rd] = detail(x[rs1], x[rs2]), 0
        elif kind == 2:  # LOAD
            if not self._load(x[rs1] + immediate & MASK, detail, rd, cycle):
                return
        elif kind == 3:  # BRANCH
            self._branch(pc, pc + immediate if detail(x[rs1], x[rs2]) else pc + 4, cycle)
            return
        elif kind == 4:  # STORE
            if not self._store(x[rs1] + immediate & MASK, detail, x[rs2], cycle):
                return
        elif kind == 5:  # TENSIX
            if not self._store(_INSTRUCTION_BUFFER, 2, detail, cycle):
                return
        elif kind in (decoding.JUMP, decoding.JUMP_TO):
            target = pc + immediate if kind == decoding.JUMP else x[rs1] + immediate & MASK - 1
            x[rd], ready[rd] = pc + 4, 0
            if rd == _RETURN_ADDRESS:
                self.callers = (pc, *self.callers[:_DEEPEST_CALL])
            elif self.callers and target == self.callers[0] + 4:
                self.callers = self.callers[1:]
            if kind == decoding.JUMP_TO:
                self._note_kernel(pc, target, rd, cycle)
            self._branch(pc, target, cycle)
            return
        elif not self._less_usual(kind, rd, x[rs1], x[rs2], immediate, detail, cycle):
            return
        self.pc = pc + 4
        self.retired += 1

    def _fetch(self, line: int, cycle: int) -> bool:
        """Whether the line's instructions are here. Firmware empties the cache for every launch."""
        follows, self._line, lines = line == self._line + 1, line, self._code_lines
        if line in lines:
            del lines[line]
            lines[line] = None
            self._line_came = cycle
            return True
        lines[line] = None
        if len(lines) > _CACHE_LINES:
            del lines[next(iter(lines))]
        due = self._line_came + _LINE_CYCLES if follows else cycle + _MISS_CYCLES
        self.next_issue = self._line_came = max(due, cycle)
        return due <= cycle

    def _branch(self, pc: int, target: int, cycle: int) -> None:
        """A branch is predicted to go where it went last, and at first to fall through."""
        if self._predictions.get(pc, pc + 4) != target:
            self._predictions[pc] = target
            self.next_issue = cycle + 1 + _MISPREDICT_CYCLES
        if not 0 <= target < len(self.l1):
            raise IndexError(f"{self.shipped.core_label} jumped to {target:#x}, which is outside L1")
        self.pc = target
        self.retired += 1

    def _note_kernel(self, pc: int, target: int, rd: int, cycle: int) -> None:
        """The firmware calls nothing through a pointer but the kernel, which lies above it."""
        if not self.returns_to and rd != SINK and target > pc + _FIRMWARE_BYTES:
            self._started, self.returns_to, self.entry, self.callers = cycle, pc + 4, target, ()
        elif target == self.returns_to:
            self._ended()
            self.kernel_span, self.returns_to = (self._started, cycle), 0

    def _ended(self) -> None:
        """The kernel is about to return."""

    def _load(self, address: int, width: int, rd: int, cycle: int) -> bool:
        size = 1 << (width & 3)
        if 0 <= (offset := address - LOCAL_RAM) < len(self.local):
            latency: int | None = _HIT_CYCLES
            memory, words = self.local, self._local_words
        elif address < len(self.l1):
            if address == self.go_signal and self.returns_to:
                self.is_held, self.next_issue = True, NEVER
                return False
            is_cached = address >> 4 in self._data_lines
            if not (is_cached or self._take_load_slot(cycle, _L1_CYCLES)):
                return False
            if self.caches_data:
                others = [line for line in self._data_lines if line != address >> 4]
                self._data_lines = [address >> 4, *others[: _DATA_CACHE_LINES - 1]]
            latency = _HIT_CYCLES if is_cached else _L1_CYCLES
            memory, words, offset = self.l1, self._l1_words, address
        else:
            return self._load_from_device(address, width, rd, cycle)
        if size == 4 and not offset & 3:
            self.x[rd] = words[offset >> 2]
        else:
            self.x[rd] = int.from_bytes(memory[offset : offset + size], "little", signed=width < 4) & MASK
        self._ready[rd] = cycle + (latency or 0)
        return True

    def _load_from_device(self, address: int, width: int, rd: int, cycle: int) -> bool:
        device, offset, latency = self._devices.get(address) or self._locate(address)
        if latency and latency > _LOADS_IN_FLIGHT and not self._take_load_slot(cycle, latency):
            return False
        self._ready[rd] = cycle + latency if latency else 0
        if (data := device.read(offset, size := 1 << (width & 3))) is MemoryStall:
            return False
        self.x[rd] = int.from_bytes(data[:size], "little", signed=width < 2) & MASK
        return True

    def _take_load_slot(self, cycle: int, latency: int) -> bool:
        slots = self._load_slots
        if slots[0] > cycle:
            self.next_issue = slots[0]
            return False
        slots[0] = cycle + latency - 1
        slots.sort()
        return True

    def _store(self, address: int, width: int, value: int, cycle: int) -> bool:
        size = 1 << width
        self.effects += 1
        if 0 <= (offset := address - LOCAL_RAM) < len(self.local):
            memory, words = self.local, self._local_words
        elif address < len(self.l1):
            if (room_at := self._stores.add(address, size, cycle)) > cycle:
                self.next_issue = room_at
                return False
            if address >> 4 in self._data_lines:
                self._data_lines.remove(address >> 4)
            memory, words, offset = self.l1, self._l1_words, address
        else:
            device, offset, _ = self._devices.get(address) or self._locate(address)
            self.core.has_tensix_work = True
            return device.write(offset, value.to_bytes(4, "little")[:size], None) is not MemoryStall
        if size == 4 and not offset & 3:
            words[offset >> 2] = value
        else:
            memory[offset : offset + size] = value.to_bytes(4, "little")[:size]
        return True

    def _locate(self, address: int) -> tuple[Any, int, int | None]:
        self.memory.caller_context = (None, self.shipped.core_label, self.pc)
        span, device = self.memory._locate_memory_space(address)
        latency = self.shipped.rv_cost.load_latency[classify_address(address)]
        self._devices[address] = found = (device, address - span.low, latency)
        return found

    def _less_usual(
        self, kind: int, rd: int, a: int, b: int, immediate: int, detail: Any, cycle: int
    ) -> bool:
        self._ready[rd] = 0
        if kind == decoding.ADD_PC:
            self.x[rd] = self.pc + immediate & MASK
        elif kind == decoding.MULTIPLY:
            self.x[rd], self._ready[rd] = detail(a, b), cycle + 2
        elif kind == decoding.DIVIDE:
            self.x[rd] = detail(a, b)
            dividend = a if immediate & 1 else abs(signed(a))
            self.next_issue = cycle + (
                2 if b < 2 else min(max(round(0.6 + 1.12 * dividend.bit_length()), 6), 33)
            )
        elif kind == decoding.FENCE:
            self._data_lines = []
        else:
            return self._leave_to_wolfpine(self._l1_words[self.pc >> 2])
        return True

    def _leave_to_wolfpine(self, word: int) -> bool:
        shipped = self.shipped
        self.effects += 1
        registers = shipped.register_file.registers
        for number, value in enumerate([*self.x[1:32], self.pc], 1):
            registers[number].value = value.to_bytes(4, "little")
        shipped.csrs.retired += self.retired - self._retired_in_csr
        self._retired_in_csr = self.retired
        self.memory.caller_context = (None, shipped.core_label, self.pc)
        runs = (run(shipped.register_file, self.memory, False, word) for run in shipped._isa_runs)
        if not (outcome := next(filter(None, runs), None)):
            raise NotImplementedError(f"the RISC-V instruction {word:#010x}")
        self.x[1:32] = [register.read_uint() for register in registers[1:32]]
        if word & 0x7F == 0x2F:  # an atomic
            self._data_lines = []
        self._read_configuration()
        return outcome is not ProcessingElement.PEStall

    def _read_configuration(self) -> None:
        """ttnn's firmware turns the data cache off unless it is asked not to."""
        self.caches_data = not self.shipped.csrs.read(_CONFIGURATION_CSR) & _DATA_CACHE_OFF
        if not self.caches_data:
            self._data_lines = []
