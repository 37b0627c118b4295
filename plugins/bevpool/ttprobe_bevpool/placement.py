"""Which cores receive, and which NoC leads to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

_HOP_DOWN, _SAME_COLUMN, _SAME_ROW, _PORT_ROW = 3, 3, 1, 8
"""What speaks against a core as a receiver, in hops along a row. Tuned on the simulator."""


class Chip(NamedTuple):
    """Cores are numbered row by row. NoC 0 runs right and then down, and NoC 1 up and then left."""

    columns: Sequence[int]
    """The NoC's x of each column of cores."""
    rows: Sequence[int]
    ports: Sequence[int]
    """For each bank of DRAM, the core beside its port on NoC 1."""

    @property
    def cores(self) -> int:
        return len(self.columns) * len(self.rows)

    def on_noc(self, core: int) -> int:
        row, column = divmod(core, len(self.columns))
        return self.rows[row] << 6 | self.columns[column]

    def right_and_down(self, start: int, end: int) -> tuple[int, int]:
        width = len(self.columns)
        return (end - start) % width, (end // width - start // width) % len(self.rows)


def place_receivers(chip: Chip, share: float) -> list[list[int]]:
    """Each bank's receivers. With fewer receivers than banks, each serves several.

    They are near their bank, so that a full bank holds up few writes to others. Partial sums arrive along a
    receiver's column or row, so the receivers are spread over those, and kept out of the banks' busy rows.
    """
    count = min(max(round(chip.cores * share), 1), chip.cores - 1)
    if count < len(chip.ports):
        return [[bank % count] for bank in range(len(chip.ports))]
    free = list(range(chip.cores))
    by_bank: list[list[int]] = [[] for _ in chip.ports]

    def cost(port: int, core: int) -> int:
        right, down = chip.right_and_down(port, core)
        others = [chip.right_and_down(core, other) for own in by_bank for other in own]
        crowding = sum(_SAME_COLUMN * (x == 0) + _SAME_ROW * (y == 0) for x, y in others)
        is_in_port_row = any(chip.right_and_down(each, core)[1] == 0 for each in chip.ports)
        return right + _HOP_DOWN * down + crowding + _PORT_ROW * is_in_port_row

    for _ in range(count // len(chip.ports)):
        for port, own in zip(chip.ports, by_bank, strict=True):
            own.append(min(free, key=partial(cost, port)))
            free.remove(own[-1])
    return by_bank


def on_first_noc(chip: Chip, sender: int, receivers: list[int]) -> set[int]:
    """Given each write's receiver: those that NoC 0 reaches soonest, up to half of the writes."""

    def detour(receiver: int) -> int:
        return sum(chip.right_and_down(sender, receiver)) - sum(chip.right_and_down(receiver, sender))

    writes = Counter(receivers)
    chosen, before = set(), 0
    for receiver in sorted(writes, key=detour):
        if 2 * before + writes[receiver] <= len(receivers):
            chosen.add(receiver)
        before += writes[receiver]
    return chosen
