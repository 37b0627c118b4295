"""A worker process, as the supervisor sees it."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from ttprobe._contract.errors import NotReady, UsageError
from ttprobe._contract.messages import Answer, Event, Exit, Refusal, Reply, Request, decode, encode
from ttprobe._contract.records import HazardRecord
from ttprobe._contract.statuses import FATAL, Status
from ttprobe._supervisor.interpreter import module_command
from ttprobe._supervisor.log import Log, death_text
from ttprobe._system.guarded import Guarded

_TICK_SECONDS = 0.25
_COMPILE_ALLOWANCE = 1800.0
_LONGEST_TICK = 2.0
"""A longer gap means that the supervisor was held up, by Ctrl-Z or a pager: no fault of the case."""
_PIPE_BYTES = 1 << 20
"""The most that a pipe can hold, so one read empties it."""
_OWN_SIGTERM_SECONDS = 2.0
_COMPILERS = "riscv"


@dataclass
class RequestFailed(Exception):
    status: Status
    message: str
    hazards: list[HazardRecord] = field(default_factory=list)
    """What instruments know of a hang or a crash."""
    found_by: set[str] = field(default_factory=set)
    """The instruments that found them."""
    explained: bool = False
    """The device named the cause."""

    @property
    def fatal(self) -> bool:
        """Whether it cost the worker. A request ends in `fail` only when a fault has stopped the call."""
        return self.status in (*FATAL, "fail")


class DeviceDied(RequestFailed):
    """A process that serves the worker has died, which is no fault of the request."""


class Aborted(Exception):
    """The supervisor itself ended the worker."""


class Listener:
    """What the caller of a request hears while it waits."""

    has_own_clock = False
    """The worker is at something, such as an instrument, that gets the whole time limit for itself."""

    def event(self, event: Event) -> None:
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
        command = module_command(python, "ttprobe._worker.main", str(requests), "{events}")
        # Through a pipe, so that the log's limit holds for native code and for child processes too.
        printed, printed_end = os.pipe()
        os.set_blocking(printed, False)
        self._printed = os.fdopen(printed, "rb", buffering=0)
        try:
            with os.fdopen(printed_end, "wb") as output:
                log.path.touch()
                self.guard = Guarded(command, environment, None if foreground else output, [requests])
        finally:
            os.close(requests)

    def request(
        self,
        request: Request[Reply],
        limit: float,
        listener: Listener | None = None,
        device_death: Callable[[], str | None] = lambda: None,
    ) -> Reply:
        """The worker's reply. Time spent compiling kernels does not count against `limit`.

        After a hang the worker is left as it is, to be looked at. The caller must kill it.
        """
        listener = listener or Listener()
        self._take_printed()
        self.log.mark()
        with contextlib.suppress(BrokenPipeError):  # its exit is waiting to be read
            self._requests.write(encode(request))
            self._requests.flush()
        last_tick = time.monotonic()
        left, aside, allowance = limit, limit, _COMPILE_ALLOWANCE
        while True:
            event = self._next_event()
            if isinstance(event, (Answer, Refusal, Exit)):
                return cast(Reply, self._conclude(event))
            if event:
                listener.event(event)
                aside = aside if listener.has_own_clock else limit
            if (now := time.monotonic()) - last_tick < _TICK_SECONDS:
                continue
            spent, last_tick = min(now - last_tick, _LONGEST_TICK), now
            if (compiling := self.guard.runs_program(_COMPILERS)) and allowance > 0:
                allowance -= spent
            elif listener.has_own_clock:
                aside -= spent
            else:
                left -= spent
            if (renewed := listener.tick(compiling, self.log.new_text())) is not None:
                left = aside = renewed
            if (death := device_death()) and not self._answer_is_waiting():
                raise DeviceDied("crash", death)
            if min(left, aside) < 0 and not self._foreground and not self._answer_is_waiting():
                raise RequestFailed("hang", f"no answer within {limit:g} s")

    def kill(self) -> None:
        """End the worker and all that it started, and wait until they are gone."""
        self.guard.kill()
        self._take_printed()
        self._printed.close()
        with contextlib.suppress(OSError):
            self._requests.close()

    def _answer_is_waiting(self) -> bool:
        self._receive(0)
        return any(isinstance(_event(line), Answer) for line in self._buffer.split(b"\n"))

    def _conclude(self, event: Answer | Refusal | Exit) -> Any:
        self._take_printed()
        self.log.new_text()
        if isinstance(event, Answer):
            return event.value
        if isinstance(event, Exit):
            if event.code == -signal.SIGTERM:
                self._await_abort()
            aborted = self.guard.aborted
            self.kill()
            if aborted:
                raise Aborted
            raise RequestFailed("crash", death_text(event.code, self.log.since_mark(), self._probe_root))
        if event.kind == "usage":
            raise UsageError(event.message)
        if event.kind == "not ready":
            raise NotReady(event.message)
        raise RequestFailed(event.kind, event.message)

    def _await_abort(self) -> None:
        """A scheduler sends SIGTERM to all of a job, maybe to the worker first. That is no crash."""
        deadline = time.monotonic() + _OWN_SIGTERM_SECONDS
        while not self.guard.aborted and time.monotonic() < deadline:
            time.sleep(0.02)

    def _receive(self, seconds: float) -> None:
        pipes = [self.guard.events, *([] if self._printed.closed else [self._printed])]
        ready = select.select(pipes, [], [], seconds)[0]
        if self._printed in ready:
            self._take_printed()
        if self.guard.events in ready:
            self._buffer += self.guard.events.read(1 << 16) or b"\n" + encode(Exit(None))

    def _take_printed(self) -> None:
        if self._printed.closed:
            return
        if data := self._printed.read(_PIPE_BYTES):
            self.log.append(data)
        elif data is not None:
            self._printed.close()

    def _next_event(self) -> Event | None:
        if b"\n" not in self._buffer:
            self._receive(_TICK_SECONDS)
        line, ended, rest = self._buffer.partition(b"\n")
        if not ended:
            return None
        self._buffer = rest
        return _event(line)


def _event(line: bytes) -> Event | None:
    try:
        return cast(Event, decode(line))
    except ValueError:  # the last words of a worker that died while writing
        return None
