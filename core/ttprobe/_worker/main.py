"""The worker's loop: it takes one request at a time from the supervisor, on a pipe."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import importlib
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ttprobe._contract import messages
from ttprobe._contract.device import Device, Session
from ttprobe._contract.errors import ContractError, NotReady, UsageError
from ttprobe._contract.messages import Answer, Event, Refusal, Request, Selection
from ttprobe._contract.nouns import Skip, Target
from ttprobe._contract.plain import report_fields
from ttprobe._results.reading import ResultFile
from ttprobe._system.discovery import import_plugin, probe_root
from ttprobe._system.error_text import describe, exit_if_hung
from ttprobe._worker import stopping
from ttprobe._worker.description import description_of
from ttprobe._worker.planning import MissingTarget, Planner, space_of
from ttprobe._worker.probe import Probe
from ttprobe._worker.sources import SourceWatch
from ttprobe._worker.spelling import words_for


class Worker:
    def __init__(self, events: int) -> None:
        self._events = os.fdopen(events, "wb")
        self._root: Path | None = None
        self._session: Session | None = None

    def serve(self, request: Request[Any]) -> None:
        try:
            self._tell(Answer(self._do(request)))
        except Skip as skip:
            self._tell(Refusal("skip", str(skip)))
        except UsageError as error:
            self._tell(Refusal("not ready" if isinstance(error, NotReady) else "usage", str(error)))
        except (Exception, SystemExit) as error:
            exit_if_hung(error)
            self._tell(Refusal("error", describe(error, self._root)))

    def _do(self, request: Request[Any]) -> Any:
        match request:
            case messages.UseDevice(module, name, argument):
                self._device: Device = getattr(import_plugin(module), name)(argument)
            case messages.Load():
                return self._load(request)
            case messages.Describe():
                return description_of(self._probe, request)
            case messages.PlanCases():
                return self._plan(request)
            case messages.Spell():
                return words_for(lambda: space_of(self._probe, request.targets, request.dispatch), request)
            case messages.CallHook(hook, calls):
                return [self._probe.plain_answer(hook, **arguments) for arguments in calls]
            case messages.Open():
                return self._open(request)
            case messages.ReadClusterDescriptor() if self._session:
                return self._session._cluster_descriptor()
            case messages.Prove() if self._session:
                self._session.prove()
            case messages.RunCase():
                return self._run_case(request)
            case messages.Report():
                return self._report(request)
            case messages.Close():
                self._close()
            case _:
                raise NotImplementedError(request)
        return None

    def _load(self, request: messages.Load) -> messages.Loaded:
        self._root = probe_root(request.probe)
        self._sources = SourceWatch(request.probe)
        gc.disable()  # importing torch and ttnn makes many objects, and hardly any garbage
        try:
            self._probe = Probe(request.probe)
        except UsageError as error:  # a slip in this probe must not end the run of the others
            raise ContractError(str(error)).with_traceback(error.__traceback__) from None
        finally:
            gc.freeze()
            gc.enable()
        return messages.Loaded(list(self._probe.hooks), self._sources.new_files())

    def _plan(self, request: messages.PlanCases) -> messages.Planned | messages.NeedsTarget:
        wanted = request.wanted
        space = space_of(self._probe, request.targets, request.dispatch, listed=isinstance(wanted, Selection))
        cases, grids, defaults = [], [], {}
        try:
            if not isinstance(wanted, Selection):
                cases = wanted
            elif request.expand:
                cases = list(space.expand(wanted.words, wanted.values, wanted.singles))
            else:
                grids = space.to_search(wanted.words, wanted.values)
                defaults = space.lone_defaults()
            Planner(self._probe, self._device, space, request.targets).write(cases, Path(request.path))
        except MissingTarget as missing:
            return messages.NeedsTarget(*missing.args)
        sources, all_unlisted = self._sources.new_files(), bool(space.unlisted) and not (cases or grids)
        brief = [  # a long sweep is sent once, and not again with each listed case
            {name: None if number and each is grids[0].get(name) else each for name, each in grid.items()}
            for number, grid in enumerate(grids)
        ]
        return messages.Planned(
            space.unknown,
            space.notices,
            sources,
            brief,
            defaults,
            space.files,
            all_unlisted,
            space.problem_names,
        )

    def _open(self, request: messages.Open) -> Target:
        # Planning needs no numpy, and its import should not count against the first case's time limit.
        importlib.import_module("ttprobe._worker.case")
        if self._device.closing_seconds:
            stopping.unwind_on_sigterm()
        with self._undisturbed():
            self._session = self._device.open(request.setup, Path(request.scratch))
        self._sources.follow(Path(request.scratch))
        self._target = replace(self._session.target(), chips=request.setup.chips)
        return self._target

    def _run_case(self, request: messages.RunCase) -> messages.Finished | messages.NeedsOptions:
        from ttprobe._worker.case import CaseRun
        from ttprobe._worker.trial import Reopen

        assert self._session
        self._sources.pass_over(request.instruments.values())
        try:
            outcomes = CaseRun(self._probe, self._session, self._target, request, self._tell).run()
        except Reopen as reopen:
            return messages.NeedsOptions(reopen.options, str(reopen))
        # Sent before the clean-up, so that a crash there loses nothing.
        self._tell(messages.Outcomes(outcomes, self._sources.new_files()))
        return messages.Finished(bool(self._session.clean()))

    def _report(self, request: messages.Report) -> dict[str, Any] | None:
        wanted = None if request.case_ids is None else set(request.case_ids)
        records = ResultFile(Path(request.path)).records(wanted)
        own = [record for record in records if record["probe"] == self._probe.ref.id]
        returned = self._probe.call("report", results=own)
        return None if returned is None else report_fields(returned)

    def _close(self) -> None:
        with self._undisturbed():
            session, self._session = self._session, None
            if session:
                session.close()

    def _undisturbed(self) -> contextlib.AbstractContextManager[None]:
        return stopping.uninterrupted() if self._device.closing_seconds else contextlib.nullcontext()

    def leave(self) -> None:
        """Close a device that must not be left open. The guard keeps the time limit."""
        if self._session and self._device.closing_seconds:
            stopping.ignore_sigterm()
            with contextlib.suppress(Exception):
                self._close()

    def _tell(self, event: Event) -> None:
        self._events.write(messages.encode(event))
        self._events.flush()


def main() -> None:
    requests, events = map(int, sys.argv[1:3])
    for descriptor in (requests, events):
        os.set_inheritable(descriptor, False)
    faulthandler.enable()  # a segfault then leaves the probe's line in the log
    worker = Worker(events)
    try:
        try:
            for line in os.fdopen(requests, "rb"):
                worker.serve(messages.decode(line))
        finally:
            worker.leave()
    except stopping.Stopped:
        worker.leave()  # the signal may have come just as it began to leave
        stopping.die_of_sigterm()
    os._exit(0)  # ttnn's destructors can wait for a device or simulator that is gone


if __name__ == "__main__":
    main()
