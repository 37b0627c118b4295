"""Resets one hung card, and only with the user's leave."""

from __future__ import annotations

import os
import shlex
import subprocess

import psutil

from ttprobe._devices.pci import Slot
from ttprobe._errors import NotReady
from ttprobe._progress import Progress

_RESET_SECONDS = 180


def reset_card(label: str, slot: Slot, may_reset: bool, progress: Progress) -> None:
    """Run the reset command once. tt-smi can exit 0 after a failed reset, so the caller must prove it."""
    # Never a bare `tt-smi -r`: that resets every card of the host.
    command = os.environ.get("TT_SMI_RESET_COMMAND", "").strip() or "tt-smi -r {card}"
    command = command.replace("{card}", shlex.quote(slot.address))
    if not may_reset:
        raise NotReady(
            f"{label} may be hung, and later results could not be trusted. Reset it with `{command}`, "
            "or add --reset to let ttprobe do so."
        )
    if pid := _user_of(slot):
        raise NotReady(
            f"{label} needs a reset, but process {pid} has it open. Once it is free, run `{command}`."
        )
    progress.step(f"Resetting {label}: {command}")
    # The card is named as the host knows it, not as TT_VISIBLE_DEVICES would renumber it.
    environment = {name: value for name, value in os.environ.items() if name != "TT_VISIBLE_DEVICES"}
    try:
        done = subprocess.run(
            ["/bin/sh", "-c", command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_RESET_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NotReady(
            f"`{command}` did not end within {_RESET_SECONDS} s. The host may need a reboot."
        ) from None
    if done.returncode:
        said = done.stdout.decode(errors="replace").strip().rpartition("\n")[2]
        raise NotReady(
            f"`{command}` exited with {done.returncode}: {said}. Reset {label} yourself, or set "
            "TT_SMI_RESET_COMMAND to the command that your tt-smi needs."
        )
    progress.notice(f"Reset {label} with `{command}`.")


def _user_of(slot: Slot) -> int | None:
    """A process that has the card open, as far as this user may see. A monitor such as tt-smi counts too."""
    for pid in psutil.pids():
        try:
            with os.scandir(f"/proc/{pid}/fd") as descriptors:
                if any(_leads_to(descriptor.path) == str(slot.node) for descriptor in descriptors):
                    return pid
        except OSError:
            continue
    return None


def _leads_to(link: str) -> str | None:
    try:
        return os.readlink(link)
    except OSError:
        return None
