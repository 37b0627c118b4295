"""Runners whose chips share a board. A reset of one hits the others, so they stand aside for it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence


class ResetGroup:
    """Each member is known by the call that closes its device."""

    def __init__(self, members: Sequence[Callable[[], None]] = ()) -> None:
        self._members = members
        self._changed = threading.Condition()
        self._at_work: set[Callable[[], None]] = set()
        self._resetting = False

    @contextlib.contextmanager
    def working(self, member: Callable[[], None]) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._resetting)
            self._at_work.add(member)
        try:
            yield
        finally:
            with self._changed:
                self._at_work.discard(member)
                self._changed.notify_all()

    @contextlib.contextmanager
    def alone(self, member: Callable[[], None]) -> Iterator[None]:
        """The others finish the case that they are at, close their devices, and wait."""
        with self._changed:
            was_at_work = self._at_work & {member}
            self._at_work -= was_at_work  # or two that hang together would wait for each other
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._resetting)
            self._resetting = True
            self._changed.wait_for(lambda: not self._at_work)
        try:
            for close in self._members:
                close()
            yield
        finally:
            with self._changed:
                self._resetting = False
                self._at_work |= was_at_work
                self._changed.notify_all()
