"""Which DRAM bank serves which column of `cmm_linear`'s cores, and which cores send.

A bank is fastest when one core reads it from start to end. So where the columns outnumber the banks, each
bank has one reader, and that relays a part of what it reads to a column which has no bank.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_MOST_SOURCES = 4
"""A column counts what each of its sources has relayed in one byte of a semaphore."""
BLACKHOLE_READERS = {1: 0, 3: 3, 0: 5, 2: 5, 6: 5, 7: 4, 5: 1, 4: 2}
"""Blackhole's banks, from the leftmost columns of cores to the rightmost, and the row that reads each.

Answers go rightwards along their bank's row, from the left edge or from the middle. So those of banks 0 and
4, which have the same row, never share a link. The odd banks' rows are among the cores. Each is read from
there, where its answers meet one row's activations and not two rows'. The other rows were tuned. The banks'
places are from tt-metal's blackhole_140_arch.yaml.
"""


class Run(NamedTuple):
    """The tiles of a column's block that lie in one bank. A bank has a row of tiles for each block."""

    bank: int
    first: int
    tiles: int


class Column(NamedTuple):
    """In the order of cmm_plan.hpp."""

    sender_m: int
    sources: int = 0
    relay_n: int = 0
    """The column to which it relays the tiles that lie before its own."""
    relay_first: int = 0
    """Their place in that column's block."""


class Share(NamedTuple):
    """Where a column's blocks lie."""

    runs: tuple[Run, ...]
    is_relayed: bool = False
    """Whether the columns just before it read them, one run each. They then lie one row early, to make up for
    the relay's time, and the first lies in the last row."""


def divide(n_cores: int, block: int, banks: Sequence[int]) -> tuple[Share, ...]:
    """Share the banks among the columns' blocks of that many tiles."""
    if not len(banks) < n_cores <= 2 * len(banks):
        return _evenly(n_cores, block, banks)
    shares: list[Share] = []
    for places in _ranges(len(banks), n_cores - len(banks)):
        team = banks[places.start : places.stop]
        sources = team[-min(block, _MOST_SOURCES) :]
        parts = dict(zip(sources, map(len, _ranges(block, len(sources))), strict=True))
        shares += [Share((Run(bank, parts.get(bank, 0), block),)) for bank in team]
        shares.append(Share(tuple(Run(bank, 0, tiles) for bank, tiles in parts.items()), is_relayed=True))
    return tuple(shares)


def relayed_tiles(shares: Sequence[Share]) -> int:
    """The most that one core relays of a block."""
    return max((run.tiles for share in shares if share.is_relayed for run in share.runs), default=0)


def reading(shares: Sequence[Share], m_cores: int) -> list[Column]:
    """Columns that each read their own blocks. From the last row, NoC 1 need not go round the chip."""
    return [Column(m_cores - 1, len(share.runs) * share.is_relayed) for share in shares]


def relaying(shares: Sequence[Share], m_cores: int, readers: Mapping[int, int]) -> list[Column]:
    """Columns that relay. `readers` has the row for each bank that should not be read from the last."""
    columns: list[Column] = []
    for n, (runs, is_relayed) in enumerate(shares):
        if not is_relayed:
            columns.append(Column(min(readers.get(runs[0].bank, m_cores), m_cores - 1)))
            continue
        firsts = itertools.accumulate((run.tiles for run in runs), initial=0)
        for source, first in zip(range(n - len(runs), n), firsts, strict=False):
            columns[source] = columns[source]._replace(relay_n=n, relay_first=first)
        columns.append(Column(columns[-1].sender_m, len(runs)))
    return columns


def senders(columns: Sequence[Column], m_cores: int) -> tuple[list[Column], list[int]]:
    """The columns, and for each row the column of the core that sends its activations.

    One core cannot keep up with both. It is the one just before a sender of weights, if the row has any.
    Else it is in a column with few, since their fetching holds up its weights.
    """
    columns, chosen = list(columns), list[int]()
    if min(m_cores, len(columns)) > 1 and len({column.sender_m for column in columns}) == 1:
        columns[0] = columns[0]._replace(sender_m=(columns[0].sender_m - 1) % m_cores)
    for m in range(m_cores):
        busy = [column.sender_m == m for column in columns]
        ranks = [(busy[n], not follows, chosen.count(n)) for n, follows in enumerate([*busy[1:], busy[0]])]
        chosen.append(ranks.index(min(ranks)))
    return columns, chosen


def _ranges(count: int, parts: int) -> list[range]:
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def _evenly(n_cores: int, block: int, banks: Sequence[int]) -> tuple[Share, ...]:
    def runs(own: range) -> tuple[Run, ...]:
        return tuple(
            Run(bank, tiles.start - row.start, len(tiles))
            for bank, row in zip(banks, _ranges(n_cores * block, len(banks)), strict=True)
            if (tiles := range(max(row.start, own.start), min(row.stop, own.stop)))
        )

    return tuple(Share(runs(own)) for own in _ranges(n_cores * block, n_cores))
