"""ttnn's mock device, behind `probe check`: it validates, allocates and compiles, and runs nothing."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path

from ttprobe import Skip, Target, UsageError
from ttprobe.plugin import P150_DRAM_BANKS, P150_GRID, Setup, TtnnDevice, suggest
from ttprobe_mock.wiring import N300, P300, T3K, Wiring


@dataclass(frozen=True)
class Board:
    arch: str
    board_type: str
    type_code: int
    """The board's type as its id encodes it."""
    harvesting: dict[str, int]
    """Masks of the units that are fused off."""
    grid: tuple[int, int] | None = None
    """Of a Blackhole. The other boards are opened to tell, since their dispatch changes it."""
    dram_banks: int = P150_DRAM_BANKS
    patched: bool = False
    wiring: Wiring | None = None
    """Of a board or box with several chips."""


_P150 = Board(
    "blackhole",
    "p150",
    0x40,
    {"harvest_mask": 192, "eth_harvesting_mask": 288, "pcie_harvesting_mask": 2},
    P150_GRID,
)
_P100A_HARVESTING = {
    "harvest_mask": 192,
    "dram_harvesting_mask": 8,
    "eth_harvesting_mask": 16383,
    "pcie_harvesting_mask": 2,
}
BOARDS = {
    "p150": _P150,
    "p150-12x10": replace(_P150, grid=(12, 10), patched=True),
    "p100a": Board("blackhole", "p100", 0x43, _P100A_HARVESTING, P150_GRID, dram_banks=7),
    "n150": Board("wormhole_b0", "n150", 0x18, {"harvest_mask": 64}),
    "n300": Board("wormhole_b0", "n300", 0x14, {"harvest_mask": 65}, wiring=N300),
    "p300": replace(_P150, board_type="p300", type_code=0x44, wiring=P300),
    "t3k": Board("wormhole_b0", "n300", 0x14, {"harvest_mask": 65}, wiring=T3K),
}


class Mock(TtnnDevice):
    name = "mock"
    summary = "for `probe check`: validates, allocates and compiles, and runs nothing"
    computes = False

    def __init__(self, argument: str = "") -> None:
        super().__init__(argument.casefold() or "p150")
        if self.argument not in BOARDS:
            raise UsageError(f"There is no board {argument!r}. {suggest(argument, BOARDS)}")
        self._board = BOARDS[self.argument]

    def target(self, dispatch: str) -> Target | None:
        board = self._board
        if board.grid is None:
            return None
        if dispatch == "eth" and not board.patched:
            raise Skip(
                f"stock ttnn has no ETH dispatch on a {self.argument}. Use dispatch=worker, or "
                "--board p150-12x10 for a patched build"
            )
        return self.blackhole(board.grid, board.dram_banks)

    def default_dispatch(self) -> str:
        return "eth" if self._board.board_type == "n300" else "worker"

    def mesh_chips(self) -> int:
        return self._board.wiring.chips if self._board.wiring else 1

    def settle(self, wanted: Setup) -> Setup:
        # Slow dispatch frees the column that ETH dispatch would, and stock ttnn can open it.
        return super().settle(replace(wanted, dispatch="worker") if self._board.patched else wanted)

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str | None]:
        descriptor = scratch / "cluster_descriptor.yaml"
        # ttnn opens one chip of a p300 only if it sees the other, or is given a graph of its own.
        whole = bool(setup.mesh) or self._board.wiring is P300
        board = self._board
        if board.board_type == "n300" and setup.dispatch == "eth":
            # The mock checks a program against the grid of worker dispatch, whatever it was opened with.
            # With one row fused off in place of two, that is the 8x8 that ETH dispatch has on the card.
            board = replace(board, harvesting=BOARDS["n150"].harvesting)
        descriptor.write_text(_descriptor_text(board, whole))
        return {
            **super().environment(setup, scratch),
            "TT_METAL_MOCK_CLUSTER_DESC_PATH": str(descriptor),
            "TT_METAL_SLOW_DISPATCH_MODE": "1" if self._board.patched else None,
        }


def _descriptor_text(board: Board, whole: bool = False) -> str:
    """All the chips, or one; of an n300, the one that is on the PCI bus. JSON is valid YAML."""
    masks = dict.fromkeys(("dram_harvesting_mask", "eth_harvesting_mask", "pcie_harvesting_mask"), 0)
    if whole and board.wiring:
        harvesting = {"noc_translation": True, **masks, **board.harvesting}
        return json.dumps(board.wiring.descriptor(board.arch, board.board_type, board.type_code, harvesting))
    return json.dumps(
        {
            "arch": {0: board.arch},
            "chips": {} if board.arch == "blackhole" else {0: [0, 0, 0, 0]},
            "chip_unique_ids": {0: 1},
            "ethernet_connections": [],
            "chips_with_mmio": [{0: 0}],
            "harvesting": {0: {"noc_translation": True, **masks, **board.harvesting}},
            "boards": [
                [{"board_id": board.type_code << 36}, {"board_type": board.board_type}, {"chips": [0]}]
            ],
            "asic_locations": {0: 0},
            "chip_to_bus_id": {0: "0x01"},
        }
    )
