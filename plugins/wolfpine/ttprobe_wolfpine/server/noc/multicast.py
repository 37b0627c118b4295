"""A multicast reserves its whole tree of links before any data leaves. A linked one keeps it for the next."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence

from ttprobe_wolfpine.server.noc import routes
from ttprobe_wolfpine.server.noc.network import Network, link_cycles
from ttprobe_wolfpine.server.noc.routes import Place

_RESERVED_HOP_CYCLES = 8
"""For the reservation on its way out, for its answer, and for the data."""
_RESERVATION_CYCLES = 5
_FIRST_RETRY_CYCLES, _LONGEST_RETRY_CYCLES = 512, 1024
_IDLE_HOLD_CYCLES = 1000
"""Silicon holds a linked tree for ever. Our trees may overlap where its do not, which must not be a hang."""


class Tree:
    def __init__(self, network: Network, noc: int, start: Place, ends: Sequence[Place], major: int) -> None:
        self._network, self._owner = network, (noc, start)
        paths = routes.multicast(start, ends, major) if ends else []
        self._hops = [len(path) - 2 for path in paths]
        self._links = {network.link(noc, hop): step for path in paths for step, hop in enumerate(path)}

    def reserve(self, then: Callable[[], None], refusals: int = 0) -> None:
        """A sender that is refused tries again later, so the last holder wins while it has more to send."""
        now = self._network.now
        if any(link.reserved_until > now and link.reserved_by != self._owner for link in self._links):
            longest = min(_FIRST_RETRY_CYCLES << refusals, _LONGEST_RETRY_CYCLES)
            # Silicon draws the delay at random. This one is as scattered, and the same in every run.
            delay = 1 + zlib.crc32(repr((self._owner, refusals)).encode()) % longest
            self._network.at(now + delay, self.reserve, then, refusals + 1)
            return
        granted = now + _RESERVATION_CYCLES + 2 * _RESERVED_HOP_CYCLES * max(self._hops, default=0)
        self._hold(granted + 1)
        self._network.at(granted, then)

    def is_held(self) -> bool:
        now = self._network.now
        return all(link.reserved_until > now and link.reserved_by == self._owner for link in self._links)

    def send(self, size: int, linked: bool) -> tuple[int, list[int]]:
        """Returns when the packet has left, and when it has reached each end."""
        now, cycles = self._network.now, link_cycles(size)
        taken = (link.carry(cycles, now + step * _RESERVED_HOP_CYCLES) for link, step in self._links.items())
        sent = now + max(taken, default=cycles)
        self._hold(sent + linked * _IDLE_HOLD_CYCLES)
        self._network.packets_sent += 1
        return sent, [sent + (hops + 1) * _RESERVED_HOP_CYCLES for hops in self._hops]

    def _hold(self, until: int) -> None:
        for link in self._links:
            link.reserved_by, link.reserved_until = self._owner, until
