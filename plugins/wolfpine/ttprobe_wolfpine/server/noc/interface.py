"""A tile's interface to one NoC: it sends commands in order, answers those of others, and counts both.

The counters move as Counters.md in tenstorrent/tt-isa-documentation describes.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from framework.network.tt_noc import NUI, _endpoint_noc_coord

from ttprobe_wolfpine.server.noc.commands import ATOMIC, READ, WRITE, Command, read_command
from ttprobe_wolfpine.server.noc.memories import L1, DramBank
from ttprobe_wolfpine.server.noc.multicast import Tree
from ttprobe_wolfpine.server.noc.network import FLIT_BYTES, RESPONSES, Network, Packet
from ttprobe_wolfpine.server.riscv.ports import ANY_L1, NOC

_PACKET_BYTES = 16384
_LANDING_CYCLES = 18
"""From a packet's last flit until it has had its effect."""

_Counter = NUI.NUICounters.CounterNames
_OUTSTANDING, _OUTGOING = _Counter.NIU_MST_REQS_OUTSTANDING_ID_0, _Counter.NIU_MST_WRITE_REQS_OUTGOING_ID_0
_ANSWERED = {
    READ: _Counter.NIU_MST_RD_RESP_RECEIVED,
    ATOMIC: _Counter.NIU_MST_ATOMIC_RESP_RECEIVED,
    WRITE: _Counter.NIU_MST_WR_ACK_RECEIVED,
}
_STAGES = {  # by kind and whether it wants an answer: the counters for started, sent and received
    (READ, True): ("MST_RD_REQ_STARTED", "MST_RD_REQ_SENT", "SLV_RD_REQ_RECEIVED"),
    (ATOMIC, True): (
        "MST_NONPOSTED_ATOMIC_STARTED",
        "MST_NONPOSTED_ATOMIC_SENT",
        "SLV_NONPOSTED_ATOMIC_RECEIVED",
    ),
    (ATOMIC, False): (None, "MST_POSTED_ATOMIC_SENT", "SLV_POSTED_ATOMIC_RECEIVED"),
    (WRITE, True): (
        "MST_NONPOSTED_WR_REQ_STARTED",
        "MST_NONPOSTED_WR_REQ_SENT",
        "SLV_NONPOSTED_WR_REQ_RECEIVED",
    ),
    (WRITE, False): ("MST_POSTED_WR_REQ_STARTED", "MST_POSTED_WR_REQ_SENT", "SLV_POSTED_WR_REQ_RECEIVED"),
}
_STARTED, _SENT, _RECEIVED = range(3)


