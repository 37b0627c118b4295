"""One RISC-V: it issues at most one instruction a cycle, once that instruction's operands are ready."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from framework.pe.pe import ProcessingElement
from framework.pe.rv.cost import classify_address

from ttprobe_wolfpine.server.riscv import decoding, ports
from ttprobe_wolfpine.server.riscv.decoding import DECODED, MASK, SINK, signed
from ttprobe_wolfpine.server.riscv.ports import L1, MAILBOXES, MAILBOXES_END, Port
from ttprobe_wolfpine.server.riscv.stores import StoreQueue

NEVER = 1 << 62
WHEN_WOKEN = NEVER - 1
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
    most_lead = 0
    """By how many cycles it may run ahead of the chip, through instructions that nothing else can notice."""

    # Python finds attributes quickly only in slots, once there are this many.
    __slots__ = (
        *("shipped", "core", "memory", "l1", "local", "l1_words", "local_words", "ports", "table"),
        *("x", "pc", "callers", "origins", "next_issue", "lead", "effects", "retired", "_retired_in_csr"),
        *("kernel_span", "go_signal", "is_held", "_started", "entry", "returns_to", "caches_data"),
        *("_ready", "_load_slots", "_data_lines", "_stores", "_predictions"),
        *("_line", "_line_came", "_code_lines", "_misses", "sleep", "trail", "replayed"),
    )

    def __init__(self, shipped: Any, l1: Any) -> None:
        """`shipped` is wolfpine's own RISC-V, which keeps the memory map, the CSRs and rare instructions."""
        self.shipped = shipped
        self.core: Any = SimpleNamespace(polled=0)
        self.effects = 0
        """Counts what it does beyond loading and computing."""
        self.memory = shipped.visible_memory
        self.l1 = memoryview(l1.memory)
        self.local = memoryview(self.memory.memory_map.locate(LOCAL_RAM)[1].memory)
        self.l1_words, self.local_words = self.l1.cast("I"), self.local.cast("I")
        self.ports: dict[int, Port] = {}
        self.x = [0] * (SINK + 1)
        self.origins: list[int] | None = None
        """While a subclass keeps one for each register."""
        self.table = range(0)
        """The part of its own memory that a subclass watches."""
        self.pc = 0
        self.next_issue = NEVER
        """The first cycle in which it has anything to do."""
        self.lead = self.most_lead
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
        self.retired = self._retired_in_csr = self._misses = 0
        self.forget()

    @property
    def place(self) -> Place:
        return self.pc, self.callers

    def peek(self, address: int) -> int:
        """A register that reading does not change."""
        return (self.ports.get(address) or self.locate(address)).load(4) or 0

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
        self.sleep: Any = None
        self.trail: Any = None
        self.replayed: Any = None
        """These three are those of the shortcut `polling`."""

    def release(self, cycle: int) -> None:
        self.go_signal = -1
        if self.is_held:
            self.is_held, self.next_issue, self._started = False, cycle, cycle

    def state(self, cycle: int) -> tuple[Any, ...]:
        """If it is the same at the same instruction later, with no store between, all will repeat."""
        pending = [(at, due - cycle) for at, due in enumerate(self._ready + self._load_slots) if due > cycle]
        return self.x[:SINK], pending, self._misses, [*self._predictions.values()]

    def delay(self, cycles: int) -> None:
        """Account for rounds of a loop that were not run."""
        self._ready = [cycle + cycles for cycle in self._ready]
        self._load_slots = [cycle + cycles for cycle in self._load_slots]
        self._line_came += cycles

    def tick(self, cycle: int) -> None:
        """Runs this cycle's instruction, and then those within its lead that touch nothing shared."""
        if self.sleep:
            self.sleep.end(cycle)
            return
        pc, x, ready, origins, code = self.pc, self.x, self._ready, self.origins, self.l1_words
        now, last, own_bytes = cycle, cycle + self.lead, len(self.local)
        while True:
            if pc >> 4 != self._line:
                now = self._fetch(pc >> 4, now)
            kind, rd, rs1, rs2, immediate, detail = DECODED[code[pc >> 2]]
            if ready[rs1] > now:
                now = ready[rs1]
            if ready[rs2] > now:
                now = ready[rs2]
            if now > last:
                break
            # The kinds go by number, which saves a look-up in this hottest of paths.
            if kind < 2:  # CONSTANT, REGISTERS
                x[rd] = detail(x[rs1], x[rs2] if kind else immediate)
                ready[rd] = 0
                if origins and (origins[rs1] or origins[rs2] or origins[rd]):
                    self._computed(rd, rs1, rs2, detail)
            elif kind == 3:  # BRANCH
                target = pc + immediate if detail(x[rs1], x[rs2]) else pc + 4
                if self._predictions.get(pc, pc + 4) != target:
                    now += self._mispredict(pc, target)
                pc = target - 4
            elif kind < 5 and 0 <= (address := x[rs1] + immediate & MASK) - LOCAL_RAM < own_bytes:
                if kind == 2:  # LOAD
                    self._load_own(address, detail, rd)
                    ready[rd] = now + _HIT_CYCLES
                else:
                    self._store_own(address, detail, rs2)
            elif kind in (6, 7):  # JUMP, JUMP_TO
                target = pc + immediate if kind == 6 else x[rs1] + immediate & MASK - 1
                if target == self.returns_to and now > cycle:
                    break
                now += self._jump(pc, target, rd, now, kind == 7)
                pc = target - 4
            elif 5 < kind < 12:
                now += self._less_usual(kind, pc, rd, x[rs1], x[rs2], immediate, detail, now)
            elif now > cycle:
                break
            else:
                self.pc, self.next_issue = pc, cycle + 1
                if kind == 2:  # LOAD
                    is_done = self._load(address, detail, rd, cycle)
                elif kind == 4:  # STORE
                    is_done = self._store(address, detail, x[rs2], cycle)
                elif kind == 5:  # TENSIX
                    is_done = self._store(_INSTRUCTION_BUFFER, 2, detail, cycle)
                else:
                    is_done = self._leave_to_wolfpine(code[pc >> 2], rd)
                if not is_done or self.next_issue == NEVER:
                    return
            pc += 4
            now += 1
            self.retired += 1
        self.pc, self.next_issue = pc, now

    def _fetch(self, line: int, cycle: int) -> int:
        """When the line's instructions are here. Firmware empties the cache for every launch."""
        follows, self._line, lines = line == self._line + 1, line, self._code_lines
        if line in lines:
            del lines[line]
        else:
            self._misses += 1
            if len(lines) == _CACHE_LINES:
                del lines[next(iter(lines))]
            cycle = max(self._line_came + _LINE_CYCLES, cycle) if follows else cycle + _MISS_CYCLES
        lines[line], self._line_came = None, cycle
        return cycle

    def _mispredict(self, pc: int, target: int) -> int:
        """A branch is predicted to go where it went last, and at first to fall through."""
        if not 0 <= target < len(self.l1):
            self.pc = pc
            raise IndexError(f"{self.shipped.core_label} jumped to {target:#x}, which is outside L1")
        self._predictions[pc] = target
        return _MISPREDICT_CYCLES

    def _jump(self, pc: int, target: int, rd: int, cycle: int, is_indirect: bool) -> int:
        """Returns the cycles that it loses."""
        self.pc, self.x[rd], self._ready[rd] = pc, pc + 4, 0
        if self.origins:
            self.origins[rd] = 0
        if rd == _RETURN_ADDRESS:
            self.callers = (pc, *self.callers[:_DEEPEST_CALL])
        elif self.callers and target == self.callers[0] + 4:
            self.callers = self.callers[1:]
        # The firmware calls nothing through a pointer but the kernel, which lies above it.
        if is_indirect and not self.returns_to and rd != SINK and target > pc + _FIRMWARE_BYTES:
            self._started, self.returns_to, self.entry, self.callers = cycle, pc + 4, target, ()
        elif is_indirect and target == self.returns_to:
            self._ended()
            self.kernel_span, self.returns_to = (self._started, cycle), 0
        return self._mispredict(pc, target) if self._predictions.get(pc, pc + 4) != target else 0

    def _ended(self) -> None:
        """The kernel is about to return."""

    def _computed(self, rd: int, rs1: int, rs2: int, function: decoding.Function) -> None:
        """One of the three registers has an origin."""

    def _loads_own(self, address: int, width: int, rd: int) -> None:
        """It has origins, or the address is in its table."""

    def _stores_own(self, address: int, width: int, rs2: int) -> None:
        """Likewise."""

    def _load_own(self, address: int, width: int, rd: int) -> None:
        if self.origins or address in self.table:
            self._loads_own(address, width, rd)
        if width == 2 and not address & 3:
            self.x[rd] = self.local_words[address - LOCAL_RAM >> 2]
        else:
            self.x[rd] = _value_at(self.local, address - LOCAL_RAM, width)

    def _store_own(self, address: int, width: int, rs2: int) -> None:
        if self.origins or address in self.table:
            self._stores_own(address, width, rs2)
        self.effects += 1
        if width == 2 and not address & 3:
            self.local_words[address - LOCAL_RAM >> 2] = self.x[rs2]
        else:
            _put(self.local, address - LOCAL_RAM, 1 << width, self.x[rs2])

    def _load(self, address: int, width: int, rd: int, cycle: int) -> bool:
        if address >= len(self.l1):
            load, _, latency, _ = self.ports.get(address) or self.locate(address)
            if latency > _LOADS_IN_FLIGHT and not self._take_load_slot(cycle, latency):
                return False
            self._ready[rd] = cycle + latency
            if (value := load(1 << (width & 3))) is None:
                return False
            if width != 2:
                value = signed(value, 8 << width) & MASK if width < 2 else value & (1 << (8 << width - 4)) - 1
            self.x[rd] = value
            return True
        if address == self.go_signal and self.returns_to:
            self.is_held, self.next_issue = True, NEVER
            return False
        is_cached = address >> 4 in self._data_lines
        if not (is_cached or self._take_load_slot(cycle, _L1_CYCLES)):
            return False
        if self.caches_data:
            others = [line for line in self._data_lines if line != address >> 4]
            self._data_lines = [address >> 4, *others[: _DATA_CACHE_LINES - 1]]
        is_word = width == 2 and not address & 3
        self.x[rd] = self.l1_words[address >> 2] if is_word else _value_at(self.l1, address, width)
        self._ready[rd] = cycle + (_HIT_CYCLES if is_cached else _L1_CYCLES)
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
        if address >= len(self.l1):
            _, store, _, region = self.ports.get(address) or self.locate(address)
            if not store(value if size == 4 else value & (1 << 8 * size) - 1, size):
                return False
        elif (room_at := self._stores.add(address, size, cycle)) > cycle:
            self.next_issue = room_at
            return False
        else:
            if address >> 4 in self._data_lines:
                self._data_lines.remove(address >> 4)
            if size == 4 and not address & 3:
                self.l1_words[address >> 2] = value
            else:
                _put(self.l1, address, size, value)
            region = MAILBOXES if address < MAILBOXES_END else L1
        if self.core.polled & region:
            self.core.stir(region)
        return True

    def locate(self, address: int) -> Port:
        self.memory.caller_context = (None, self.shipped.core_label, self.pc)
        span, device = self.memory._locate_memory_space(address)
        latency = self.shipped.rv_cost.load_latency[classify_address(address)] or 0
        self.ports[address] = port = self.connect(device, address - span.low, latency, address)
        return port

    def connect(self, device: Any, offset: int, latency: int, address: int) -> Port:
        return ports.plain_port(device, offset, latency, ports.region_of(address))

    def _less_usual(
        self, kind: int, pc: int, rd: int, a: int, b: int, immediate: int, detail: Any, cycle: int
    ) -> int:
        """Returns the cycles that it takes beyond one."""
        self._ready[rd] = 0
        if self.origins:
            self.origins[rd] = 0
        if kind == decoding.FENCE:
            self._data_lines = []
        elif kind == decoding.ADD_PC:
            self.x[rd] = pc + immediate & MASK
        elif kind == decoding.MULTIPLY:
            self.x[rd], self._ready[rd] = detail(a, b), cycle + 2
        else:
            self.x[rd] = detail(a, b)
            dividend = a if immediate & 1 else abs(signed(a))
            return (2 if b < 2 else min(max(round(0.6 + 1.12 * dividend.bit_length()), 6), 33)) - 1
        return 0

    def _leave_to_wolfpine(self, word: int, rd: int) -> bool:
        shipped = self.shipped
        self.effects += 1
        self._ready[rd] = 0
        if self.origins:
            self.origins[rd] = 0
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
        if self.core.polled:
            self.core.stir()
        self._read_configuration()
        return outcome is not ProcessingElement.PEStall

    def _read_configuration(self) -> None:
        """ttnn's firmware turns the data cache off unless it is asked not to."""
        self.caches_data = not self.shipped.csrs.read(_CONFIGURATION_CSR) & _DATA_CACHE_OFF
        if not self.caches_data:
            self._data_lines = []


def _value_at(memory: memoryview, offset: int, width: int) -> int:
    return int.from_bytes(memory[offset : offset + (1 << (width & 3))], "little", signed=width < 4) & MASK


def _put(memory: memoryview, offset: int, size: int, value: int) -> None:
    memory[offset : offset + size] = value.to_bytes(4, "little")[:size]
