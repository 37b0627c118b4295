"""The file that takes a worker's stdout and stderr: ttnn's log, a probe's prints and a kernel's DPRINT."""

from __future__ import annotations

import contextlib
import os
import re
import signal
from collections.abc import Callable
from pathlib import Path

from ttprobe._system.error_text import is_probe_code
from ttprobe._system.guarded import exit_text
from ttprobe._system.paths import file_size

_MOST_BYTES = 32 << 20
_KEPT_BYTES = 8 << 20
"""Of each end, when the log is cut."""
_MOST_ECHOED_BYTES = 4 << 20
_TAIL_BYTES = 1 << 17
_ROUTINE = re.compile(
    r"\d{4}-\d\d-\d\d [\d:.]+(?: \S+)? \| *(?:info|debug|trace)\b|\[server\] |Config\{| --- |backtrace:",
    re.IGNORECASE,
)
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_PYTHON_FRAME = re.compile(r'File "([^"]+)", line (\d+) in (\S+)')


class Log:
    def __init__(self, path: Path, echo: Callable[[str], None] | None = None) -> None:
        """`echo` gets each line as it comes, except ttnn's routine ones."""
        self.path = path
        self._echo = echo
        self._read = self._mark = self._echoed = 0
        self._dropped = 0
        self._cut_note = b""

    def append(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # a full disk must not cost the case
            if file_size(self.path) + len(data) > _MOST_BYTES:
                self._cut()
            with self.path.open("ab") as log:
                log.write(data)

    def mark(self) -> None:
        self._mark = file_size(self.path)
        self._echoed = 0

    def since_mark(self) -> str:
        return plain_text(self._bytes_from(max(self._mark, file_size(self.path) - _TAIL_BYTES)))

    def new_text(self) -> str:
        """The whole lines written since the last call; of very many, the last."""
        size, text = file_size(self.path), ""
        while self._read < size:
            echo = self._echo if self._echoed <= _MOST_ECHOED_BYTES else None
            start = self._read if echo else max(self._read, size - _TAIL_BYTES)
            data = self._bytes_from(start)
            lines, end, _ = data.rpartition(b"\n")
            if not end:
                if len(data) < _TAIL_BYTES:
                    break
                lines = data  # a line without end is taken in pieces
            self._read = start + len(lines) + len(end)
            piece = plain_text(lines)
            text = f"{text}\n{piece}"[-_TAIL_BYTES:] if text else piece
            if echo:
                self._show(echo, piece, self._read - start)
        return text

    def _show(self, echo: Callable[[str], None], text: str, size: int) -> None:
        for line in text.splitlines():
            if not _ROUTINE.match(line):
                echo(line)
        self._echoed += size
        if self._echoed > _MOST_ECHOED_BYTES:
            echo(f"--live is cut here: it shows {_MOST_ECHOED_BYTES >> 20} MiB of a case. See {self.path}")

    def _cut(self) -> None:
        """Drop the middle. It is done in place, so that the file never takes more room than its limit."""
        with self.path.open("r+b") as log:
            tail = log.seek(-_KEPT_BYTES, os.SEEK_END)
            self._dropped += tail - _KEPT_BYTES - len(self._cut_note)
            self._cut_note = (
                f"\n[ttprobe cut {self._dropped:,} bytes here: a log holds at most {_MOST_BYTES >> 20} MiB]\n"
            ).encode()
            log.seek(_KEPT_BYTES)
            log.write(self._cut_note)
            shift = tail - log.tell()
            for offset in range(tail, tail + _KEPT_BYTES, _TAIL_BYTES):
                log.write(os.pread(log.fileno(), _TAIL_BYTES, offset))
            log.truncate()
        self._read, self._mark = (max(min(at, _KEPT_BYTES), at - shift) for at in (self._read, self._mark))

    @property
    def cut_notice(self) -> str | None:
        if not self._dropped:
            return None
        return f"The log passed {_MOST_BYTES >> 20} MiB, so its middle is cut: {self.path}"

    def _bytes_from(self, offset: int) -> bytes:
        try:
            with self.path.open("rb") as log:
                log.seek(offset)
                return log.read(_TAIL_BYTES)
        except OSError:
            return b""


def plain_text(log: bytes) -> str:
    """Where `CI` is set, ttnn colours its log even in a pipe."""
    return _COLOUR.sub(b"", log).decode(errors="replace")


def death_text(code: int | None, log: str, probe_root: Path | None) -> str:
    """How a worker died, where in the probe, and its last words."""
    how = f"the worker {exit_text(code)}"
    if code == -signal.SIGKILL:
        how += " (killed, perhaps for lack of memory)"
    said, _, dump = log.partition("Fatal Python error")
    frames = _PYTHON_FRAME.findall(dump.partition("Current thread")[2] or dump)
    for escaped, line, function in frames:
        file = re.sub(r"\\(?:x(\w\w)|u(\w{4}))", lambda found: chr(int(found[1] or found[2], 16)), escaped)
        if is_probe_code(file, probe_root):
            how += f" [{Path(file).name}:{line} in {function}]"
            break
    words = [line.strip() for line in said.splitlines() if line.strip() and not _ROUTINE.match(line)]
    return f"{how}; last words: {words[-1][:300]}" if words else how
