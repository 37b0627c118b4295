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
RELAY_SLOTS = 7
"""The parts of other columns' blocks that a core can hold."""
_MOST_SEMAPHORES = 16
_HALF_REGISTERS, _ALL_REGISTERS = 4, 8
"""The fp32 tiles that the destination registers hold, with and without double buffering."""
_RING_TILES = 320
_TUNED_SLOTS = {(160, 4, 2): 80, (40, 16, 2): 80}
"""By `kt`, `nt` and `kb`: ViT-H's fc2 and fc1, which are fastest with a larger ring than that."""
_FEWEST_CHUNK_TILES = 4
"""A shorter multicast takes less time than its acknowledgement."""
_TURN_TILES = 8
"""With GELU, a shorter one takes less time than passing the turn on."""


def group_width(nt: int) -> int:
    """The output tiles that are summed at once."""
    return nt if nt <= _ALL_REGISTERS else largest_divisor(nt, _HALF_REGISTERS)


def default_kb(kt: int, *, is_spread: bool) -> int:
    """Short blocks start the products sooner, but only spread weights are read quickly enough for them."""
    return largest_divisor(kt, 2 if is_spread else 4)


def default_slots(kt: int, nt: int, kb: int) -> int:
    """Room for all of a core's blocks, up to `_RING_TILES`."""
    if (kt, nt, kb) in _TUNED_SLOTS:
        return _TUNED_SLOTS[kt, nt, kb]
    width, kb = group_width(nt), max(kb, 1)  # `Plan.check` refuses a wrong kb
    return max(1, min(nt // width * (kt // kb), max(2, _RING_TILES // (kb * width))))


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
    def groups(self) -> int:
        return self.nt // self.width

    @property
    def bias_pages(self) -> int:
        return self.groups * -(-self.width // 4)

    @property
    def blocks(self) -> int:
        return self.groups * self.kt // self.kb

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
        return min(range(min(self.kt, max(self.kb, _TURN_TILES)), 0, -1), key=self._share)

    @property
    def tokens(self) -> int:
        return self.chunk * math.ceil(self.kt / self.chunk)

    @property
    def counts(self) -> int:
        """The values, from 0, that a sender's count of tiles or blocks can have."""
        return 1 + max(self.kt, self.blocks)

    def _share(self, chunk: int) -> int:
        return chunk * math.ceil(self.kt / chunk / self.n_cores)

    def check(self, free_l1_bytes: int, relayed_tiles: int = 0) -> None:
        if self.kb < 1 or self.slots < 1:
            raise Misfit(f"kb and slots must be 1 or more, not {self.kb} and {self.slots}")
        if self.kt % self.kb:
            divisors = ", ".join(str(kb) for kb in range(1, self.kt + 1) if self.kt % kb == 0)
            raise Misfit(f"kb={self.kb} does not divide K's {self.kt} tiles; these do: {divisors}")
        if self.m_cores > _MOST_SEMAPHORES - COUNTERS:
            raise Misfit(f"M has {self.m_cores} tile rows, and {_MOST_SEMAPHORES - COUNTERS} is the most")
        ring = self.ring_tiles * tt.tile_bytes(ttnn.bfloat8_b)
        others = (self.kt + self.bias_pages) * tt.tile_bytes(ttnn.bfloat16)
        others += RELAY_SLOTS * relayed_tiles * tt.tile_bytes(ttnn.bfloat8_b)
        others += (2 * self.tokens + self.counts) * TOKEN_BYTES
        if ring + others > free_l1_bytes:
            raise Misfit(
                f"a ring of {self.slots} x {self.kb} x {self.width} tiles takes {ring:,} B and the other "
                f"buffers {others:,} B, but L1 has {free_l1_bytes:,} B free; lower kb or slots"
            )
