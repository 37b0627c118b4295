"""Makes a call with the server's checks on, op by op. Only the worker imports this."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection
from typing import Any

from ttprobe import tt
from ttprobe.plugin import Call
from ttprobe_wolfpine import exchange
from ttprobe_wolfpine.bounds import Tensors
from ttprobe_wolfpine.exchange import Checked, CheckOrder, Fault
from ttprobe_wolfpine.session import WolfpineSession

_MOST_FAULTS = 1000
_MOST_TRIALS = 6
_WRONG_WHATEVER_THE_OUTPUT = ("stray_write", "misaligned")
_END_OF_L1 = 1 << 21

Suspect = tuple[int, str, int]
"""The number of a launch in the call, the kind of fault, and the index of a circular buffer."""


class CheckedCall:
    def __init__(self, call: Call, zeroed: Collection[Suspect] = ()) -> None:
        assert isinstance(call.session, WolfpineSession)
        self._call, self._zeroed = call, zeroed
        self._scratch, self._memory = call.session.scratch, call.session.memory
        self._session, self._launches = call.session, 0
        self.faults: list[Fault] = []
        self.risks: list[Fault] = []
        """Of ttnn's own ops, which did no harm."""
        self.races: list[Fault] = []
        """Of ttnn's own ops, in which data came late or was overwritten. It may have been of no use."""
        self.suspects: dict[Suspect, list[Fault]] = {}
        self.has_unknown_kernels = False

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
        order = CheckOrder(
            floor=lowest if is_custom else None,  # other ops allocate as they go
            zeroed=[(launch - self._launches, kind, index) for launch, kind, index in self._zeroed],
        )
        (self._scratch / exchange.CHECK).write_text(json.dumps(order))
        try:
            with memory.recording() as made:
                result = op.run()
                self._session.elapsed()  # a launch runs only once the host waits for it
        finally:
            (self._scratch / exchange.CHECK).unlink()
            launches: list[Checked] = list(exchange.take(self._scratch / exchange.CHECKED))
        known = Tensors(memory, [*allocations, *made], titles, op.addresses if is_custom else None)
        for launch, checked in enumerate(launches, self._launches):
            for fault in (*checked["faults"], *known.faults(checked["accesses"], has_scratch=not is_custom)):
                is_usual = fault["kind"] == "ended_in_flight" and not is_custom
                if not (is_usual or known.excuse(fault)):
                    is_sure = is_custom or fault["kind"] in _WRONG_WHATEVER_THE_OUTPUT
                    (self.faults if is_sure else self.races if fault["did_harm"] else self.risks).append(
                        fault
                    )
            for fault in checked["suspects"]:
                is_usual = fault["kind"] == "stale" and not is_custom  # ttnn's kernels push pages again
                if not (is_usual or known.excuse(fault)) and len(self.suspects) < _MOST_FAULTS:
                    self.suspects.setdefault((launch, fault["kind"], fault["buffer"]), []).append(fault)
            self.has_unknown_kernels |= checked["unknown_kernels"]
        self._launches += len(launches)
        del self.faults[_MOST_FAULTS:], self.races[_MOST_FAULTS:], self.risks[1:]
        return result


class Suspects:
    """Unwritten data that a variant read. Many right kernels do that, and then drop what came of it."""

    def __init__(self) -> None:
        self._found: dict[Suspect, list[Fault]] = {}
        self._has_faults = False
        self.races: list[Fault] = []

    def add(self, checked: CheckedCall) -> None:
        self._found, self.races = checked.suspects, self.races or checked.races
        self._has_faults |= bool(checked.faults)

    def shown(self, call: Call) -> list[Fault]:
        """Those on which the output depends: it changes with what they hold, and otherwise repeats."""
        if self._has_faults or not self._found:
            return []
        zeros, usual = self._output(call, self._found), self._output(call, ())
        if zeros == usual or zeros != self._output(call, self._found):
            return []
        if len(self._found) == 1:
            return next(iter(self._found.values()))
        whole_pages_first = sorted(
            self._found, key=lambda each: " a page " not in self._found[each][0]["text"]
        )
        for suspect in whole_pages_first[:_MOST_TRIALS]:
            if self._output(call, self._found.keys() - {suspect}) != zeros:
                return self._found[suspect]
        return []

    def _output(self, call: Call, zeroed: Collection[Suspect]) -> bytes:
        result = CheckedCall(call, zeroed).make(reset=True)
        return hashlib.sha256(b"".join(values.tobytes() for values in call.read(result))).digest()


def _title(tensor: Any) -> str:
    return f"its {'x'.join(map(str, tensor.shape))} {tensor.dtype.name.lower()} tensor"
