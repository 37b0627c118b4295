"""Chooses which of the tensors between a script's ops go from DRAM to L1."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from ttprobe_ops.model.tuning.orders import Changes, Placement, owner_of

_FRAGMENTATION = 2
"""Circular buffers must lie below every tensor, so the holes between tensors are lost to them too."""


@dataclass(frozen=True)
class Step:
    """One call, and what ttnn says of it with its inputs in L1. Sizes are on each core."""

    key: str
    reads: list[Hashable]
    writes: list[Hashable]
    """Tensors, by their memory. Some that it reads may be among them."""
    size: int
    """What its new tensors would take in L1."""
    to_l1: Changes | None
    """What puts its outputs in L1: nothing if they follow its first input, and None if nothing can."""
    to_stay: Changes | None
    """Likewise, what leaves its outputs as they were."""
    room: int
    room_if_moved: int
    """What its own buffers leave free: as it is, and with its tensors in L1."""


@dataclass
class Group:
    """Calls whose outputs move together, since one gives a view of another's, or follows it."""

    keys: set[str]
    readers: set[str] = field(default_factory=set)


class Flow:
    """The tensors that a script's ops hand each other."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._makers: dict[Hashable, int] = {}
        self._ends: dict[Hashable, int] = {}

    def add(self, step: Step) -> None:
        for tensor in step.writes:
            if tensor not in step.reads:
                self._makers[tensor] = len(self._steps)
        self._steps.append(step)

    def free(self, tensors: Iterable[Hashable]) -> None:
        self._ends |= dict.fromkeys(tensors, len(self._steps))

    def plan(self) -> list[Group]:
        """Those that are used the most for the time that they hold L1 get it first."""
        chosen: list[Group] = []
        groups = [group for group in self._groups() if self._is_passing(group)]
        for group in sorted(groups, key=self._worth, reverse=True):
            if self._fits([*chosen, group]):
                chosen.append(group)
        return chosen

    def changes(self, groups: Sequence[Group]) -> Placement:
        """For each call that makes or reads their tensors."""
        moved, touched = _keys(groups)
        found: Placement = defaultdict(dict)
        for step in self._steps:
            if step.key in touched:
                changes = (step.to_l1 if step.key in moved else step.to_stay) or {}
                key, reshard = owner_of(step.key)
                found[key] |= {reshard or name: code for name, code in changes.items()}
        return {key: changes for key, changes in found.items() if changes}

    def _maker(self, tensor: Hashable) -> str | None:
        return self._steps[self._makers[tensor]].key if tensor in self._makers else None

    def _groups(self) -> list[Group]:
        """None stands for all that cannot move, such as what is uploaded."""
        together: dict[str | None, set[str | None]] = {step.key: {step.key} for step in self._steps}
        together[None] = {None}
        for step in self._steps:
            shared = [tensor for tensor in step.reads if tensor in step.writes]
            ties = [*map(self._maker, shared or (step.reads[:1] if step.to_l1 == {} else ()))]
            for other in [*ties, None] if step.to_l1 is None else ties:
                if other not in together[step.key]:
                    union = together[step.key] | together[other]
                    together |= dict.fromkeys(union, union)
        distinct = {id(keys): keys for keys in together.values() if None not in keys}
        groups = [Group({key for key in keys if key}) for keys in distinct.values()]
        group_of: dict[str | None, Group] = {key: group for group in groups for key in group.keys}
        for step in self._steps:
            for group in filter(None, map(group_of.get, map(self._maker, step.reads))):
                group.readers.add(step.key)
        return groups

    def _lives(self, keys: set[str]) -> dict[int, int | None]:
        """The place of each call that makes tensors -> where the last of them is freed, if it is."""
        ends: dict[int, list[int]] = defaultdict(list)
        for tensor, start in self._makers.items():
            if self._steps[start].key in keys:
                ends[start].append(self._ends.get(tensor, 0))
        return {start: max(own) if all(own) else None for start, own in ends.items()}

    def _is_passing(self, group: Group) -> bool:
        """What the script keeps would fill L1 in a longer run. Only the last one may outlast its ops."""
        lives = self._lives(group.keys)
        kept = Counter(self._steps[start].key for start, end in lives.items() if end is None)
        return any(lives.values()) and max(kept.values(), default=0) <= 1

    def _worth(self, group: Group) -> float:
        uses = sum(step.key in group.keys or step.key in group.readers for step in self._steps)
        return uses / sum((end or len(self._steps)) - start for start, end in self._lives(group.keys).items())

    def _fits(self, groups: Sequence[Group]) -> bool:
        moved, touched = _keys(groups)
        growth: Counter[int] = Counter()
        for start, end in self._lives(moved).items():
            growth[start] += self._steps[start].size
            growth[end or len(self._steps)] -= self._steps[start].size
        held = 0
        for place, step in enumerate(self._steps):
            held += growth[place]
            if step.key in touched - moved and step.to_stay is None:
                return False
            if held and _FRAGMENTATION * held > (step.room_if_moved if step.key in touched else step.room):
                return False
        return True


def _keys(groups: Sequence[Group]) -> tuple[set[str], set[str]]:
    """Those whose outputs move, and those together with their readers."""
    moved = {key for group in groups for key in group.keys}
    return moved, moved.union(*(group.readers for group in groups))
