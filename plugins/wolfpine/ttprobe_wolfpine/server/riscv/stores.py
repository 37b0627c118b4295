"""A RISC-V's stores on their way to L1, after BabyRISCV/README.md in the ISA documentation for Blackhole."""

from __future__ import annotations

_WHOLE_BLOCK = 0xFFFF
_PART_CYCLES = 5
"""For a write of less than a whole 16-byte block."""
_LINGER_CYCLES = 2


class StoreQueue:
    """One write waits while another is under way. A store next to the latest joins the one that waits."""

    def __init__(self) -> None:
        self._bytes = self._address = self._joined = self._port_free = 0

    def add(self, address: int, size: int, cycle: int) -> int:
        """Returns the cycle in which there is room. If that is a later one, the store must be repeated."""
        if self._bytes:
            is_waiting = cycle < max(self._port_free, self._joined + _LINGER_CYCLES)
            if not (is_waiting and address >> 4 == self._address >> 4 and abs(address - self._address) <= 4):
                leaves = max(self._port_free, min(self._joined + _LINGER_CYCLES, cycle))
                if leaves > cycle:
                    return leaves
                self._port_free = leaves + (1 if self._bytes == _WHOLE_BLOCK else _PART_CYCLES)
                self._bytes = 0
        self._bytes |= (1 << size) - 1 << (address & 15)
        self._address, self._joined = address, cycle
        return cycle
