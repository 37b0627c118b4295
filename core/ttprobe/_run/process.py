"""A worker process, as the supervisor sees it."""

from __future__ import annotations

import contextlib
import json
import os
import select
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from ttprobe._errors import NotReady, UsageError
from ttprobe._run.log import Log, death_text

_TICK_SECONDS = 0.25
_COMPILE_ALLOWANCE = 1800.0
_EXIT_SECONDS = 15
# With -c the working directory leads sys.path, where a user's file could shadow any module.
_START = "import sys; sys.path[:] = filter(None, sys.path); from ttprobe._worker.main import main; main()"


@dataclass
class Fault(Exception):
    """A request that did not end well. `status` is `skip`, `error`, `crash` or `hang`."""

    status: str
    message: str

    @property
    def fatal(self) -> bool:
        return self.status in ("crash", "hang")


class Aborted(Exception):
    """The supervisor itself ended the worker."""


class Watcher:
    """What the caller of a request hears while it waits."""

    def event(self, event: dict[str, Any]) -> None:
        pass

    def tick(self, compiling: bool, log: str) -> float | None:
        """Called a few times a second with the log's new text. Returns a new time limit from now, if any."""
        return None


class WorkerProcess:
    def __init__(
        self, python: str, environment: Mapping[str, str], log: Log, *, foreground: bool = False
    ) -> None:
        self.log = log
        self._foreground = foreground
        self._buffer = b""
        self._lock = threading.Lock()
        lifeline, lifeline_end = os.pipe()
        requests, requests_end = os.pipe()
        events_end, events = os.pipe()
        self._lifeline: int | None = lifeline_end
        self._requests, self._events = os.fdopen(requests_end, "wb"), os.fdopen(events_end, "rb", buffering=0)
        guard = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py")), str(lifeline)]
        pipes = [str(requests), str(events)]
        try:
            with log.open_to_append() as output:
                self._guard = subprocess.Popen(
                    [*guard, *pipes, python, "-u", "-c", _START, *pipes],
                    env=environment,
                    pass_fds=(lifeline, requests, events),
                    stdin=None if foreground else subprocess.DEVNULL,
                    stdout=sys.__stderr__ if foreground else output,
                    stderr=None if foreground else output,
                    start_new_session=not foreground,  # Ctrl-C is for the supervisor to handle
                )
        finally:
            for descriptor in (lifeline, requests, events):
                os.close(descriptor)

    def request(self, do: str, limit: float, watcher: Watcher | None = None, /, **arguments: Any) -> Any:
        """The worker's reply. Time spent compiling kernels does not count against `limit`."""
        watcher = watcher or Watcher()
        self.log.mark()
        with contextlib.suppress(BrokenPipeError):  # its exit is waiting to be read
            self._requests.write(json.dumps({"do": do, **arguments}).encode() + b"\n")
            self._requests.flush()
        last_tick = time.monotonic()
        deadline, allowance = last_tick + limit, _COMPILE_ALLOWANCE
        while True:
            event = self._next_event()
            if event and event["event"] in ("reply", "refusal", "exit"):
                return self._conclude(event)
            if event:
                watcher.event(event)
            if (now := time.monotonic()) - last_tick < _TICK_SECONDS:
                continue
            compiling = self._is_compiling()
            if compiling and allowance > 0:
                deadline, allowance = deadline + now - last_tick, allowance - (now - last_tick)
            if (renewed := watcher.tick(compiling, self.log.new_text())) is not None:
                deadline = now + renewed
            last_tick = now
            if now > deadline and not self._foreground:
                self.kill()
                raise Fault("hang", f"no answer within {limit:g} s")

    def abort(self) -> None:
        """Have the guard end the worker. Safe from any thread."""
        with self._lock:
            if self._lifeline is not None:
                os.close(self._lifeline)
                self._lifeline = None

    def kill(self) -> None:
        """End the worker and all that it started, and wait until they are gone."""
        self.abort()
        with contextlib.suppress(subprocess.TimeoutExpired):  # a process stuck in the driver cannot be killed
            self._guard.wait(_EXIT_SECONDS)
        with contextlib.suppress(OSError):
            self._requests.close()
        self._events.close()

    def _conclude(self, event: dict[str, Any]) -> Any:
        self.log.new_text()
        if event["event"] == "reply":
            return event["value"]
        if event["event"] == "exit":
            aborted = self._lifeline is None
            self.kill()
            raise Aborted if aborted else Fault("crash", death_text(event["code"], self.log.since_mark()))
        refusals: dict[str, Callable[[str], Exception]] = {"usage": UsageError, "not ready": NotReady}
        kind, message = event["kind"], event["message"]
        raise refusals[kind](message) if kind in refusals else Fault(kind, message)

    def _next_event(self) -> dict[str, Any] | None:
        if b"\n" not in self._buffer:
            if not select.select([self._events], [], [], _TICK_SECONDS)[0]:
                return None
            if not (data := self._events.read(1 << 20)):
                return {"event": "exit", "code": None}
            self._buffer += data
        line, ended, rest = self._buffer.partition(b"\n")
        if not ended:
            return None
        self._buffer = rest
        try:
            return dict(json.loads(line))
        except ValueError:  # the last words of a worker that died while writing
            return None

    def _is_compiling(self) -> bool:
        with contextlib.suppress(psutil.Error):
            for process in psutil.Process(self._guard.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if process.name().startswith("riscv"):
                        return True
        return False
