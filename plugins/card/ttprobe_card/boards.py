"""Which chips share a board, and who is using them. A reset of one chip of a p300 resets the other too."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterable, Sequence

from ttprobe_card import pci
from ttprobe_card.pci import Slot

_CLAIMS: dict[str, int] = {}
"""Address -> the descriptor that holds this process's lock on it."""


def whole_boards(chips: Sequence[Slot]) -> list[Slot]:
    """The chips, and then the others of their boards, even those that this process may not open."""
    serials = {slot: _serial(slot) for slot in pci.host_slots()}
    known = list(serials.values())
    # A hung chip may not tell its serial. It could then be the other half of any p300 that lacks one.
    halves = [
        slot
        for slot, serial in serials.items()
        if (pci.attribute(slot, "tt_card_type") or "").startswith("p300") and known.count(serial) == 1
    ]
    others = []
    for chip in chips:
        if serial := serials.get(chip):
            others += [slot for slot in serials if serials[slot] == serial]
            others += [slot for slot in serials if chip in halves and not serials[slot]]
        else:
            others += halves
    return list(dict.fromkeys([*chips, *others]))


def _serial(slot: Slot) -> str | None:
    serial = pci.attribute(slot, "tt_serial") or ""
    return serial if serial.strip("0") and serial.upper().strip("F") else None


def first_user(chips: Iterable[Slot]) -> tuple[Slot, str] | None:
    """One of the chips that is open, and who has it. A monitor such as tt-smi counts too."""
    return next(((chip, user) for chip in chips if (user := _user_of(chip))), None)


def _user_of(slot: Slot) -> str | None:
    with contextlib.suppress(OSError):  # the driver's list has other users' processes too
        for listed in (pci.ROOT / "proc/driver/tenstorrent" / slot.node.name / "pids").read_text().split():
            return "a process outside this container" if listed == "0" else f"process {listed}"
    import psutil  # here, since a worker loads this module and its Python may lack psutil

    for pid in psutil.pids():
        try:
            with os.scandir(f"/proc/{pid}/fd") as descriptors:
                if any(_leads_to(descriptor.path) == str(slot.node) for descriptor in descriptors):
                    return f"process {pid}"
        except OSError:
            continue
    return None


def _leads_to(link: str) -> str | None:
    try:
        return os.readlink(link)
    except OSError:
        return None


class Claim:
    """Tells other runs which chips this one uses, also while no worker has them open.

    It is a lock on each chip's folder in /sys, which any user can take and which ends with the process.
    """

    def __init__(self) -> None:
        self._addresses: list[str] = []

    def take(self, chips: Iterable[Slot]) -> bool:
        """Add all of the chips, or none if another claim has one."""
        wanted = [chip for chip in chips if chip.address not in self._addresses]
        with contextlib.ExitStack() as undo:
            locks = {}
            for chip in wanted:
                try:
                    descriptor = os.open(pci.ROOT / "sys/bus/pci/devices" / chip.address, os.O_RDONLY)
                    undo.callback(os.close, descriptor)
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    locks[chip.address] = descriptor
                except BlockingIOError:
                    return False
                except OSError:  # /sys is hidden, which leaves ttnn's own lock
                    continue
            undo.pop_all()
        _CLAIMS.update(locks)
        self._addresses += locks
        return True

    def release(self, keep: Iterable[Slot] = ()) -> None:
        for address in set(self._addresses) - {chip.address for chip in keep}:
            self._addresses.remove(address)
            os.close(_CLAIMS.pop(address))


def is_ours(chip: Slot) -> bool:
    """Whether a device of this process has claimed it."""
    return chip.address in _CLAIMS


def take_free(chips: Sequence[Slot], claim: Claim) -> Slot | None:
    """Claim the first chip whose whole board is free, or else the first that is free itself."""
    for needed in (whole_boards, list):
        for chip in chips:
            group = needed([chip])
            if not first_user(group) and claim.take(group):
                claim.release(keep=[chip])
                return chip
    return None
