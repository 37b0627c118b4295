"""A worker process, as the supervisor sees it."""

from __future__ import annotations

import contextlib
import json
import os
import select
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ttprobe._errors import NotReady, UsageError
from ttprobe._run.guarded import Guarded
from ttprobe._run.log import Log, death_text

_TICK_SECONDS = 0.25
_COMPILE_ALLOWANCE = 1800.0
_LONGEST_TICK = 2.0
"""A longer gap means that the supervisor was held up, by Ctrl-Z or a pager: no fault of the case."""
_COMPILERS = "riscv"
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
        self,
        python: str,
        environment: Mapping[str, str],
        log: Log,
        probe_root: Path | None,
        *,
        foreground: bool = False,
    ) -> None:
        self.log = log
        self._probe_root = probe_root
        self._foreground = foreground
        self._buffer = b""
        requests, requests_end = os.pipe()
        self._requests = os.fdopen(requests_end, "wb")
        command = [python, "-u", "-c", _START, str(requests), "{events}"]
        try:
            with log.open_to_append() as output:
                self._process = Guarded(command, environment, None if foreground else output, [requests])
        finally:
            os.close(requests)

    def request(self, do: str, limit: float, watcher: Watcher | None = None, /, **arguments: Any) -> Any:
        """The worker's reply. Time spent compiling kernels does not count against `limit`."""
        watcher = watcher or Watcher()
        self.log.mark()
        with contextlib.suppress(BrokenPipeError):  # its exit is waiting to be read
            self._requests.write(json.dumps({"do": do, **arguments}).encode() + b"\n")
            self._requests.flush()
        last_tick = time.monotonic()
        left, allowance = limit, _COMPILE_ALLOWANCE
        while True:
            event = self._next_event()
            if event and event["event"] in ("reply", "refusal", "exit"):
                return self._conclude(event)
            if event:
                watcher.event(event)
            if (now := time.monotonic()) - last_tick < _TICK_SECONDS:
                continue
            spent, last_tick = min(now - last_tick, _LONGEST_TICK), now
            if (compiling := self._process.runs_program(_COMPILERS)) and allowance > 0:
                allowance -= spent
            else:
                left -= spent
            if (renewed := watcher.tick(compiling, self.log.new_text())) is not None:
                left = renewed
            if left < 0 and not self._foreground and not self._reply_is_waiting():
                self.kill()
                raise Fault("hang", f"no answer within {limit:g} s")

    def abort(self) -> None:
        """Have the guard end the worker. Safe from any thread."""
        self._process.abort()

    def kill(self) -> None:
        """End the worker and all that it started, and wait until they are gone."""
        self._process.kill()
        with contextlib.suppress(OSError):
            self._requests.close()

    def _reply_is_waiting(self) -> bool:
        self._receive(0)
        return b'{"event": "reply"' in self._buffer

    def _conclude(self, event: dict[str, Any]) -> Any:
        self.log.new_text()
        if event["event"] == "reply":
            return event["value"]
        if event["event"] == "exit":
            aborted = self._process.aborted
            self.kill()
            if aborted:
                raise Aborted
            raise Fault("crash", death_text(event["code"], self.log.since_mark(), self._probe_root))
        refusals: dict[str, Callable[[str], Exception]] = {"usage": UsageError, "not ready": NotReady}
        kind, message = event["kind"], event["message"]
        raise refusals[kind](message) if kind in refusals else Fault(kind, message)

    def _receive(self, seconds: float) -> None:
        if select.select([self._process.events], [], [], seconds)[0]:
            self._buffer += self._process.events.read(1 << 16) or b'\n{"event": "exit", "code": null}\n'

    def _next_event(self) -> dict[str, Any] | None:
        if b"\n" not in self._buffer:
            self._receive(_TICK_SECONDS)
        line, ended, rest = self._buffer.partition(b"\n")
        if not ended:
            return None
        self._buffer = rest
        try:
            return dict(json.loads(line))
        except ValueError:  # the last words of a worker that died while writing
            return None
