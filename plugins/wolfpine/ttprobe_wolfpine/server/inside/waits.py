"""Says who waits for what in a deadlock, and who should have supplied it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ttprobe_wolfpine.exchange import Fault
from ttprobe_wolfpine.server.inside.buffers import POPPED, PUSHED, counter_at
from ttprobe_wolfpine.server.inside.processors import Watched
from ttprobe_wolfpine.server.inside.threads import MATH, PACK, UNPACK
from ttprobe_wolfpine.server.inside.watcher import Watcher
from ttprobe_wolfpine.server.riscv.ports import NOC_REGISTERS, TENSIX_SEMAPHORES
from ttprobe_wolfpine.server.riscv.processor import Place
from ttprobe_wolfpine.server.riscv.waiting import Loop, Poll, loop_of

_LOOP, _DATA, _ROOM, _COUNT, _SEMAPHORE, _NOC, _TENSIX = range(7)
_REGISTERS_COMMITTED = TENSIX_SEMAPHORES.start + 4
_NEEDS: dict[tuple[int, int | None], str] = {  # by the thread that waits, and the one that it waits for
    (UNPACK, MATH): "for math to free the source registers",
    (MATH, UNPACK): "for the unpacker's operands",
    (MATH, PACK): "for the packer to release the destination registers",
    (PACK, MATH): "for math to commit the destination registers",
}


def deadlock_faults(watchers: Sequence[Watcher]) -> list[Fault]:
    """First the waits that no other explains, then those in a circle, then those that follow from these."""
    waits = [wait for watcher in watchers for wait in _waits(watcher, watchers)]
    awaited: dict[Watched, set[Watched]] = defaultdict(set)
    for wait in waits:
        awaited[wait.processor.leader].update([wait.supplier.leader] if wait.supplier else ())
    held_from_outside = {wait.processor.leader for wait in waits if wait.need != _TENSIX}

    unsignalled = {wait.processor.leader for wait in waits if wait.need == _SEMAPHORE and not wait.supplier}

    def leads_to(start: Watched, end: Watched) -> bool:
        reached, edge = {start}, {start}
        while edge := {other for each in edge for other in awaited.get(each, ())} - reached:
            reached |= edge
        return end in reached

    def rank(wait: _Wait) -> tuple[int, bool, int]:
        own, compute = wait.processor.leader, wait.processor.watcher.compute[0]
        if wait.need == _TENSIX:
            depth = 3 if own in held_from_outside else 0
        elif wait.need == _SEMAPHORE and not wait.supplier:  # who should have signalled may itself be waiting
            depth = 1
        elif wait.supplier and wait.supplier.leader in awaited:
            may_await_it = wait.need == _COUNT and wait.supplier.leader in unsignalled
            depth = 1 if may_await_it or leads_to(wait.supplier.leader, own) else 2
        else:  # a buffer that no kernel has touched may be one that the compute kernel has not got to
            is_untouched = not wait.supplier and wait.need in (_DATA, _ROOM)
            depth = 2 if is_untouched and own is not compute and compute in awaited else 0
        return depth, wait.has_moved, wait.need

    return [
        Fault(
            kind="deadlock",
            text=wait.text,
            sites=[wait.processor.site(wait.place), *wait.sites],
            processor=wait.processor.title,
            cores=[wait.processor.watcher.name],
        )
        for wait in sorted(waits, key=rank)
    ]


class _Wait(NamedTuple):
    processor: Watched
    place: Place
    need: int
    text: str
    supplier: Watched | None = None
    sites: tuple[Any, ...] = ()
    has_moved: bool = False


def _waits(watcher: Watcher, everyone: Sequence[Watcher]) -> Iterator[_Wait]:
    for processor in watcher.processors:
        if processor.returns_to and (loop := loop_of(processor)):
            yield from _in_a_loop(processor, loop, everyone)
        elif processor in watcher.compute:
            thread = watcher.threads[number := watcher.compute.index(processor)]
            if (place := thread.next_place()) or processor.returns_to:
                said = "waits at {0} " + _NEEDS.get(
                    (number, thread.awaited()), "for another compute processor"
                )
                # Math stands between the other two, so it shows which of them has stopped.
                yield _Wait(processor, place or processor.place, _TENSIX, said, has_moved=number != MATH)
        elif processor.returns_to:
            yield _Wait(processor, processor.place, _TENSIX, "waits at {0} for a compute processor")


def _in_a_loop(processor: Watched, loop: Loop, everyone: Sequence[Watcher]) -> list[_Wait]:
    """A loop may poll several things. It waits for each one that could come, and would end it."""
    watcher, polled, is_alone = processor.watcher, loop.polled, len(loop.polled) == 1
    waits = []
    for address, pc in polled.items():
        wait = None
        if counter := counter_at(address):
            wait = _for_a_buffer(processor, address, *counter, is_alone=is_alone)
        elif address < len(processor.l1):
            wait = _for_a_word(processor, address, everyone, is_alone=is_alone)
        waits += [wait._replace(place=(pc, processor.callers))] if wait else []
    if waits:
        return waits
    if words := [watcher.word_name(address) for address in polled if address < len(processor.l1)]:
        need, said = _SEMAPHORE, f"polls {' and '.join(words)} at {{0}}, and no one change would end its wait"
    elif polled and all(address in NOC_REGISTERS for address in polled):
        need, said = (
            _NOC,
            "waits at {0} for the NoC to count more transfers than were made; none is in flight",
        )
    elif _REGISTERS_COMMITTED in polled and processor.role == "math":
        need, said = _TENSIX, f"waits at {{0}} {_NEEDS[MATH, PACK]}"
    elif any(address in TENSIX_SEMAPHORES for address in polled):
        need, said = _TENSIX, "waits at {0} for another compute processor"
    else:
        need, said = _LOOP, "goes round a loop at {0} that nothing ends"
    place = min(polled.values(), default=loop.start[0]), processor.callers
    return [_Wait(processor, place, need, said, has_moved=bool(polled) and processor.role != "math")]


def _for_a_buffer(
    processor: Watched, address: int, index: int, counter: int, *, is_alone: bool
) -> _Wait | None:
    watcher = processor.watcher
    buffer, poll = watcher.buffers[index], Poll(processor, address, live=True)
    pushed, popped, count = buffer.counts[PUSHED], buffer.counts[POPPED], buffer.counts[counter]
    lacking = next((more for more in range(1, 4096) if not poll.would_wait(count + more & 0xFFFF)), 0)
    there = pushed - popped if counter == PUSHED else buffer.pages - pushed + popped
    if not (is_alone or (lacking and there + lacking <= buffer.pages)):
        return None
    wanted = f"{there + lacking} page{'s' * (there + lacking != 1)}" if lacking and there >= 0 else "pages"
    said = f"waits at {{0}} for {'room for ' * (counter == POPPED)}{wanted} in buffer {index}"
    need = _DATA if counter == PUSHED else _ROOM
    if not buffer.pages:
        return _Wait(
            processor, processor.place, _LOOP, f"{said}, which the program does not define on this core"
        )
    if there + lacking > buffer.pages:
        return _Wait(processor, processor.place, _LOOP, f"{said}, which holds only {buffer.pages}")
    if pushed:
        said += f": of its {buffer.pages}, {pushed} were pushed in all and {popped} popped"
    else:
        said += ", to which nothing was pushed"
    verb, done = ("push", "reserved") if counter == PUSHED else ("pop", "waited for")
    if not (found := watcher.supplier(index, counter, processor)):
        others = [each for each in watcher.processors[:3] if each.leader is not processor.leader]
        states = "; ".join(f"{_name(each)} {_state(each)}" for each in others)
        return _Wait(
            processor,
            processor.place,
            need,
            f"{said}. No kernel has {done} it: {states}",
            has_moved=bool(count),
        )
    supplier, place = found
    did = "last did at {1}" if buffer.movers[counter] else f"{done} it at {{1}}"
    said += f". {_name(supplier).capitalize()} should {verb}: it {did}, and {_state(supplier)}"
    return _Wait(processor, processor.place, need, said, supplier, (supplier.site(place),), bool(count))


def _for_a_word(
    processor: Watched, address: int, everyone: Sequence[Watcher], *, is_alone: bool
) -> _Wait | None:
    watcher, poll = processor.watcher, Poll(processor, address, live=True)
    value = int.from_bytes(processor.l1[address : address + 4], "little")
    candidates = (
        (*range(value + 1, value + 257), *range(value), *processor.x)
        if value < 4096
        else (0, 1, *processor.x)
    )
    wanted = next((f" to be {each}" for each in candidates if not poll.would_wait(each)), "")
    if not (wanted or is_alone):
        return None
    said = f"waits at {{0}} for {watcher.word_name(address)}{wanted}, and it is {value}"
    signal = watcher.signals.get(address)
    if signal and signal[0] is not processor:
        supplier, place = signal
        where = "its own core" if supplier.watcher is watcher else supplier.watcher.name
        said += (
            f". {_name(supplier).capitalize()} of {where} signalled it last, at {{1}}, and {_state(supplier)}"
        )
        # A count that stopped short tells more than the signals which then never came.
        need = _COUNT if address in watcher.counted else _SEMAPHORE
        return _Wait(
            processor, processor.place, need, said, supplier, (supplier.site(place),), need != _COUNT
        )
    if signal:
        said += ". Nothing has signalled it since it set it at {1}"
        return _Wait(processor, processor.place, _SEMAPHORE, said, None, (processor.site(signal[1]),), True)
    said += ". Nothing has signalled it"
    for other in everyone:
        if (signal := other.signals.get(address)) and signal[0].watcher is not other:
            said += f", though {_name(signal[0])} did so for other cores at {{1}}"
            return _Wait(processor, processor.place, _SEMAPHORE, said, None, (signal[0].site(signal[1]),))
    return _Wait(processor, processor.place, _SEMAPHORE, said)


def _name(processor: Watched) -> str:
    return "the compute kernel" if processor in processor.watcher.compute else f"the {processor.role}"


def _state(processor: Watched) -> str:
    watcher = processor.watcher
    parts = watcher.compute if processor in watcher.compute else [processor]
    if not any(each.returns_to or each.kernel_span for each in parts):
        return "is not in the program"
    has_work = processor in watcher.compute and any(thread.next_place() for thread in watcher.threads)
    for loop in filter(None, (loop_of(each) for each in parts if each.returns_to)):
        for address in loop.polled:
            if counter := counter_at(address):
                return f"itself waits for {'data' if counter[1] == PUSHED else 'room'} in buffer {counter[0]}"
            if address < len(processor.l1):
                return f"itself waits for {watcher.word_name(address)}"
    return "is stuck too" if has_work or any(each.returns_to for each in parts) else "has ended"
