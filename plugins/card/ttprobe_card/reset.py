"""Resets the boards of hung chips, and only with the user's leave."""

from __future__ import annotations

import os
import re
import shlex
import tempfile
import threading
from collections.abc import Sequence

from ttprobe import NotReady
from ttprobe.plugin import Guarded, Progress
from ttprobe.views import printable
from ttprobe_card import boards, pci
from ttprobe_card.pci import Slot

_RESET_SECONDS = 180
_VERSION_SECONDS = 30
_TAKES_ADDRESSES = (4, 2)
_ONE_AT_A_TIME = threading.Lock()
"""tt-smi opens the cards that it sees, so two resets would each find the other in the way."""


def reset_chips(label: str, chips: Sequence[Slot], may_reset: bool, progress: Progress) -> None:
    """Reset their boards, once. tt-smi can exit 0 after a failed reset, so the caller must prove it."""
    at_risk = boards.whole_boards(chips)
    named = [chip for chip in at_risk if chip in chips or (_has_serial(chips, chip) and pci.may_open(chip))]
    own = os.environ.get("TT_SMI_RESET_COMMAND", "").strip()
    template = own or _default_command(named)
    command = template.replace("{card}", shlex.join(chip.address for chip in named))
    command = command.replace("{node}", shlex.join(chip.node.name for chip in named))
    is_named = command != template or not own
    if not may_reset:
        raise NotReady(
            f"{label} may be hung, and later results could not be trusted. Reset it with `{command}`, "
            "or add --reset to let ttprobe do so."
        )

    def refusal(user: str, chip: Slot, verb: str) -> NotReady:
        why = (
            "a reset of its board resets too" if chip in at_risk else "a command without {card} may reset too"
        )
        what = "it" if [chip] == list(chips) else chip.address
        what += "" if chip in chips else f", which {why},"
        return NotReady(
            f"{label} needs a reset, but {user} has {what} {verb}. When it ends, run `{command}`."
        )

    with _ONE_AT_A_TIME:
        touched = at_risk if is_named else list(dict.fromkeys([*at_risk, *pci.host_slots()]))
        if found := boards.first_user(touched):
            raise refusal(found[1], found[0], "open")
        claim = boards.Claim()
        try:
            for chip in touched:
                if not (boards.is_ours(chip) or claim.take([chip])):
                    raise refusal("another run of ttprobe", chip, "in use")
            progress.step(f"Resetting {label}: {command}")
            # Where an address matches no card that it can open, tt-smi's library resets all that it sees.
            by_address = "{card}" in template and all(":" in chip.address for chip in named)
            visible = ",".join(chip.address for chip in named) if by_address else None
            code, said = _run(command, visible, _RESET_SECONDS)
        finally:
            claim.release()
    if code != 0:
        last = printable(said.rpartition("\n")[2])
        raise NotReady(
            f"`{command}` exited with {code}: {last or 'it gave no reason'}. Reset {label} yourself, or set "
            "TT_SMI_RESET_COMMAND to the command that your tt-smi needs."
        )
    progress.notice(f"Reset {label} with `{command}`.")


def _has_serial(chips: Sequence[Slot], other: Slot) -> bool:
    """Whether `other` is known to share a board with one of the chips, and not only suspected to."""
    return pci.attribute(other, "tt_serial") in {pci.attribute(chip, "tt_serial") for chip in chips}


def tt_smi_version() -> str | None:
    try:
        code, said = _run("tt-smi --version", None, _VERSION_SECONDS)
    except NotReady:
        return None
    found = re.search(r"^\d+\.\d+\S*", said, re.MULTILINE)
    return found[0] if found and code == 0 else None


def _default_command(chips: Sequence[Slot]) -> str:
    """Never a bare `tt-smi -r`: that resets every card of the host.

    A bare number is a node under /dev/tenstorrent to an old tt-smi, but a place in the order of addresses to
    a new one. So it is used only when the version is known to be old: an address cannot name a wrong card.
    """
    version = tt_smi_version()
    if version and tuple(map(int, re.findall(r"\d+", version)[:2])) < _TAKES_ADDRESSES:
        return "tt-smi -r {node}"
    if all(":" in chip.address for chip in chips):
        return "tt-smi -r {card}"
    return "tt-smi -r " + " ".join(f"/dev/tenstorrent/{chip.node.name}" for chip in chips)


def _run(command: str, visible: str | None, seconds: float) -> tuple[int | None, str]:
    """Its exit status and what it printed."""
    # The user's own TT_VISIBLE_DEVICES would renumber the cards.
    changed = {**os.environ, "TT_VISIBLE_DEVICES": visible}
    environment = {name: value for name, value in changed.items() if value is not None}
    with tempfile.TemporaryFile() as output:
        process = Guarded(["/bin/sh", "-c", command], environment, output)
        try:
            code = process.wait(seconds)
        except TimeoutError:
            raise NotReady(
                f"`{command}` did not end within {seconds} s. The host may need a reboot."
            ) from None
        finally:
            process.kill()
        output.seek(0)
        return code, output.read().decode(errors="replace").strip()
