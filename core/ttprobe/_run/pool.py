"""Spreads jobs over the devices of a run, with a thread for each."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence

from ttprobe._errors import NotReady
from ttprobe._run.lane import Lane
from ttprobe._run.process import Aborted
from ttprobe._run.schedule import Job

_ABORT_SECONDS = 20


def spread(
    jobs: Iterable[Job], lanes: Sequence[Lane], do: Callable[[Lane, Job], None], stopped: list[str]
) -> None:
    """Do each job on whichever lane is free. A lane that cannot go on drops out, with why in `stopped`."""
    queue, lock = iter(jobs), threading.Lock()
    failures: list[BaseException] = []

    def next_job() -> Job | None:
        with lock:
            return next(queue, None)

    def abort() -> None:
        for lane in lanes:
            lane.abort()

    def serve(lane: Lane, finished: threading.Event) -> None:
        try:
            while not lane.aborted and (job := next_job()):
                do(lane, job)
        except Aborted:
            pass
        except NotReady as error:
            stopped.append(str(error))
        except BaseException as error:
            failures.append(error)
            abort()
        finally:
            finished.set()

    started = []
    try:
        for lane in lanes:
            finished = threading.Event()  # a signal that interrupts Thread.join marks the thread as ended
            threading.Thread(target=serve, args=(lane, finished), daemon=True).start()
            started.append(finished)
        for finished in started:
            while not finished.wait(0.2):  # a signal that lands on another thread does not wake this one
                pass
    except BaseException:
        abort()
        for finished in started:
            finished.wait(_ABORT_SECONDS)
        raise
    if failures:
        raise failures[0]
