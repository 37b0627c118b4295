"""A command that runs under guard.py, so that nothing it starts outlives it or us."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

_EXIT_SECONDS = 15
_GUARD = (sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py")))


class Guarded:
    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        output: IO[bytes] | None,
        descriptors: Sequence[int] = (),
    ) -> None:
        """With no `output` it runs in the foreground. The word `{events}` becomes that pipe's descriptor."""
        lifeline, lifeline_end = os.pipe()
        events_end, events = os.pipe()
        self.events = os.fdopen(events_end, "rb", buffering=0)
        """What the command writes to `{events}`, and last a line from the guard with its exit status."""
        self._lifeline = os.fdopen(lifeline_end, "wb", buffering=0)
        self._grace = 0.0
        self._lock = threading.Lock()
        self._own_group = output is not None
        try:
            self._guard = subprocess.Popen(
                [*_GUARD, str(lifeline), str(events), *command],
                env=environment,
                pass_fds=(lifeline, events, *descriptors),
                stdin=subprocess.DEVNULL if output else None,
                stdout=output or sys.__stderr__,
                stderr=output,
                start_new_session=self._own_group,  # Ctrl-C is for the supervisor to handle
            )
        finally:
            os.close(lifeline)
            os.close(events)

    @property
    def aborted(self) -> bool:
        return self._lifeline.closed

    def allow(self, seconds: float) -> None:
        """How long the command may take to end by itself, after SIGTERM, before it is killed."""
        with self._lock, contextlib.suppress(BrokenPipeError):
            if seconds != self._grace and not self.aborted:
                self._grace = seconds
                self._lifeline.write(b"%g\n" % seconds)

    def wait(self, seconds: float) -> int | None:
        """Of a command that writes no events: its exit status, if that is known. Raises `TimeoutError`."""
        if not select.select([self.events], [], [], seconds)[0]:
            raise TimeoutError
        code: int | None = json.loads(self.events.read() or "{}").get("code")
        return code

    def abort(self) -> None:
        """Have the guard end the command. Safe from any thread."""
        with self._lock:
            self._lifeline.close()

    def kill(self) -> None:
        """End the command and all that it started, and wait until they are gone."""
        self.abort()
        if self._guard.returncode is None:
            # A process that is stuck in the driver cannot be killed.
            with contextlib.suppress(subprocess.TimeoutExpired, ProcessLookupError):
                if self._guard.wait(self._grace + _EXIT_SECONDS) and self._own_group:
                    os.killpg(self._guard.pid, signal.SIGKILL)  # the guard itself was killed
        self.events.close()

    def runs_program(self, prefix: str) -> bool:
        """Whether it, or anything that it started, has a name that begins so."""
        import psutil  # a worker loads this module too, and its Python may lack psutil

        with contextlib.suppress(psutil.Error):
            for process in psutil.Process(self._guard.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if process.name().startswith(prefix):
                        return True
        return False


def exit_text(code: int | None) -> str:
    if code is None:
        return "vanished"
    if code >= 0:
        return f"exited with status {code}"
    return f"died of {signal.Signals(-code).name if -code in set(signal.Signals) else f'signal {-code}'}"
