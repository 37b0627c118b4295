"""The mesh graph descriptor with which ttnn opens one chip of a board, or a mesh."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ttprobe_card import pci
from ttprobe_card.pci import Slot

VARIABLE = "TT_MESH_GRAPH_DESC_PATH"
_ONE_BLACKHOLE = "tt_metal/fabric/mesh_graph_descriptors/p150_mesh_graph_descriptor.textproto"
_BLACKHOLE_ID = "0xb140"


def for_one_chip(chip: Slot, ttnn_root: Path) -> str | None:
    """ttnn knows no cluster of half a p300, and must be told. For other boards it finds its own."""
    if (own := os.environ.get(VARIABLE)) and _is_of_one_chip(Path(own)):
        return own
    board = pci.attribute(chip, "tt_card_type") or "unknown"
    # Any lone Blackhole fits this descriptor, so it also serves one that does not tell its board.
    if board.startswith("p300") or (
        board == "unknown" and pci.attribute(chip, "device/device") == _BLACKHOLE_ID
    ):
        return str(ttnn_root / _ONE_BLACKHOLE)
    return None


def for_a_mesh() -> str | None:
    """The user's own, unless it is of one chip. Without one, ttnn finds the links itself."""
    own = os.environ.get(VARIABLE)
    return own if own and not _is_of_one_chip(Path(own)) else None


def _is_of_one_chip(path: Path) -> bool:
    try:
        text = re.sub("#.*", "", path.read_text(errors="replace"))
    except OSError:
        return False
    shapes = re.findall(r"device_topology\s*:?\s*\{\s*dims\s*:\s*\[([^]]*)\]", text)
    return len(shapes) == 1 and set(re.findall(r"\d+", shapes[0])) == {"1"}
