"""Runs the instruments on a case's variants. Whatever goes wrong in one is never put down to a variant."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ttprobe._contract.device import Session
from ttprobe._contract.errors import ContractError
from ttprobe._contract.instrument import Hazard, Instrument, Remark
from ttprobe._contract.messages import AtInstrument, Event, Notice, RunCase
from ttprobe._contract.nouns import Skip
from ttprobe._system.discovery import locate_module
from ttprobe._system.error_text import describe, exit_if_hung
from ttprobe._system.plugins import classes, plugin_hooks
from ttprobe._worker.examined import ExaminedCall
from ttprobe._worker.trial import Trial

_MOST_REMARKS = 100
_instances: dict[str, Instrument] = {}
"""They last as long as the worker."""


class Instrumentation:
    def __init__(self, session: Session, order: RunCase, tell: Callable[[Event], None]) -> None:
        self._session = session
        self._order = order
        self._tell = tell
        self._case = contextlib.ExitStack()
        self._failed_early: dict[str, str] = {}
        self.had_hazard = False
        """Whether the latest checked call had one."""

    def begin_case(self) -> None:
        for name, module in self._order.instruments.items():
            self._tell(AtInstrument(name))
            try:
                if name not in _instances:
                    _instances[name] = classes(plugin_hooks(module), "instruments", Instrument)[name]()
                standing = contextlib.ExitStack()
                standing.enter_context(_instances[name].around_case(self._session.handle))
                self._case.callback(self._leave, name, standing)
            except (Exception, SystemExit) as error:
                self._failed_early[name] = self._cause(name, error)
            self._tell(AtInstrument(None))

    def end_checks(self) -> None:
        """Nothing stands around the timed calls."""
        self._case.close()

    def _leave(self, name: str, standing: contextlib.ExitStack) -> None:
        try:
            standing.close()
        except (Exception, SystemExit) as error:
            self._failed_early[name] = self._cause(name, error)

    def checked_call(self, trial: Trial) -> Any:
        """One call, with each instrument that watches standing around it."""
        self.had_hazard = False
        call: Callable[[], Any] = functools.partial(self._session.run, trial.name, trial.call)
        for name in self._using("watch", trial):
            call = functools.partial(self._watch, name, trial, call)
        return call()

    def inspect(self, trial: Trial) -> None:
        call = ExaminedCall(trial, self._session, self._order.settings, timed=self._order.timed)
        for name in self._using("inspect", trial):
            self._consult(name, trial, _instances[name].inspect, call)

    def _using(self, method: str, trial: Trial) -> list[str]:
        """The instruments that have a `method` of their own, and have not failed on this variant."""
        for name in self._failed_early.keys() - {*trial.findings.failed}:
            self._fail(name, trial, self._failed_early[name])
        return [
            name
            for name in self._order.instruments
            if name not in trial.findings.failed
            and getattr(type(_instances.get(name)), method, None) not in (None, getattr(Instrument, method))
        ]

    def _watch(self, name: str, trial: Trial, call: Callable[[], Any]) -> Any:
        watched = _WatchedCall(self, name, trial, call)
        self._consult(name, trial, _instances[name].watch, watched)
        return watched.take()

    def _consult(self, name: str, trial: Trial, method: Callable[[Any, Any], Any], call: Any) -> None:
        self._tell(AtInstrument(name))
        prefix = Path(self._order.attach_to, f"{self._order.id}-{trial.index}")
        try:
            for finding in method(self._session.handle, call) or ():
                if isinstance(finding, Remark):
                    if len(trial.remarks) < _MOST_REMARKS:
                        trial.remark(str(finding.text))
                else:
                    self.had_hazard |= isinstance(finding, Hazard)
                    trial.findings.add(name, finding, prefix)
        except (Exception, SystemExit) as error:
            exit_if_hung(error)
            is_the_variants = isinstance(call, _WatchedCall) and call.error is error
            if isinstance(error, Skip) and not is_the_variants:
                trial.remark(f"{name}: {error}")
            elif not is_the_variants:
                self._fail(name, trial, self._cause(name, error))
        self._tell(AtInstrument(None))

    def _cause(self, name: str, error: BaseException) -> str:
        exit_if_hung(error)
        source = locate_module(self._order.instruments[name])
        return describe(error, Path(source).parent if source else None)

    def _fail(self, name: str, trial: Trial, cause: str) -> None:
        trial.findings.failed.append(name)
        trial.remark(f"the instrument {name} raised: {cause}")
        self._tell(Notice(f"The instrument {name} raised, which costs no result: {cause}"))


class _WatchedCall(ExaminedCall):
    """It is made exactly once, and its result is judged, whatever the instrument does."""

    def __init__(self, owner: Instrumentation, name: str, trial: Trial, call: Callable[[], Any]) -> None:
        super().__init__(trial, owner._session, owner._order.settings)
        self._call = call
        self._instrument = name
        self._tell = owner._tell
        self._made = False
        self._result: Any = None
        self.error: BaseException | None = None

    def __call__(self, *, reset: bool = True) -> Any:
        if self._made:
            raise ContractError("watch() may make the call once. Make further calls in inspect()")
        self._made = True
        self._tell(AtInstrument(None))
        try:
            self._result = self._call()
        except (Exception, SystemExit) as error:
            exit_if_hung(error)
            self.error = error
            raise
        finally:
            self._tell(AtInstrument(self._instrument))
        return self._result

    def take(self) -> Any:
        """Nothing is kept, since it would hold device memory."""
        if not self._made:
            self._made = True
            return self._call()
        try:
            if self.error:
                raise self.error
            return self._result
        finally:
            self._result = self.error = None
