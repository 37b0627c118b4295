"""The server as a process: the script by which ttnn starts it, and how the supervisor learns of its death.

ttnn never looks at its child again, and would wait for a dead one's answer for ever.
"""

from __future__ import annotations

import os
import shlex
import signal
from pathlib import Path

PID_FILE = "server.pid"
"""In the worker's scratch folder: the server's id and the worker's. A server that ends well removes it."""
_STATE, _WAIT_STATUS = 0, 49
"""Fields of /proc/PID/stat, counted from the one after the name."""


def write_script(command: list[str], scratch: Path) -> None:
    # It starts in its own folder, where no module of the user's can shadow one of wolfpine's.
    steps = [f"cd {shlex.quote(str(scratch))}", f"echo $$ $PPID > {PID_FILE}", f"exec {shlex.join(command)}"]
    (scratch / "run.sh").write_text(f"#!/bin/sh\n{' && '.join(steps)}\n")
    (scratch / "run.sh").chmod(0o755)


def death(scratch: Path) -> str | None:
    try:
        server, worker = (ids := (scratch / PID_FILE).read_text()).split()
        stat = _stat(server)
        # The server also ends with its worker, and may have ended well since the file was read.
        if _lives(stat) or not _lives(_stat(worker)) or (scratch / PID_FILE).read_text() != ids:
            return None
    except (OSError, ValueError):  # it has not started yet, or has ended well
        return None
    how = _how(int(stat[_WAIT_STATUS])) if len(stat) > _WAIT_STATUS else ""
    return f"the simulator wolfpine died{how}. That says nothing about the op"


def _stat(pid: str) -> list[bytes]:
    try:
        return Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def _lives(stat: list[bytes]) -> bool:
    return bool(stat) and stat[_STATE] not in (b"Z", b"X")


def _how(status: int) -> str:
    if (code := os.waitstatus_to_exitcode(status)) >= 0:
        return f" with exit status {code}; its last words are in the log" if code else ""
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    return f" of {name}{' (killed, perhaps for lack of memory)' if name == 'SIGKILL' else ''}"
