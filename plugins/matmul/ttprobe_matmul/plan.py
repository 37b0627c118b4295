"""How `cmm_linear` divides its work, and whether that fits a core."""

from __future__ import annotations

import math
from dataclasses import dataclass

import ttnn

from ttprobe import tt
from ttprobe.tt import largest_divisor

COUNTERS = 4
"""The semaphores that do not depend on the grid."""
TOKEN_BYTES = 16
_MOST_SEMAPHORES = 16
_HALF_REGISTERS, _ALL_REGISTERS = 4, 8
"""The fp32 tiles that the destination registers hold, with and without double buffering."""
_FEWEST_CHUNK_TILES = 4
"""A shorter multicast takes less time than its acknowledgement."""


def group_width(nt: int) -> int:
    """The output tiles that are summed at once."""
    return nt if nt <= _ALL_REGISTERS else largest_divisor(nt, _HALF_REGISTERS)


class Misfit(ValueError):
    """The configuration cannot work for these dimensions, or on this device."""


@dataclass(frozen=True)
class Plan:
    """Dimensions in tiles: `m_cores` x `kt` by `kt` x (`n_cores` x `nt`)."""

    m_cores: int
    n_cores: int
    kt: int
    nt: int
    kb: int
    slots: int
    gelu: bool

    @property
    def width(self) -> int:
        return group_width(self.nt)

    @property
    def needs_all_registers(self) -> bool:
        return self.width > _HALF_REGISTERS

    @property
    def ring_tiles(self) -> int:
        return self.slots * self.kb * self.width

    @property
    def chunk(self) -> int:
        """The activation tiles of one multicast. With GELU, the most that keeps the cores' shares even."""
        if not self.gelu:
            return min(self.kt, max(self.kb, _FEWEST_CHUNK_TILES))
        return min(range(self.kb, 0, -1), key=self._share)

    @property
    def tokens(self) -> int:
        return self.chunk * math.ceil(self.kt / self.chunk)

    def _share(self, chunk: int) -> int:
        return chunk * math.ceil(self.kt / chunk / self.n_cores)

    def check(self, free_l1_bytes: int) -> None:
        if self.kb < 1 or self.slots < 1:
            raise Misfit(f"kb and slots must be 1 or more, not {self.kb} and {self.slots}")
        if self.kt % self.kb:
            divisors = ", ".join(str(kb) for kb in range(1, self.kt + 1) if self.kt % kb == 0)
            raise Misfit(f"kb={self.kb} does not divide K's {self.kt} tiles; these do: {divisors}")
        if self.m_cores > _MOST_SEMAPHORES - COUNTERS:
            raise Misfit(f"M has {self.m_cores} tile rows, and {_MOST_SEMAPHORES - COUNTERS} is the most")
        ring = self.ring_tiles * tt.tile_bytes(ttnn.bfloat8_b)
        others = (self.kt + self.nt + 1) * tt.tile_bytes(ttnn.bfloat16) + (2 * self.tokens + 1) * TOKEN_BYTES
        if ring + others > free_l1_bytes:
            raise Misfit(
                f"a ring of {self.slots} x {self.kb} x {self.width} tiles takes {ring:,} B and the other "
                f"buffers {others:,} B, but L1 has {free_l1_bytes:,} B free; lower kb or slots"
            )
