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

_MOST_BYTES = 1 << 30
_LAUNCH_NOTHING = ("ttnn.allocate_tensor_on_device", "ttnn.deallocate", "ttnn.empty")


class _Given:
    """Notes the tensors that a call hands to ttnn. A kernel may be given one by its address alone."""

    def __init__(self, memory: tt.Memory) -> None:
        self._memory = memory
        self.made: set[Any] = set()
        """What was allocated during the call."""
        self._known = {_extent(each) for each in memory.allocated()}
        self.ops: list[str] = []
        """The first two that may launch a program."""
        self._addresses: set[int] = set()
        self._is_hidden = self._has_replayed = False

    def __call__(self, op: tt.Op) -> Any:
        addresses = op.addresses
        self._addresses |= addresses or set()
        self._is_hidden |= addresses is None
        if op.name not in _LAUNCH_NOTHING and len(self.ops) < 2:
            self.ops.append(op.name)
        self.note_allocations()
        with (
            self._memory.recording() as made
        ):  # op by op, or a long call's record would fill the host's memory
            result = op.run()
        self.made.update(made)
        self._known.update(map(_extent, made))
        return result

    def note_allocations(self) -> None:
        """Those that no op made, such as by a tensor's own methods."""
        new = [each for each in self._memory.allocated() if _extent(each) not in self._known]
        self.made.update(new)
        self._known.update(map(_extent, new))

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        execute_trace = ttnn.execute_trace  # it is no op

        def replay(*args: Any, **kwargs: Any) -> Any:
            self._has_replayed = True
            return execute_trace(*args, **kwargs)

        ttnn.execute_trace = replay
        try:
            with tt.around_ops(self):
                yield
        finally:
            ttnn.execute_trace = execute_trace

    @property
    def may_have_replayed(self) -> bool:
        """A trace writes to tensors that no op names, and to those that were freed since its capture."""
        return self._has_replayed or not self.ops

    def named(self, place: Place) -> bool:
        return place[1] in self._addresses

    def has(self, place: Place) -> bool:
        return self.named(place) or self._is_hidden or self.may_have_replayed


class Guard:
    def __init__(self, device: ttnn.MeshDevice) -> None:
        self._device = device
        self._memory = tt.Memory(device)
        self._space = FreeSpace(device, self._memory)
        self.restored: set[Place | None] = set()
        """In this case."""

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

        given = _Given(self._memory)
        try:
            with given.noting():
                result = call()
        except Exception:
            for snapshot in snapshots:
                if snapshot.change() is not None:
                    self._restore(call, snapshot)
            raise
        given.note_allocations()
        self._space.expect(made := list(given.made))
        returned = device_tensors({"its output": result})
        for snapshot in snapshots:
            if snapshot.place not in returned and (where := snapshot.change()) is not None:
                yield from self._changed(call, result, snapshot, where, given)
        if given.may_have_replayed:
            return

        beside = {each.place: (each.title, each.tensor) for each in snapshots if each.place} | returned
        for place, (title, tensor) in reversed(beside.items()):
            if place == place_of(tensor) and (place in returned or given.has(place)):
                allocation = self._memory.allocation_of(tensor)
                hits = list(self._space.hits(allocation, made, one_program=given.ops == ["ttnn.generic_op"]))
                if hits:
                    yield Hazard("stray_write", self._beside(title, allocation, hits))
                    break

    def _changed(
        self, call: Call, result: Any, snapshot: Snapshot, where: str, given: _Given
    ) -> Iterator[Hazard | Remark]:
        assert snapshot.place
        if given.has(snapshot.place) and _is_read_back(snapshot.place, call, result, self._memory):
            return
        self._restore(call, snapshot)
        if snapshot.place in device_tensors({"writes": call.variant.writes}):
            return
        if not given.has(snapshot.place):
            said = f"it wrote to {snapshot.title}, which it was not given: {where or 'in its padding'}"
            yield Hazard("stray_write", said)
        elif where:  # ttnn's own ops fill their input's padding
            said = f"it changed its input {snapshot.title}: {where}. That was restored"
            said += ". If it is meant, say so with Variant(writes=[...])"
            yield Hazard("changed_input", said) if call.strict else Remark(said)

    def _restore(self, call: Call, snapshot: Snapshot) -> None:
        if snapshot.place not in self.restored:
            self.restored.add(snapshot.place)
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


def _is_read_back(place: Place, call: Call, result: Any, memory: tt.Memory) -> bool:
    """The tensors that a `readback` reads are the call's output too."""
    if not call.variant.readback:
        return False
    with tt.around_ops(given := _Given(memory)):
        call.read(result)
    return given.named(place) or place in device_tensors({"readback": call.variant.readback})


def _extent(allocation: Any) -> tuple[str, int, int]:
    return allocation.memory, allocation.address, allocation.bank_bytes
