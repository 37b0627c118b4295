"""Counts the cycles of each launch, from the host's go signal until the last core is done.

As shipped, wolfpine runs 100 cycles after every message of the host, so cores start at different times and
a count would include the host's traffic. Here that traffic takes no simulated time.
"""

from __future__ import annotations

import itertools
import math
from pathlib import Path
from typing import Any

from framework.bridge.device import Device

from ttprobe_wolfpine import limits
from ttprobe_wolfpine.server.cores import Core
from ttprobe_wolfpine.server.inside.deadlock import CYCLES_BETWEEN_LOOKS
from ttprobe_wolfpine.server.last_prints import LastPrints
from ttprobe_wolfpine.server.observing import Observer
from ttprobe_wolfpine.server.patching import around

Place = tuple[int, int]

_GO, _DONE = 0x80, 0x00
_SIGNAL_BYTE = 3
_MAILBOX_END = 0x1000
_FIRMWARE_END = 0x10000
_CYCLES_BETWEEN_PRINTS = 100
_CYCLES_BETWEEN_STARTS, _MOST_LOADING_CYCLES = 8, 4000
_DRAIN_CYCLES, _MOST_DRAINS = 50, 200
"""After a launch, for the firmware to get back to its wait loop and the last packets to land."""
_QUIET_CYCLES = 2000
"""Then, for DRAM to empty its write buffers and the links to come free."""


class TooLarge(Exception):
    pass


class _Launch:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.running: dict[Core, int] = {}
        """Each core that is not done, and the address of its signal."""
        self.signals: set[int] = set()
        self.cores: list[Core] = []
        self._unready: list[Core] = []
        self.cycles = self.core_cycles = self.began = 0

    def add(self, core: Core, signal: int) -> None:
        self.running[core] = signal
        self.signals.add(signal)
        self.cores.append(core)
        core.begin_launch(signal)
        self._observer.add(core)
        self._unready.append(core)

    def run(self, chip: Any, at_most: float) -> None:
        """It ticks the chip itself, since wolfpine's clock would ask every tile in every cycle."""
        running, until, clock, network = self.running, self.cycles + at_most, chip.clocks[0], chip.network
        if not self.cycles:
            self.began = clock.clock_tick_num
        samplers, cores = self._observer.samplers, list[Core]()
        while running and self.cycles < until:
            if len(cores) != len(chip.tensix_tiles):
                cores = _in_order(chip)
            clock.current_cycle = cycle = self.began + self.cycles
            network.clock_tick(cycle)
            self.core_cycles += len(running)
            for core in [core for core in cores if core.due <= cycle]:
                core.tick(cycle)
                if core in running and core.l1[running[core]] == _DONE:
                    del running[core]
                if core in samplers:
                    samplers[core].sample(cycle)
            self.cycles += 1
            if self._unready and self.cycles % _CYCLES_BETWEEN_STARTS == 0:
                self._start_when_ready()
            if self.cycles % CYCLES_BETWEEN_LOOKS == 0 and running and not self._unready:
                self._observer.look(self.cycles, self.core_cycles)
                self._check_budget()
        clock.current_cycle = clock.clock_tick_num = self.began + self.cycles
        clock.quiescent_until = None

    def _start_when_ready(self) -> None:
        """A card's dispatcher has the firmware load the kernels early, so one signal starts them together."""
        while self._unready and (self._unready[-1].is_ready() or self.cycles > _MOST_LOADING_CYCLES):
            self._unready.pop()
        if not self._unready:
            self._observer.start()
            for core in self.cores:
                core.release(self.began + self.cycles, in_step=bool(self._observer.samplers))

    def phases(self) -> tuple[int, int, int]:
        """The cycles before its first kernel starts, until its last one ends, and after that."""
        spans = [span for core in self.cores for span in core.kernel_spans()]
        if not spans:
            return 0, self.cycles, 0
        start, end = min(start for start, _ in spans), max(end for _, end in spans)
        return start - self.began, end - start, self.began + self.cycles - end

    def _check_budget(self) -> None:
        # One that no longer moves data may be stuck, not large: the case's time limit will tell.
        budget = self._observer.time_left.budget(len(self.cores))
        if self.core_cycles > budget and self._observer.last_work > 0.75 * self.cycles:
            cause = f"a launch was still at work after {budget:,.0f} core cycles"
            raise TooLarge(limits.too_large(cause))
        if self._observer.time_left.has_overrun(self.core_cycles):
            raise TooLarge(limits.too_large("one call or set-up was still launching after hours of work"))


