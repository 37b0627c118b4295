"""Reads what a kernel asks of the NoC from a command buffer, and checks it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from framework.network.alignment import L1_CONGRUENCE, congruence_for_read
from framework.network.multicast_order import check_corner_order, rectangle_destinations

READ, ATOMIC, WRITE = range(3)
_WANTS_ANSWER, _MULTICAST, _LINKED, _Y_MAJOR, _TO_SENDER_TOO = (1 << bit for bit in (4, 5, 6, 16, 17))
_NOT_MODELLED = {
    1 << 3: "an inline NoC write",
    1 << 2: "a NoC write with byte enables",
    1 << 31: "a NoC transfer that accumulates in L1",
}
_INCREMENT = 1
_REGISTERS = 0xFF000000
_COLUMNS_WITHOUT_TENSIX, _FIRST_TENSIX_ROW = (0, 8, 9), 2


@dataclass(slots=True)
class Command:
    kind: int
    peers: tuple[Any, ...]
    """wolfpine's endpoints: one, or each Tensix core of a multicast."""
    local: int
    remote: int
    size: int
    """For an atomic: its operation."""
    operand: int
    control: int
    transaction: int
    transfer: Any = None
    """What the watcher of its core keeps of it."""

    @property
    def description(self) -> str:
        return (
            "atomic" if self.kind == ATOMIC else f"{'write' if self.kind else 'read'} of {self.size:,} bytes"
        )

    @property
    def wants_answer(self) -> bool:
        return self.kind == READ or bool(self.control & _WANTS_ANSWER)

    @property
    def is_multicast(self) -> bool:
        return bool(self.control & _MULTICAST)

    @property
    def is_linked(self) -> bool:
        return bool(self.control & _LINKED)

    @property
    def major_axis(self) -> int:
        return bool(self.control & _Y_MAJOR)

    @property
    def channel(self) -> int:
        return self.control >> 13 & 7


def read_command(buffer: Any) -> Command:
    control, kind = buffer.ctrl, buffer.ctrl & 3
    source, target = buffer.target_addr_low, buffer.ret_addr_low
    local, remote = (source, target) if kind == WRITE else (target, source)
    _refuse_what_is_not_modelled(kind, control, buffer.at_len_be, max(local, remote))
    field = buffer.ret_addr_hi if kind == WRITE else buffer.target_addr_hi
    places = _rectangle(buffer, field) if control & _MULTICAST else [_place(field)]
    peers = tuple(map(buffer.nui.resolve_destination, places))
    if kind == READ and (to := _place(buffer.ret_addr_hi)) != buffer.nui.id_pair:
        raise NotImplementedError(f"a NoC read whose data goes to another tile, {to}")
    for place, peer in zip(places, peers, strict=True):
        if not hasattr(peer, "interface"):
            raise NotImplementedError(f"a NoC transfer with {place}, where it has no tile")
    if peers and kind != ATOMIC:
        name = buffer._kind_name(peers[0])
        if kind == READ:
            modulus = congruence_for_read(source, name == "DRAM", buffer.nui.noc_dram_read_congruence)
            buffer._check_alignment(modulus, source, target, path=f"{name} -> L1 read")
        else:
            buffer._check_alignment(L1_CONGRUENCE, source, target, path=f"L1 -> {name} write")
    transaction = buffer.packet_tag >> 10 & 15
    return Command(kind, peers, local, remote, buffer.at_len_be, buffer.at_data, control, transaction)


def _place(field: int) -> tuple[int, int]:
    return field & 63, field >> 6 & 63


def _refuse_what_is_not_modelled(kind: int, control: int, operation: int, address: int) -> None:
    for flag, name in _NOT_MODELLED.items():
        if control & flag:
            raise NotImplementedError(name)
    if kind > WRITE or (kind == READ and control & _MULTICAST):
        raise NotImplementedError(f"the unknown NoC command {control:#x}")
    if kind == ATOMIC and operation >> 12 & 15 != _INCREMENT:
        raise NotImplementedError("a NoC atomic other than an increment")
    if address >= _REGISTERS:
        raise NotImplementedError(f"a NoC transfer to or from the register at {address:#x}")


def _rectangle(buffer: Any, field: int) -> list[tuple[int, int]]:
    """A multicast reaches Tensix cores only, and its own sender only on request."""
    nui = buffer.nui
    corners = [field >> shift & 63 for shift in (12, 18, 0, 6)]
    check_corner_order(
        *corners, descending=nui.broadcast_corners_descend, noc_number=nui.noc_number, initiator=nui.id_pair
    )
    left_out = None if buffer.ctrl & _TO_SENDER_TOO else tuple(nui.id_pair)
    return [
        (x, y)
        for x, y in rectangle_destinations(*corners)
        if x not in _COLUMNS_WITHOUT_TENSIX and y >= _FIRST_TENSIX_ROW and (x, y) != left_out
    ]
