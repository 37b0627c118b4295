"""Resets one hung card, and only with the user's leave."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shlex
import tempfile
import threading

import psutil

from ttprobe._contract.errors import NotReady
from ttprobe._contract.progress import Progress
from ttprobe._contract.text import printable
from ttprobe._system.guarded import Guarded
from ttprobe._ttnn.card import pci
from ttprobe._ttnn.card.pci import Slot

_RESET_SECONDS = 180
_ONE_AT_A_TIME = threading.Lock()
"""tt-smi opens the cards that it sees, so two resets would each find the other in the way."""


def reset_card(label: str, slot: Slot, may_reset: bool, progress: Progress) -> None:
    """Run the reset command once. tt-smi can exit 0 after a failed reset, so the caller must prove it."""
    # Never a bare `tt-smi -r`: that resets every card of the host.
    command = os.environ.get("TT_SMI_RESET_COMMAND", "").strip() or "tt-smi -r {card}"
    is_named = "{card}" in command
    at_risk = [slot] if is_named else pci.all_slots()
    command = command.replace("{card}", shlex.quote(slot.address))
    if not may_reset:
        raise NotReady(
            f"{label} may be hung, and later results could not be trusted. Reset it with `{command}`, "
            "or add --reset to let ttprobe do so."
        )
    with _ONE_AT_A_TIME:
        for card in at_risk:
            if user := _user_of(card):
                other = f"{card.address}, which a command without {{card}} may reset too,"
                raise NotReady(
                    f"{label} needs a reset, but {user} has {'it' if card == slot else other} open. "
                    f"When it ends, run `{command}`."
                )
        progress.step(f"Resetting {label}: {command}")
        # Where an address matches no card that it can open, tt-smi's library resets all that it sees.
        code, said = _run(command, visible=slot.address if is_named and ":" in slot.address else None)
    if code != 0:
        raise NotReady(
            f"`{command}` exited with {code}: {said or 'it gave no reason'}. Reset {label} yourself, or set "
            "TT_SMI_RESET_COMMAND to the command that your tt-smi needs."
        )
    progress.notice(f"Reset {label} with `{command}`.")


def _run(command: str, visible: str | None) -> tuple[int | None, str]:
    """Its exit status and its last line."""
    # The user's own TT_VISIBLE_DEVICES would renumber the cards.
    changed = {**os.environ, "TT_VISIBLE_DEVICES": visible}
    environment = {name: value for name, value in changed.items() if value is not None}
    with tempfile.TemporaryFile() as output:
        process = Guarded(["/bin/sh", "-c", command], environment, output)
        try:
            if not select.select([process.events], [], [], _RESET_SECONDS)[0]:
                raise NotReady(
                    f"`{command}` did not end within {_RESET_SECONDS} s. The host may need a reboot."
                )
            code = json.loads(process.events.read() or "{}").get("code")
        finally:
            process.kill()
        output.seek(0)
        return code, printable(output.read().decode(errors="replace").strip().rpartition("\n")[2])


def _user_of(slot: Slot) -> str | None:
    """A process that has the card open. A monitor such as tt-smi counts too."""
    with contextlib.suppress(OSError):  # the driver's list has other users' processes too
        for listed in (pci.ROOT / "proc/driver/tenstorrent" / slot.node.name / "pids").read_text().split():
            return "a process outside this container" if listed == "0" else f"process {listed}"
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