def count_cycles(log: Path, observer: Observer) -> None:
    launch = _Launch(observer)
    # DPRINT needs the host to empty its buffer while the kernel runs.
    cycles_per_read = _CYCLES_BETWEEN_PRINTS if observer.host_may_answer else math.inf
    last_prints = LastPrints(are_wanted=observer.has_dprint)

    @around(Device, "write")
    def write(_: Any, device: Any, place: Place, address: int, data: bytes) -> None:
        if last_prints.error:
            last_prints.host_writes()
        elif place in device._brisc_running and address < _FIRMWARE_END:
            core = device.tt_device.tile_directory[place].core
            if len(data) == 4 and data[_SIGNAL_BYTE] == _GO and address < _MAILBOX_END:
                if not launch.running:
                    _put_in_order(device.tt_device)
                    observer.begin(device.tt_device, core)
                core.rest()
                launch.add(core, address + _SIGNAL_BYTE)
            core.wake()
        device.write_without_pump(place, address, data)

    @around(Device, "settle_go_message")
    def boot(original: Any, device: Any, *arguments: Any, **options: Any) -> Any:
        if not launch.running:
            _rest(device.tt_device)  # or each core's start would also simulate all those before it
        return original(device, *arguments, **options)

    def advance(chip: Any) -> None:
        nonlocal launch
        launch.run(chip, cycles_per_read)
        if not launch.running:
            _drain(chip)
            with log.open("a") as launches:
                print(*launch.phases(), launch.core_cycles, file=launches)
            observer.time_left.end_launch(launch.core_cycles)
            observer.end(launch.began, launch.phases())
            launch = _Launch(observer)

    @around(Device, "read")
    def read(pumping_read: Any, device: Any, place: Place, address: int, size: int) -> bytes:
        chip = device.tt_device
        # The host polls once it has sent every go signal. ttnn's watcher reads at any time.
        is_poll = address + _SIGNAL_BYTE in launch.signals
        if launch.running and not last_prints.error and (is_poll or not observer.has_ttnn_watcher):
            with last_prints.holding_errors():
                advance(chip)
        if last_prints.error:
            last_prints.host_reads(place, address, size)
            data = bytearray(chip.tile_directory[place].read(address, size))
            if is_poll:  # a write in flight can stop the chip when every core is done
                data[_SIGNAL_BYTE] = _GO
            return bytes(data)
        # Handshakes need time to pass. A launch's time must pass above, where it is counted.
        is_handshake = place in device._brisc_running and address < _FIRMWARE_END
        if not launch.running and is_handshake and not _rest(chip):
            return bytes(pumping_read(device, place, address, size))
        return bytes(chip.tile_directory[place].read(address, size))


def _rest(chip: Any) -> bool:
    """Let each core rest that can. Returns whether all do."""
    return all([tile.core.rest() for tile in chip.tensix_tiles])  # noqa: C419 (each must be asked)


def _drain(chip: Any) -> None:
    for drains in itertools.count(1):
        chip.run(_DRAIN_CYCLES)
        # A kernel may end with many writes under way.
        if (_rest(chip) or drains >= _MOST_DRAINS) and chip.network.is_idle:
            break
    chip.run(_QUIET_CYCLES)


def _in_order(chip: Any) -> list[Core]:
    cores = {id(tile.clock): tile.core for tile in chip.tensix_tiles}
    return [cores[id(clock)] for clock in chip.clocks[0]._tile_clocks if id(clock) in cores]


def _put_in_order(chip: Any) -> None:
    """Tiles are made when first used, and of two that want a link in one cycle, the earlier one wins."""
    places = {id(tile.clock): place for place, tile in chip.tile_directory.items()}
    chip.clocks[0]._tile_clocks.sort(key=lambda clock: places.get(id(clock), ()))
