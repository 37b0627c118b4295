"""Makes a call with the simulator's checks on, op by op. Only the worker imports this."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ttprobe import tt
from ttprobe.plugin import POISON, Call
from ttprobe_sim.findings import Checked, Fault, Instruction
from ttprobe_sim.library import CheckOrder
from ttprobe_sim.sanitizer.arguments import given_arguments
from ttprobe_sim.sanitizer.bounds import Tensors
from ttprobe_sim.session import SimSession

_END_OF_L1 = 1 << 21

Suspect = tuple[int, str, int]
"""The number of a launch in the call, the kind of fault, and the index of a circular buffer."""


class Found(NamedTuple):
    """In one launch."""

    checked: Checked
    """Without what the tensors excuse, and with the accesses that left them among its faults."""
    is_custom: bool


class CheckedCall:
    def __init__(
        self, call: Call, zeroed: Collection[Suspect] = (), slow: tuple[int, Instruction] | None = None
    ) -> None:
        """`slow` is the number of a launch, and an instruction that is to be slow in it."""
        assert isinstance(call.session, SimSession)
        self._call, self._zeroed, self._slow = call, zeroed, slow
        self._session, self._library, self._memory = call.session, call.session.library, call.session.memory
        self.launches: list[Found] = []

    def make(self, *, reset: bool = False) -> Any:
        if reset:
            self._call.reset()
        with tt.around_ops(self._check):
            return self._call(reset=False)

    def _check(self, op: tt.Op) -> Any:
        if not self._session.is_calling:  # it is another instrument's
            return op.run()
        memory, is_custom = self._memory, op.name == "ttnn.generic_op"
        tensors = [each for each in op.tensors if each.is_allocated() and each.device()]
        own = {memory.allocation_of(each): _title(each) for each in tensors}
        titles = {(each.memory, each.address): title for each, title in own.items()}
        allocations = [
            *own,
            *(each for each in memory.allocated() if (each.memory, each.address) not in titles),
        ]
        lowest = min((each.address for each in allocations if each.memory == "L1"), default=_END_OF_L1)
        self._session.wait()
        self._library.give_arguments(list(given_arguments(op)))
        self._library.check(self._orders(lowest if is_custom else 0))  # other ops allocate as they go
        try:
            with memory.recording() as made:
                result = op.run()
                launches = [launch["checked"] for launch in self._session.wait()]
        finally:
            self._library.check([])
        known = Tensors(memory, [*allocations, *made], titles, op.addresses if is_custom else None)
        for number, checked in enumerate(launches):
            for found in (checked["faults"], checked["suspects"], checked["races"], checked["clues"]):
                found[:] = [fault for fault in found if not known.excuse(fault)]
            checked["faults"] += self._strays(number, checked, known, has_scratch=not is_custom)
            checked["accesses"] = []
            self.launches.append(Found(checked, is_custom))
        return result

    def _orders(self, floor: int) -> list[CheckOrder]:
        """For the op's launches: up to the last that is to differ, and one for all after it."""
        poison = int.from_bytes((4 * POISON)[:4], "little")
        slow = dict([self._slow] if self._slow else [])

        def order(launch: int) -> CheckOrder:
            unwritten, stale = (
                sum(1 << index for *which, index in self._zeroed if which == [launch, kind])
                for kind in ("unwritten", "stale")
            )
            return CheckOrder(floor, poison, unwritten, stale, tuple(slow.get(launch, ())))

        first = len(self.launches)
        last = max([first - 1, *slow, *(launch for launch, _, _ in self._zeroed)])
        return [order(launch) for launch in range(first, last + 2)]

    def _strays(self, launch: int, checked: Checked, known: Tensors, *, has_scratch: bool) -> Iterator[Fault]:
        for number, access in enumerate(checked["accesses"]):
            if known.fault(access, has_scratch=has_scratch):
                by_core = self._library.accesses_by_core(launch, number)
                yield from filter(None, (known.fault(each, has_scratch=has_scratch) for each in by_core))


def _title(tensor: Any) -> str:
    return f"its {'x'.join(map(str, tensor.shape))} {tensor.dtype.name.lower()} tensor"
