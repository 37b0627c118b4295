"""What the driver tells of a chip that bears on a time."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ttprobe.plugin import CLOCK_FILES, read_number
from ttprobe_card import pci
from ttprobe_card.pci import Slot


def facts(chips: Sequence[Slot]) -> dict[str, str]:
    """Fields of a record's `device`. Where the chips differ, each value is listed."""
    each = [_facts_of(chip) for chip in chips]
    values = {name: dict.fromkeys(filter(None, (found[name] for found in each))) for name in each[0]}
    return {name: ", ".join(found) for name, found in values.items() if found}


def _facts_of(chip: Slot) -> dict[str, str | None]:
    speed, width = (pci.attribute(chip, f"device/current_link_{name}") for name in ("speed", "width"))
    limits = [read_number(path) for path in pci.folder(chip).glob("device/hwmon/hwmon*/power1_max")]
    driver = None
    with contextlib.suppress(OSError):
        driver = (pci.ROOT / "sys/module/tenstorrent/version").read_text().strip()
    return {
        "board": pci.attribute(chip, "tt_card_type"),
        "firmware": pci.attribute(chip, "tt_fw_bundle_ver"),
        "driver": driver,
        "pcie": f"{speed} x{width}" if speed and width else None,
        "power_limit": f"{limits[0] / 1e6:g} W" if limits and limits[0] else None,
    }


def clock_environment(chips: Sequence[Slot]) -> dict[str, str]:
    return {CLOCK_FILES: "\n".join(str(pci.folder(chip) / "tt_aiclk") for chip in chips)}
