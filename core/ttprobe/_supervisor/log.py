"""The file that takes a worker's stdout and stderr: ttnn's log, a probe's prints and a kernel's DPRINT."""

from __future__ import annotations

import re
import signal
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from ttprobe._system.error_text import is_probe_code

_TAIL_BYTES = 1 << 17
_ROUTINE = re.compile(
    r"\d{4}-\d\d-\d\d [\d:.]+(?: \S+)? \| *(?:info|debug|trace)\b|\[server\] |Config\{| --- |backtrace:",
    re.IGNORECASE,
)
_PYTHON_FRAME = re.compile(r'File "([^"]+)", line (\d+) in (\S+)')


class Log:
    def __init__(self, path: Path, echo: Callable[[str], None] | None = None) -> None:
        """`echo` gets each line as it comes, except ttnn's routine ones."""
        self.path = path
        self._echo = echo
        self._read = self._mark = 0

    def open_to_append(self) -> BinaryIO:
        return self.path.open("ab")

    def mark(self) -> None:
        self._mark = self._size()

    def since_mark(self) -> str:
        return self._text_from(self._mark).decode(errors="replace")

    def new_text(self) -> str:
        """The whole lines written since the last call."""
        if (size := self._size()) <= self._read:
            return ""
        data = self._text_from(self._read, whole=self._echo is not None)[: size - self._read]
        lines, _, unfinished = data.rpartition(b"\n")
        self._read = size - len(unfinished)
        text = lines.decode(errors="replace")
        if self._echo:
            for line in text.splitlines():
                if not _ROUTINE.match(line):
                    self._echo(line)
        return text

    def _size(self) -> int:
        try:
            return self.path.stat().st_size
        except OSError:
            return 0

    def _text_from(self, offset: int, *, whole: bool = False) -> bytes:
        try:
            with self.path.open("rb") as log:
                log.seek(offset if whole else max(offset, self._size() - _TAIL_BYTES))
                return log.read()
        except OSError:
            return b""


def death_text(code: int | None, log: str, probe_root: Path | None) -> str:
    """How a worker died, where in the probe, and its last words."""
    if code is None:
        how = "the worker vanished"
    elif code >= 0:
        how = f"the worker exited with status {code}"
    else:
        name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
        how = (
            f"the worker died of {name}{' (killed, perhaps for lack of memory)' if name == 'SIGKILL' else ''}"
        )
    said, _, dump = log.partition("Fatal Python error")
    frames = _PYTHON_FRAME.findall(dump.partition("Current thread")[2] or dump)
    for escaped, line, function in frames:
        file = re.sub(r"\\(?:x(\w\w)|u(\w{4}))", lambda found: chr(int(found[1] or found[2], 16)), escaped)
        if is_probe_code(file, probe_root):
            how += f" [{Path(file).name}:{line} in {function}]"
            break
    words = [line.strip() for line in said.splitlines() if line.strip() and not _ROUTINE.match(line)]
    return f"{how}; last words: {words[-1][:300]}" if words else how
