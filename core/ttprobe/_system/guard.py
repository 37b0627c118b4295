"""Stands between the supervisor and a worker, so that no process outlives either.

It is run by path, with the standard library alone: `guard.py LIFELINE EVENTS COMMAND...`. When the
worker ends or the supervisor's end of LIFELINE closes, as it does even after `kill -9`, it kills every
descendant: a simulator, a compiler, whatever a probe started. If the last line sent on LIFELINE is a number
above 0, the worker first gets SIGTERM, and that many seconds to close its card.
"""

import contextlib
import ctypes
import os
import select
import signal
import sys
import time

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def main() -> None:
    lifeline, events = map(int, sys.argv[1:3])
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans become our children, even those that left the session
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    worker = os.fork()
    if worker == 0:
        os.close(lifeline)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        os.execv(sys.argv[3], [str(events) if word == "{events}" else word for word in sys.argv[3:]])

    code, grace = None, 0.0
    while code is None:
        if lifeline not in select.select([lifeline, woken], [], [])[0]:
            code = _reap(worker, woken)
        elif said := os.read(lifeline, 1 << 16):
            grace = float(said.split()[-1])
        else:
            break
    if code is None and grace:
        os.kill(worker, signal.SIGTERM)
        deadline = time.monotonic() + grace
        while code is None and select.select([woken], [], [], max(0, deadline - time.monotonic()))[0]:
            code = _reap(worker, woken)
    _kill_descendants(worker if code is None else None)
    if code is not None:
        with contextlib.suppress(OSError):
            os.write(events, b'\n{"$message": "Exit", "code": %d}\n' % code)


def _reap(worker: int, woken: int) -> int | None:
    """The worker's exit status, if it is among the children that have ended."""
    os.read(woken, 512)
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == worker:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)


def _kill_descendants(worker: int | None) -> None:
    children = [worker] if worker else _children()
    with contextlib.suppress(ChildProcessError):
        while True:
            for child in children:
                with contextlib.suppress(PermissionError):  # it runs under sudo
                    os.kill(child, signal.SIGKILL)
            os.wait()  # its own children are ours from here on
            children = _children()


def _children() -> list[int]:
    children = []
    for pid in filter(str.isdecimal, os.listdir("/proc") if os.path.isdir("/proc") else []):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(pid))
    return children


if __name__ == "__main__":
    main()
