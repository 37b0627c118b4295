"""Says on stderr what is taking the time: one live line on a terminal, plain lines elsewhere."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from typing import TextIO


class StderrProgress:
    """The `Progress` of one command. Safe to share between threads."""

    def __init__(self, stream: TextIO | None = None, *, plain: bool = False, quiet: bool = False) -> None:
        self._stream = stream or sys.stderr
        self._live = not plain and not quiet and self._stream.isatty() and os.environ.get("TERM") != "dumb"
        self._quiet = quiet
        self._lock = threading.RLock()
        self._step = self._detail = ""
        self._started = 0.0
        self._details_said: set[str] = set()
        self._notices_said: set[str] = set()
        self._ticker: threading.Thread | None = None

    def step(self, text: str) -> None:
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
        with self._lock:
            self._detail = text
            if lasting and not self._live and not self._quiet and text not in self._details_said:
                self._details_said.add(text)
                self._write(f"  {text}\n")

    def notice(self, text: str, *, once: bool = False) -> None:
        with self._lock:
            if once:
                if text in self._notices_said:
                    return
                self._notices_said.add(text)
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
                if not self._step:
                    self._ticker = None
                    return
                self._draw()

    def _draw(self) -> None:
        tail = f"{': ' if self._detail else ''}{self._detail} ({time.monotonic() - self._started:.0f} s)"
        room = max(self._columns() - 1, 20)
        self._write("\r\x1b[K" + (self._step[: max(room - len(tail), 10)] + tail)[:room])

    def _columns(self) -> int:
        try:
            return os.get_terminal_size(self._stream.fileno()).columns or 80
        except OSError:
            return 80

    def _write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:  # a closed terminal or pipe must not end an overnight run
            with contextlib.suppress(OSError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
