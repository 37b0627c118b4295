"""Moves packets from link to link.

A packet holds a virtual channel of each link from its head to its tail, so one that waits blocks those
behind it. Packets on different virtual channels of a link share its rate.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from ttprobe_wolfpine.server.noc import routes
from ttprobe_wolfpine.server.noc.routes import Hop, Place

HOP_CYCLES = 9
FLIT_BYTES = 64
RESPONSES = -1
"""The virtual channel that answers take. A request names its own."""
_BUFFER_FLITS = 10
"""What a router holds for one virtual channel."""


def link_cycles(size: int) -> int:
    """A header, and a flit in 32 of every 33 cycles."""
    flits = -(-size // FLIT_BYTES)
    return 1 + flits + flits // 32


class Link:
    __slots__ = ("busy_until", "packets", "reserved_by", "reserved_until")

    def __init__(self) -> None:
        self.busy_until = self.packets = self.reserved_until = 0
        self.reserved_by: object = None

    def carry(self, cycles: int, now: int) -> int:
        """Returns the cycles that the packet takes here, taking turns with the others."""
        backlog = max(self.busy_until - now, 0)
        self.busy_until = now + backlog + cycles
        return cycles + min(backlog, cycles * (self.packets or 1))


class _Channel:
    __slots__ = ("is_free", "link", "waiting")

    def __init__(self, link: Link) -> None:
        self.link, self.is_free = link, True
        self.waiting: deque[Packet] = deque()


class Packet:
    __slots__ = ("cycles", "freed", "on_arrival", "on_sent", "passed", "route", "sink", "tail")

    def __init__(
        self,
        size: int,
        on_arrival: Callable[[], None],
        on_sent: Callable[[], None] | None = None,
        *,
        sink: Callable[[], int] | None = None,
    ) -> None:
        """`sink` says when a slow receiver can take the last byte."""
        self.cycles, self.on_arrival, self.on_sent, self.sink = link_cycles(size), on_arrival, on_sent, sink
        self.route: list[_Channel] = []
        self.passed: list[int] = []
        """For each link that the head has entered: when the tail could pass it, were nothing in its way."""
        self.freed = 0
        self.tail = 0
        """When the tail passes the last link for which that is known."""


class Network:
    def __init__(self) -> None:
        self.clock: Any = None
        self.packets_sent = 0
        self._events: defaultdict[int, list[tuple[Callable[..., None], tuple[Any, ...]]]] = defaultdict(list)
        self._links: defaultdict[tuple[int, Place, int], Link] = defaultdict(Link)
        self._channels: dict[tuple[int, Hop, int], _Channel] = {}
        self._routes: dict[tuple[int, Place, Place, int], list[_Channel]] = {}

    @property
    def now(self) -> int:
        return self.clock.pump.current_cycle  # type: ignore[no-any-return]

    @property
    def is_idle(self) -> bool:
        return not self._events

    def at(self, cycle: int, action: Callable[..., None], *arguments: Any) -> None:
        if not self._events:
            self.clock.wake()
        now = self.now
        self._events[cycle if cycle > now else now + 1].append((action, arguments))

    def clock_tick(self, cycle: int) -> None:
        for action, arguments in self._events.pop(cycle, ()):
            action(*arguments)

    def next_wake(self, cycle: int) -> int | None:
        return cycle + 1 if self._events else None

    def link(self, noc: int, hop: Hop) -> Link:
        return self._links[noc, hop.place, hop.way]

    def send(self, packet: Packet, noc: int, start: Place, end: Place, channel: int) -> None:
        if not (route := self._routes.get(key := (noc, start, end, channel))):
            route = [self._channel(noc, hop, channel) for hop in routes.unicast(noc, start, end)]
            self._routes[key] = route
        packet.route = route
        self.packets_sent += 1
        self._ask(packet)

    def _channel(self, noc: int, hop: Hop, channel: int) -> _Channel:
        return self._channels.setdefault((noc, hop, channel), _Channel(self.link(noc, hop)))

    def _ask(self, packet: Packet) -> None:
        channel = packet.route[len(packet.passed)]
        if channel.is_free:
            channel.is_free = False
            self._enter(packet, channel.link)
        else:
            channel.waiting.append(packet)

    def _enter(self, packet: Packet, link: Link) -> None:
        now, passed = self.now, packet.passed
        passed.append(now + link.carry(packet.cycles, now))
        link.packets += 1
        has_arrived = len(passed) == len(packet.route)
        if has_arrived and packet.sink:
            passed[-1] = max(passed[-1], packet.sink())
        # The tail passes a link once the routers from there to the head can hold the whole packet.
        behind = 0 if has_arrived else (packet.cycles - 1) // _BUFFER_FLITS
        for index in range(packet.freed, len(passed) - behind):
            room = [cycle - ahead * _BUFFER_FLITS for ahead, cycle in enumerate(passed[index:])]
            packet.tail = max(packet.tail + HOP_CYCLES, *room)
            packet.freed += 1
            self.at(packet.tail, self._free, packet.route[index])
            if index == 0 and packet.on_sent:
                self.at(packet.tail, packet.on_sent)
        if has_arrived:
            self.at(packet.tail, packet.on_arrival)
        else:
            self.at(now + HOP_CYCLES, self._ask, packet)

    def _free(self, channel: _Channel) -> None:
        channel.link.packets -= 1
        if channel.waiting:
            self._enter(channel.waiting.popleft(), channel.link)
        else:
            channel.is_free = True
