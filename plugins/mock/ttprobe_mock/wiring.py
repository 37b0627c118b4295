"""How the chips of a board or a box are linked, for the mock's cluster descriptor.

The places and the linked channels follow tt-umd's example descriptors of real machines.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Wiring:
    boards: tuple[tuple[int, int], ...]
    """The two chips of each board."""
    on_the_bus: int
    """The chips below this number have a PCI address."""
    links: tuple[tuple[int, int, int, int], ...]
    """Chip, channel, chip, channel. The next channel of each chip is linked too."""
    places: tuple[tuple[int, int], ...] = ()
    """Each Wormhole's (x, y) in the Ethernet firmware's routing."""

    @property
    def chips(self) -> int:
        return 2 * len(self.boards)

    def descriptor(
        self, arch: str, board_type: str, type_code: int, harvesting: dict[str, Any]
    ) -> dict[str, Any]:
        chips = range(self.chips)
        # The second chip of a p300 uses the other of its two PCIe cores.
        second = {**harvesting, "pcie_harvesting_mask": 1} if arch == "blackhole" else harvesting
        return {
            "arch": dict.fromkeys(chips, arch),
            "chips": {chip: [x, y, 0, 0] for chip, (x, y) in enumerate(self.places)},
            "chip_unique_ids": {chip: chip + 1 for chip in chips},
            "ethernet_connections": [
                [{"chip": one, "chan": near + step}, {"chip": other, "chan": far + step}]
                for one, near, other, far in self.links
                for step in (0, 1)
            ],
            "chips_with_mmio": [{chip: chip} for chip in range(self.on_the_bus)],
            "harvesting": {
                chip: own
                for pair in self.boards
                for chip, own in zip(pair, (harvesting, second), strict=True)
            },
            "boards": [
                [{"board_id": type_code << 36 | serial}, {"board_type": board_type}, {"chips": pair}]
                for serial, pair in enumerate(self.boards)
            ],
            "asic_locations": {chip: pair.index(chip) for pair in self.boards for chip in pair},
            # ttnn numbers trays by these, and takes 0x01 and 0x02 for one tray.
            "chip_to_bus_id": {chip: hex(0x10 + chip % self.on_the_bus) for chip in chips},
        }


P300 = Wiring(((0, 1),), 2, ((0, 2, 1, 8),))
N300 = Wiring(((0, 1),), 1, ((0, 8, 1, 0),), ((0, 0), (1, 0)))
T3K = Wiring(
    ((0, 4), (1, 5), (2, 6), (3, 7)),
    4,
    (
        *((chip, 8, chip + 4, 0) for chip in range(4)),
        *((0, 6, 2, 6), (0, 14, 1, 14), (1, 0, 3, 0), (2, 14, 3, 14), (4, 6, 5, 6), (6, 6, 7, 6)),
    ),
    ((1, 0), (1, 1), (2, 0), (2, 1), (0, 0), (0, 1), (3, 0), (3, 1)),
)
