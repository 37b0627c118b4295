"""Proves that a launch can never end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ttprobe_wolfpine.server.inside.processors import Watched
from ttprobe_wolfpine.server.inside.watcher import Watcher
from ttprobe_wolfpine.server.riscv.processor import NEVER, Place
from ttprobe_wolfpine.server.riscv.waiting import loop_of

CYCLES_BETWEEN_LOOKS = 256
"""Longer than any one instruction takes."""
_MAILBOXES_END = 0x3500


class Deadlocks:
    def __init__(
        self, watchers: Sequence[Watcher], network: Any, *, host_may_answer: bool, has_ttnn_watcher: bool
    ) -> None:
        self._watchers, self._network, self._host_may_answer = watchers, network, host_may_answer
        self._has_ttnn_watcher = has_ttnn_watcher
        self.work = -1
        """As of the last look."""
        self._states: dict[Watched, tuple[int, int]] = {}
        self._still: set[Watched] = set()
        self._looks_stuck = 0

    def _count_work(self) -> int:
        """It grows while packets are sent, Tensix instructions issued, or pages pushed and popped."""
        issued = sum(thread.issued for watcher in self._watchers for thread in watcher.threads)
        pages = sum(
            sum(each.counts.values()) for watcher in self._watchers for each in watcher.buffers.values()
        )
        return int(self._network.packets_sent + issued + pages)

    def look(self) -> bool:
        """True once, twice running, nothing has moved and every RISC-V is stalled or in an endless loop."""
        work, self.work = self.work, self._count_work()
        before, self._states = self._states, {}
        for watcher in self._watchers:
            self._states |= {
                each: (each.pc, each.retired) for each in watcher.processors if each.next_issue != NEVER
            }
        self._still = {each for each, state in self._states.items() if state == before.get(each)}
        is_stuck = work == self.work and self._network.is_idle and all(map(self._is_blocked, self._states))
        self._looks_stuck = self._looks_stuck + 1 if is_stuck else 0
        return self._looks_stuck >= 2

    def _is_blocked(self, processor: Watched) -> bool:
        if not (loop := loop_of(processor)):
            return processor in self._still
        if self._has_ttnn_watcher and not loop.polled:  # it has stopped at a fault, for the host to report
            return False
        # DPRINT waits in the mailboxes for the host to empty its buffer.
        return not (
            self._host_may_answer
            and processor.returns_to
            and min(loop.polled, default=1 << 32) < _MAILBOXES_END
        )

    def running(self) -> list[tuple[Watched, Place]]:
        """Those that are in a kernel, and are not seen to wait."""
        busy = (
            each for each in self._states if each.returns_to and each not in self._still and not loop_of(each)
        )
        return [(each, each.place) for each in busy]
