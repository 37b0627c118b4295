"""Which Tenstorrent cards the host has, read from the driver's files without opening any."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from ttprobe import NotReady

ROOT = Path("/")
_VENDOR = "0x1e52"


@dataclass(frozen=True)
class Slot:
    node: Path
    address: str
    """The card's name to both ttnn and tt-smi: its PCI address, or its number where /sys is hidden."""


def card_is_present() -> bool:
    """Also true of a card with no driver, so that it is reported and not quietly simulated."""
    return not _all_hidden() and bool(_nodes() or _on_the_bus())


def visible_slots() -> list[Slot]:
    """The cards in ttnn's order, after TT_VISIBLE_DEVICES."""
    slots = [] if _all_hidden() else all_slots()
    chosen = [word.strip() for word in os.environ.get("TT_VISIBLE_DEVICES", "").split(",") if word.strip()]
    if not chosen or not slots:
        return slots
    visible = set()
    for word in chosen:
        named = (
            slots[int(word) :][:1] if word.isdecimal() else [slot for slot in slots if word in slot.address]
        )
        if not named:
            raise NotReady(f"TT_VISIBLE_DEVICES names {word!r}, and the cards are {_listed(slots)}. Fix it.")
        visible.update(named)
    return [slot for slot in slots if slot in visible]


def usable_slot(index: int) -> Slot:
    slots = visible_slots()
    if not slots:
        if _all_hidden():
            raise NotReady("TT_VISIBLE_DEVICES is empty, which hides every card. Unset it, or name a card.")
        if closed := [str(node) for node in _nodes() if not os.access(node, os.R_OK | os.W_OK)]:
            raise NotReady(
                f"You may not open {', '.join(closed)}. Ask for read and write permission, or for a card "
                "from the job's scheduler."
            )
        if _on_the_bus():
            raise NotReady(
                "A Tenstorrent card is on the PCI bus, but /dev/tenstorrent has no device. Load the tt-kmd "
                "driver (or pass the device into the container), or name a simulator with --device."
            )
        raise NotReady(
            "There is no Tenstorrent card here: /dev/tenstorrent is empty. Name a simulator with --device."
        )
    if index >= len(slots):
        raise NotReady(f"There is no card {index}. The visible cards are {_listed(slots)}.")
    return slots[index]


def slot_at(address: str) -> Slot:
    """By address: when a card drops off the bus, the numbers of the others shift."""
    for slot in all_slots():
        if slot.address == address:
            return slot
    raise NotReady(f"The card at {address} has dropped off the bus. The host may need a reboot.")


def _all_hidden() -> bool:
    return os.environ.get("TT_VISIBLE_DEVICES") == ""


def all_slots() -> list[Slot]:
    """The chips that this process may open. ttnn counts no others."""
    return [slot for slot in host_slots() if may_open(slot)]


def host_slots() -> list[Slot]:
    """Also the chips that a container or a scheduler keeps from this process."""
    # In a container, the node of a card that has dropped off the bus stays, so /sys has the last word.
    slots = [
        Slot(ROOT / "dev/tenstorrent" / link.parent.name.partition("!")[2], link.resolve().name)
        for link in (ROOT / "sys/class/tenstorrent").glob("tenstorrent!*/device")
        if link.exists()
    ]
    if slots:
        return sorted(slots, key=lambda slot: slot.address)
    nodes = [node for node in _nodes() if os.access(node, os.R_OK | os.W_OK)]
    return [Slot(node, str(index)) for index, node in enumerate(nodes)]


def may_open(slot: Slot) -> bool:
    """access(2) obeys a device cgroup too. Opening the node would change the chip's power state."""
    return os.access(slot.node, os.R_OK | os.W_OK)


def folder(slot: Slot) -> Path:
    return ROOT / f"sys/class/tenstorrent/tenstorrent!{slot.node.name}"


def attribute(slot: Slot, name: str) -> str | None:
    """A file of the driver's, such as `tt_aiclk`. Old firmware lacks some, and a hung chip may give none."""
    try:
        return (folder(slot) / name).read_text().strip() or None
    except OSError:
        return None


def _nodes() -> list[Path]:
    return sorted((ROOT / "dev/tenstorrent").glob("[0-9]*"), key=lambda node: (len(node.name), node.name))


def _on_the_bus() -> bool:
    for vendor in (ROOT / "sys/bus/pci/devices").glob("*/vendor"):
        with contextlib.suppress(OSError):
            if vendor.read_text().strip() == _VENDOR:
                return True
    return False


def _listed(slots: list[Slot]) -> str:
    return ", ".join(f"{index} ({slot.address})" for index, slot in enumerate(slots))
