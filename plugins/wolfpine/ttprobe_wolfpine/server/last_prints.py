"""Puts off the server's stop until ttnn has fetched what the kernels printed before it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

_POSITIONS_BYTES = 8
"""ttnn's print thread visits core after core, and reads how far each buffer is written and read."""
_MOST_SECONDS = 5.0


class LastPrints:
    def __init__(self, *, are_wanted: bool) -> None:
        self._are_wanted = are_wanted
        self.error: Exception | None = None
        """What has stopped the chip."""
        self._deadline = 0.0
        self._visited: set[tuple[tuple[int, int], int]] = set()

    @contextlib.contextmanager
    def holding_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._are_wanted:
                raise
            self.error, self._deadline = error, time.monotonic() + _MOST_SECONDS

    def host_writes(self) -> None:
        """It does so when it has taken a print."""
        self._visited.clear()

    def host_reads(self, place: tuple[int, int], address: int, size: int) -> None:
        """Raises the error once a whole round of the cores has found nothing new."""
        assert self.error
        is_visit = size == _POSITIONS_BYTES
        if (is_visit and (place, address) in self._visited) or time.monotonic() > self._deadline:
            raise self.error
        if is_visit:
            self._visited.add((place, address))