class Interface:
    def __init__(self, shipped: Any, network: Network) -> None:
        """`shipped` is wolfpine's own interface, which keeps the registers and knows the other tiles."""
        self._network, self._noc = network, shipped.noc_number
        self._place = shipped.x_coord, shipped.y_coord
        self.shipped = shipped
        self.memory, self.counters = shipped.attached_memory, shipped.nui_counters.counters
        if not hasattr(self.memory, "timing"):
            self.memory.timing = DramBank() if shipped.tile_kind == "D" else L1()
        self._queue: deque[tuple[Command, bytes, Any]] = deque()
        self._is_sending = False
        self.core: Any = None
        """Once a launch has run on it."""
        self.on_change: Callable[[int], None] = lambda regions: None
        """Told after its registers or its memory have changed."""
        self._trees: dict[tuple[tuple[Any, ...], int], Tree] = {}

    def submit(self, buffer: Any) -> None:
        """The buffer stays busy until its last packet starts. A write takes its data at once."""
        whole = read_command(buffer)
        offsets = [0] if whole.kind == ATOMIC else range(0, whole.size or 1, _PACKET_BYTES)
        for offset in offsets:
            command = whole
            if len(offsets) > 1:
                size = min(_PACKET_BYTES, whole.size - offset)
                command = replace(whole, local=whole.local + offset, remote=whole.remote + offset, size=size)
            if self.core:
                command.transfer = self.core.watcher.issues(command, self._noc)
            data = self.memory.read(command.local, command.size) if command.kind == WRITE else b""
            self.counters[_OUTSTANDING + command.transaction] += command.wants_answer * len(command.peers)
            self.counters[_OUTGOING + command.transaction] += command.kind == WRITE
            self._queue.append((command, data, buffer if offset == offsets[-1] else None))
        if not self._is_sending:
            self._start_next()

    def _start_next(self) -> None:
        self._is_sending = bool(self._queue)
        if not self._queue:
            return
        command, data, buffer = self._queue.popleft()
        if buffer:
            buffer.cmd_ctrl = 0
        self.counters[_Counter.NIU_MST_CMD_ACCEPTED] += 1
        self._count(command, _STARTED)
        if command.is_multicast:
            self._multicast(command, data)
            return
        (peer,) = command.peers
        timing = peer.interface.memory.timing
        packet = Packet(
            len(data),
            self._landing(self._serve, command, peer, data),
            partial(self._sent, command),
            sink=(lambda: timing.accept(len(data), self._network.now)) if data else None,
        )
        self._network.send(packet, self._noc, self._place, _endpoint_noc_coord(peer), command.channel)

    def _multicast(self, command: Command, data: bytes) -> None:
        if not (tree := self._trees.get(key := (command.peers, command.major_axis))):
            ends = [_endpoint_noc_coord(peer) for peer in command.peers]
            tree = self._trees[key] = Tree(self._network, self._noc, self._place, ends, command.major_axis)

        def send() -> None:
            sent, arrivals = tree.send(len(data), command.is_linked)
            self._network.at(sent, self._sent, command)
            for peer, arrival in zip(command.peers, arrivals, strict=True):
                self._network.at(arrival + _LANDING_CYCLES, self._serve, command, peer, data)

        if tree.is_held():
            send()
        else:
            tree.reserve(send)

    def _sent(self, command: Command) -> None:
        self._count(command, _SENT)
        if command.transfer:
            command.transfer.is_sent = True
        if command.kind == WRITE:
            self.counters[_OUTGOING + command.transaction] -= 1
            name = f"NIU_MST_{'NON' * command.wants_answer}POSTED_WR_DATA_WORD_SENT"
            self.counters[_Counter[name]] += -(-command.size // FLIT_BYTES)
        self._start_next()
        self.on_change(NOC)

    def _serve(self, command: Command, peer: Any, data: bytes) -> None:
        other, now = peer.interface, self._network.now
        other._count(command, _RECEIVED)
        if command.transfer:
            command.transfer.unserved -= 1
            if other.core and command.kind != READ:
                other.core.watcher.receives(command.transfer)
        answer = _carry_out(command, other.memory, data)
        other.on_change(NOC if command.kind == READ else NOC | ANY_L1)
        if command.wants_answer:
            timing = other.memory.timing
            start = timing.read(command.size, now) if command.kind == READ else now + timing.write_cycles
            packet = Packet(len(answer), self._landing(self._take_answer, command, answer))
            route = self._noc, _endpoint_noc_coord(peer), self._place
            self._network.at(start, self._network.send, packet, *route, RESPONSES)

    def _take_answer(self, command: Command, answer: bytes) -> None:
        if command.transfer:
            command.transfer.unanswered -= 1
            self.core.watcher.is_answered(command.transfer)
        if answer:
            self.memory.write(command.local, answer)
        if command.kind == READ:
            self.counters[_Counter.NIU_MST_RD_DATA_WORD_RECEIVED] += -(-command.size // FLIT_BYTES)
        self.counters[_ANSWERED[command.kind]] += 1
        self.counters[_OUTSTANDING + command.transaction] -= 1
        self.on_change(NOC | ANY_L1 if answer else NOC)

    def _landing(self, action: Callable[..., None], *arguments: Any) -> Callable[[], None]:
        return lambda: self._network.at(self._network.now + _LANDING_CYCLES, action, *arguments)

    def _count(self, command: Command, stage: int) -> None:
        if name := _STAGES[command.kind, command.wants_answer][stage]:
            self.counters[_Counter[f"NIU_{name}"]] += 1


def _carry_out(command: Command, memory: Any, data: bytes) -> bytes:
    """Returns what the answer carries."""
    if command.kind == READ:
        return bytes(memory.read(command.remote, command.size))
    if command.kind == WRITE:
        memory.write(command.remote, data)
        return b""
    answer = bytes(memory.read(command.remote, 4))
    address, mask = command.remote & ~15 | (command.size & 3) << 2, (2 << (command.size >> 2 & 31)) - 1
    value = int.from_bytes(memory.read(address, 4), "little")
    memory.write(address, (value + command.operand & mask | value & ~mask).to_bytes(4, "little"))
    return answer
