"""A NoC command, from the kernel's line that gave it until its last answer."""

from __future__ import annotations

from typing import Any

from ttprobe_wolfpine.server.noc.commands import ATOMIC, READ, Command

_SIGNAL_BYTES = 16


class Transfer:
    __slots__ = (
        "command",
        "end",
        "is_sent",
        "news",
        "noc",
        "place",
        "processor",
        "start",
        "unanswered",
        "unserved",
    )

    def __init__(self, command: Command, noc: int, processor: Any) -> None:
        self.command, self.noc, self.processor, self.place = command, noc, processor, processor.place
        self.start, self.end = command.local, command.local + command.size
        """In the L1 of the core that gave it."""
        self.is_sent = False
        self.news: Any = None
        """What a signal tells: see `Credits`."""
        self.unserved = len(command.peers)
        self.unanswered = len(command.peers) * command.wants_answer

    @property
    def is_signal(self) -> bool:
        """Whether it is no larger than a semaphore."""
        return self.command.kind == ATOMIC or (
            self.command.kind != READ and self.command.size <= _SIGNAL_BYTES
        )


def overlapping(transfers: list[Transfer], start: int, end: int) -> Transfer | None:
    for transfer in transfers:
        if transfer.start < end and start < transfer.end:
            return transfer
    return None
