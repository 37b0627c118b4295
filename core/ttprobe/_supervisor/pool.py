"""Spreads jobs over the devices of a run, with a thread for each."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence

from ttprobe._supervisor.process import Aborted
from ttprobe._supervisor.runner import Runner
from ttprobe._supervisor.schedule import Job

_ABORT_SECONDS = 20


class _Queue:
    """A runner that finds it empty waits for the jobs in flight, since one may be handed back."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._jobs = iter(jobs)
        self._handed_back: list[Job] = []
        self._in_flight = 0
        self._changed = threading.Condition()

    def take(self) -> Job | None:
        with self._changed:
            while not (job := self._handed_back.pop() if self._handed_back else next(self._jobs, None)):
                if not self._in_flight:
                    return None
                self._changed.wait()
            self._in_flight += 1
            return job

    def end(self, job: Job, *, hand_back: bool) -> None:
        with self._changed:
            self._in_flight -= 1
            if hand_back:
                self._handed_back.append(job)
            self._changed.notify_all()


def spread(jobs: Iterable[Job], runners: Sequence[Runner], do: Callable[[Runner, Job], bool]) -> None:
    """Do each job on whichever runner is free. `do` returns false for one that another runner should take."""
    queue = _Queue(jobs)
    failures: list[BaseException] = []

    def abort() -> None:
        for runner in runners:
            runner.abort()

    def serve(runner: Runner, finished: threading.Event) -> None:
        try:
            while not (runner.aborted or runner.dropped_out) and (job := queue.take()):
                hand_back = False
                try:
                    with runner.reset_group.working(runner.stop):
                        hand_back = not do(runner, job)
                finally:
                    queue.end(job, hand_back=hand_back)
        except Aborted:
            pass
        except BaseException as error:
            failures.append(error)
            abort()
        finally:
            finished.set()

    started = []
    try:
        for runner in runners:
            finished = threading.Event()  # a signal that interrupts Thread.join marks the thread as ended
            threading.Thread(target=serve, args=(runner, finished), daemon=True).start()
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
