"""How long the memory behind an interface takes over a read or a write."""

from __future__ import annotations

import math

from ttprobe_wolfpine.server.noc.network import link_cycles

_DRAM_BYTES_PER_CYCLE = 43.5
_DRAM_READ_CYCLES = 130
_DRAM_WRITE_BUFFER_BYTES = 16384


class L1:
    """It keeps up with a link."""

    write_cycles = 0

    def read(self, size: int, now: int) -> int:
        """When the answer can start, and then run at a link's rate."""
        return now

    def accept(self, size: int, now: int) -> int:
        """When it can take the last byte of a write that starts to arrive now."""
        return now


class DramBank(L1):
    """Both NoCs share it. It acknowledges a write once that is in its buffer."""

    write_cycles = 28

    def __init__(self) -> None:
        self._busy_until = 0

    def _occupy(self, size: int, now: int) -> int:
        self._busy_until = max(now, self._busy_until) + math.ceil(size / _DRAM_BYTES_PER_CYCLE)
        return self._busy_until

    def read(self, size: int, now: int) -> int:
        return self._occupy(size, now) + _DRAM_READ_CYCLES - link_cycles(size)

    def accept(self, size: int, now: int) -> int:
        return self._occupy(size, now) - round(_DRAM_WRITE_BUFFER_BYTES / _DRAM_BYTES_PER_CYCLE)
