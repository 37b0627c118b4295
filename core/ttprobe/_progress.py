"""Says on stderr what is taking the time: one live line on a terminal, plain lines elsewhere."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from typing import TextIO


class Progress:
    """The display of one command. Safe to share between threads."""

    def __init__(self, stream: TextIO | None = None, *, plain: bool = False, quiet: bool = False) -> None:
        self._stream = stream or sys.stderr
        self._live = not plain and not quiet and self._stream.isatty()
        self._quiet = quiet
        self._lock = threading.RLock()
        self._step = self._detail = ""
        self._started = 0.0
        self._details_said: set[str] = set()
        self._ticker: threading.Thread | None = None

    def step(self, text: str) -> None:
        """A new piece of work starts."""
        with self._lock:
            self._step, self._detail, self._started = text, "", time.monotonic()
            self._details_said.clear()
            if self._live:
                self._draw()
                if self._ticker is None:
                    self._ticker = threading.Thread(target=self._tick, daemon=True)
                    self._ticker.start()
            elif not self._quiet:
                self._write(f"{text}\n")

    def detail(self, text: str, *, lasting: bool = False) -> None:
        """What the step is doing now. Off a terminal only a `lasting` detail gets a line, and only once."""
        with self._lock:
            self._detail = text
            if lasting and not self._live and not self._quiet and text not in self._details_said:
                self._details_said.add(text)
                self._write(f"  {text}\n")

    def notice(self, text: str) -> None:
        """Something that the user should still see when the work is over."""
        with self._lock:
            self._write(f"\r\x1b[K{text}\n" if self._live else f"{text}\n")

    def clear(self) -> None:
        with self._lock:
            if self._live and self._step:
                self._write("\r\x1b[K")
            self._step = ""

    def _tick(self) -> None:
        while True:
            time.sleep(0.2)
            with self._lock:
                if self._step:
                    self._draw()

    def _draw(self) -> None:
        tail = f"{': ' if self._detail else ''}{self._detail} ({time.monotonic() - self._started:.0f} s)"
        room = max(shutil.get_terminal_size().columns - 1, 20)
        self._write("\r\x1b[K" + (self._step[: max(room - len(tail), 10)] + tail)[:room])

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()
