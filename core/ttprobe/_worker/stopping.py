"""Lets a worker close its device when it is told to end. A card left open can refuse the next open."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterator


class Stopped(BaseException):
    """Unwinds the work in hand, which also ends a trace's capture."""


def unwind_on_sigterm() -> None:
    def stop(*_: object) -> None:
        ignore_sigterm()
        raise Stopped

    signal.signal(signal.SIGTERM, stop)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def ignore_sigterm() -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # a child would inherit SIG_IGN


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """For opening and closing: a SIGTERM takes effect afterwards."""
    heard: list[bool] = []
    before = signal.signal(signal.SIGTERM, lambda *_: heard.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
        if heard:
            signal.raise_signal(signal.SIGTERM)


def die_of_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)
