"""Stands around one call, and says what it wrote that it should not have."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe.plugin import Call, Hazard, Remark
from ttprobe_checks.guards.finding import Place, device_tensors, place_of
from ttprobe_checks.guards.snapshots import Snapshot, size_of
from ttprobe_checks.guards.space import FreeSpace, Hit
from ttprobe_checks.guards.uses import Uses

_MOST_BYTES = 1 << 30


class Guard:
    def __init__(self, device: ttnn.MeshDevice) -> None:
        self._device = device
        self._memory = tt.Memory(device)
        self._space = FreeSpace(device, self._memory)
        self._restored: set[Place | None] = set()
        self._traced = Uses()

    def around_case(self) -> contextlib.AbstractContextManager[None]:
        self._restored, self._traced = set(), Uses()
        return self._traced.of_traces()

    def around(self, call: Call) -> Iterator[Hazard | Remark]:
        variant = call.variant
        roots = {"tensors": call.tensors, "call": variant.call, "readback": variant.readback}
        held = device_tensors({**roots, "reset": variant.reset, "writes": variant.writes})
        snapshots, room = [], _MOST_BYTES
        for name, tensor in sorted(held.values(), key=lambda each: size_of(each[1])):
            if (room := room - size_of(tensor)) < 0:
                yield Remark(f"guards: tensors past the first {_MOST_BYTES >> 30} GiB were not guarded")
                break
            snapshots.append(Snapshot(name, tensor, self._memory))
        del held
        self._space.prepare([self._memory.allocation_of(each.tensor) for each in snapshots])

        uses = Uses()
        try:
            with self._memory.recording() as made, uses.of_a_call(), self._unfound(snapshots, room) as late:
                result = call()
        except Exception:
            for snapshot in snapshots:
                if snapshot.change() is not None:
                    self._restore(call, snapshot)
            raise
        self._space.expect(made := list(set(made)))
        snapshots += [each for each in late if each.is_older_than(made)]
        del late
        returned = device_tensors({"its output": result})
        declared = {*returned, *uses.written, *device_tensors({"writes": variant.writes})}
        if uses.may_have_replayed:
            declared |= self._traced.written
        yield from self._changes(call, result, snapshots, declared, uses)
        if uses.may_have_replayed:
            return

        beside = {each.place: (each.title, each.tensor) for each in snapshots if each.place} | returned
        for place, (title, tensor) in reversed(beside.items()):
            if place == place_of(tensor) and (place in returned or uses.may_name(place)):
                allocation = self._memory.allocation_of(tensor)
                hits = list(self._space.hits(allocation, made, one_program=uses.ops == ["ttnn.generic_op"]))
                if hits:
                    yield Hazard("stray_write", self._beside(title, allocation, hits))
                    break

    @contextlib.contextmanager
    def _unfound(self, found: list[Snapshot], room: int) -> Iterator[list[Snapshot]]:
        """Of older tensors that a custom kernel is given, though nothing of the probe's led to them."""
        late: list[Snapshot] = []
        older = self._memory.allocated()

        def look(op: tt.Op) -> Any:
            nonlocal room
            for number, tensor in enumerate(op.tensors if op.name.endswith("generic_op") else ()):
                if place_of(tensor) in (None, *(each.place for each in (*found, *late))):
                    continue
                if any(each.holds(tensor) for each in older) and (room := room - size_of(tensor)) >= 0:
                    with contextlib.suppress(RuntimeError):  # the call is capturing a trace
                        late.append(Snapshot(f"tensor {number} of {op.source}", tensor, self._memory))
            return op.run()

        with tt.around_ops(look):
            yield late

    def _changes(
        self, call: Call, result: Any, snapshots: list[Snapshot], declared: set[Place | None], uses: Uses
    ) -> Iterator[Hazard]:
        read_back = None
        for snapshot in snapshots:
            assert snapshot.place
            where = None if snapshot.place in declared else snapshot.change()
            if snapshot.place in declared or where is not None:
                self._restore(call, snapshot)
            if where is None:
                continue
            if not uses.may_name(snapshot.place):
                said = f"it wrote to {snapshot.title}, which it was not given: {where or 'in its padding'}"
                yield Hazard("stray_write", said)
            elif where:  # ttnn's own ops fill their input's padding
                read_back = read_back or _uses_of_readback(call, result)
                if not read_back.names(snapshot.place):
                    yield Hazard(
                        "changed_input",
                        f"it changed its input {snapshot.title}: {where}. If that is meant, as for a "
                        "kernel's scratch tensor, declare it with Variant(writes=[...])",
                    )

    def _restore(self, call: Call, snapshot: Snapshot) -> None:
        """Every call then starts from the same tensors, and none can pass on an earlier one's answer."""
        if snapshot.place not in self._restored:
            self._restored.add(snapshot.place)
            call.before_each_reset(snapshot.restore)

    def _beside(self, title: str, allocation: Any, hits: list[Hit]) -> str:
        def page(hit: Hit) -> int:
            return self._memory.page_at(allocation, hit.bank, hit.addresses.start) or 0

        first = min(hits, key=page)
        side = "before" if first.addresses.start < allocation.address else "past the end of"
        where = f"{first.addresses.start:#x} of {first.bank.name}"
        if self._device.get_num_devices() > 1:
            where += f" on chip {list(self._device.get_device_ids()).index(first.chip)}"
        if page(first) > 0:
            where += f", where page {page(first)} would be; its last is {allocation.pages - 1}"
        size = sum(len(hit.addresses) for hit in hits)
        return f"it wrote {size:,} bytes of the guard space {side} {title}, from {where}"


def _uses_of_readback(call: Call, result: Any) -> Uses:
    """The tensors that a `readback` reads are the call's output too."""
    uses = Uses()
    if call.variant.readback:
        with uses.of_a_readback():
            call.read(result)
    return uses
