"""Which chips of the host a mesh is opened on."""

from __future__ import annotations

from collections.abc import Sequence

from ttprobe_card import boards, mesh_graph, pci
from ttprobe_card.pci import Slot


def within_reach(own: Slot, named: Sequence[Slot]) -> list[Slot]:
    """The visible cards of its own kind: those on the boards of the `named`, or all if none is."""
    allowed = boards.whole_boards(named) if named else pci.visible_slots()
    return [slot for slot in pci.visible_slots() if slot in allowed and _kind(slot) == _kind(own)]


def chip_count(slots: Sequence[Slot]) -> int:
    """The second chip of an n300 has no address of its own."""
    return sum(2 if _kind(slot) == "n300" else 1 for slot in slots)


def slots_for(chips: int, own: Slot, reach: list[Slot]) -> list[Slot]:
    """Its own board if that will do. Otherwise all, since only ttnn can tell which of them are linked."""
    board = [slot for slot in reach if slot in boards.whole_boards([own])]
    return board if chips <= chip_count(board) and not mesh_graph.for_a_mesh() else reach


def _kind(slot: Slot) -> str:
    """Such as p150, for a p150a or a p150b."""
    return (pci.attribute(slot, "tt_card_type") or "").rstrip("abc")
