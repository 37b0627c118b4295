"""The most promising of a matmul's legal configs. A model-size matmul can have 100,000 legal ones."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator

from ttprobe_matmul.space import cost, families
from ttprobe_matmul.space.families import Wanted
from ttprobe_matmul.space.nouns import FAMILIES, Chip, Config, Matmul, Pair, parts

_RESERVED_SHARE = 25
"""One place in so many is kept for each family."""
_SMALL_SUBBLOCK = 1.25
"""The handicap of a subblock that a larger one contains, lest near copies of one config fill the list."""


def legal(matmul: Matmul, chip: Chip, wanted: Wanted) -> Iterator[Config]:
    for split in families.splits(matmul, chip, wanted):
        for config in families.blockings(matmul, split, chip, wanted):
            for subblock in families.subblocks(matmul, config, wanted):
                yield config._replace(subblock=subblock)


def shortlist(matmul: Matmul, chip: Chip, wanted: Wanted, most: int) -> list[Config]:
    """The cheapest by estimate, first. The estimate is rough, so each family keeps its best in any case."""
    splits = sorted(families.splits(matmul, chip, wanted), key=lambda split: cost.least_cycles(matmul, split))
    kept_for_each = min(parts(most, _RESERVED_SHARE), most // len(FAMILIES))
    own: dict[str, _Cheapest] = {family: _Cheapest(kept_for_each) for family in FAMILIES}
    overall = _Cheapest(most)
    for split in splits:
        lists = own[split.family], overall
        if cost.least_cycles(matmul, split) > max(each.limit for each in lists):
            continue
        for blocking in families.blockings(matmul, split, chip, wanted):
            subblocks = families.subblocks(matmul, blocking, wanted)
            for subblock in subblocks:
                config = Config(*blocking[:-1], subblock)
                score = cost.cycles(matmul, config, chip)
                if subblock == subblocks[0] and score > max(each.limit for each in lists):
                    break  # smaller subblocks gain too little to bring it back
                for each in lists:
                    each.offer(score * (_SMALL_SUBBLOCK if _is_within(subblock, subblocks) else 1), config)
    reserved = itertools.chain.from_iterable(each.configs() for each in own.values())
    chosen = list(dict.fromkeys([*reserved, *overall.configs()]))[:most]
    return sorted(chosen, key=lambda config: (cost.cycles(matmul, config, chip), config))


def _is_within(subblock: Pair, others: tuple[Pair, ...]) -> bool:
    return any(h % subblock[0] == 0 and w % subblock[1] == 0 and (h, w) != subblock for h, w in others)


class _Cheapest:
    def __init__(self, room: int) -> None:
        self._room = room
        self._heap: list[tuple[float, Config]] = []
        self.limit = float("inf") if room else 0.0
        """The score that a config must beat to get in."""

    def offer(self, score: float, config: Config) -> None:
        if score < self.limit:
            push = heapq.heappush if len(self._heap) < self._room else heapq.heappushpop
            push(self._heap, (-score, config))
            if len(self._heap) == self._room:
                self.limit = -self._heap[0][0]

    def configs(self) -> list[Config]:
        return [config for _, config in sorted(self._heap, reverse=True)]
