"""A run as a command sees it: how it ends, and what is then shown."""

from __future__ import annotations

import contextlib
import itertools
import os
import shlex
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ttprobe._cli.options import options_from
from ttprobe._cli.output import show
from ttprobe._contract.device import Device
from ttprobe._contract.errors import NotReady, UsageError
from ttprobe._contract.nouns import Target
from ttprobe._contract.records import CaseRecord, Params
from ttprobe._contract.settings import Settings
from ttprobe._contract.statuses import FATAL, WENT_WRONG, succeeded
from ttprobe._contract.text import count_text, printable
from ttprobe._results.reading import ResultFile, ResultSet
from ttprobe._supervisor.log import plain_text
from ttprobe._supervisor.options import TeamDefaults
from ttprobe._supervisor.search import CaseSource, search
from ttprobe._supervisor.supervisor import Supervisor
from ttprobe._system.progress import StderrProgress
from ttprobe._ttnn.own_process import Ended, require_ttnn, run_prepared
from ttprobe.records import items
from ttprobe.views.table import render_table, summary
from ttprobe.views.terminal import terminal_style

ReadOutcome = Callable[[Ended], tuple[dict[str, Any], Target | None]]
_MOST_ROWS = 500
_MOST_WRONG_ROWS = 50


class _Interrupted(BaseException):
    """Ctrl-C, SIGTERM or SIGHUP; its argument is the signal."""


class Run:
    """`sweep` and `search` print what `probe run` does, however they end, and return the exit status."""

    def __init__(self, arguments: Mapping[str, Any], *, profile: bool = False) -> None:
        """`arguments` are what click made of the run's options. `profile` turns the profilers on."""
        self._options = options = options_from({**arguments, "profile": profile})
        self._progress = StderrProgress(plain=options.debug or options.live)
        self._is_script = False

    def sweep(self, check: Callable[[], None] = lambda: None) -> int:
        """`check` may refuse the run, once its device and instruments are chosen."""
        return self._execute(lambda supervisor: supervisor.sweep(check))

    def sweep_silently(self, check: Callable[[], None]) -> None:
        """As `sweep`, with no table. A refusal joins `stopped`."""
        self._supervisor = Supervisor(self._options, self._progress)
        try:
            with self._supervisor:
                self._supervisor.sweep(check)
        except UsageError as error:
            self.stopped.insert(0, str(error))

    def search(self, source: CaseSource) -> int:
        """Without --strict, a case that is refused or wrong is no failure here."""
        return self._execute(lambda supervisor: search(supervisor, source), not self._options.settings.strict)

    def script(self, name: str, params: Params, command: Sequence[str], read: ReadOutcome) -> int:
        """One case, run as by `run_module(*command)`. `read` gives its record's fields, however it ended."""
        self._is_script = True

        def work(supervisor: Supervisor) -> None:
            device, interruption = self.device, None
            require_ttnn(device)
            python, limit = supervisor.prepare(), supervisor.options.timeout
            device.keep_to_board()
            try:
                ended = run_prepared(device, python, command[0], command[1:], None, None, limit)
            except _Interrupted as stop:
                ended, interruption = Ended(device.label, "was interrupted"), stop
            supervisor.record_alone(name, params, *read(ended))
            if interruption:
                raise interruption

        return self._execute(work)

    @property
    def path(self) -> Path:
        """Of the result file."""
        return self._supervisor.recorder.path

    @property
    def device(self) -> Device:
        return self.devices[0]

    @property
    def devices(self) -> list[Device]:
        return [runner.device for runner in self._supervisor.runners]

    @property
    def profilers(self) -> set[str]:
        """The instruments that `profile` turned on."""
        return self._supervisor.runners[0].instruments.profilers

    @property
    def stopped(self) -> list[str]:
        """Why work was left undone, as when a device or the disk gave out."""
        return self._supervisor.stopped

    @property
    def flags(self) -> dict[str, Any]:
        """The options that bear on results, where they are set. The team's defaults are among them."""
        options, team, unset = self._options, TeamDefaults.read(), Settings().recorded()
        flags = {
            "device": options.device or team.device,
            "python": options.python,
            "timeout": options.timeout or team.timeout,
            **{name: value for name, value in options.settings.recorded().items() if value != unset[name]},
            "without": options.without,
            "fresh-device": options.fresh_device,
        }
        return {name: value for name, value in flags.items() if value}

    def log(self, most_bytes: int) -> str:
        """The end of what the first device's workers printed."""
        path = self._supervisor.runners[0].log.path
        return plain_text(path.read_bytes()[-most_bytes:]) if path.exists() else ""

    def records(self) -> Iterator[CaseRecord]:
        return ResultFile(self.path).records(self._supervisor.case_ids)

    def notice(self, text: str) -> None:
        self._progress.notice(printable(text))

    def report_command(self, out: str | None = None) -> str:
        return printable(
            f"{program()} report {shlex.join([str(self.path), *(['--out', out] if out else [])])}"
        )

    def _execute(self, work: Callable[[Supervisor], None], lenient: bool = False) -> int:
        self._supervisor = supervisor = Supervisor(self._options, self._progress)
        notice, interruption = self._progress.notice, 0
        try:
            with _signals_raise(self._options.debug), supervisor:
                work(supervisor)
        except _Interrupted as stop:
            interruption = stop.args[0]
        except UsageError as error:
            if not supervisor.recorder.begun:
                raise
            if isinstance(error, NotReady):
                self.stopped.append(str(error))
            else:
                supervisor.wrong_call = str(error)
        if not supervisor.recorder.begun:
            notice("Interrupted before any case had run.")
            return 128 + interruption
        statuses = self._show()
        notice(f"Results: {self.path}")
        for why in dict.fromkeys(self.stopped):
            notice(f"Stopped: {why}")
        if (interruption or self.stopped) and not self._is_script:
            notice(f"To run the rest: {self._resume_command()}")
        if interruption:
            return 128 + interruption
        if supervisor.wrong_call:
            notice(f"Error: {supervisor.wrong_call}")
            return 2
        if self.stopped:
            return 2 if statuses.isdisjoint(WENT_WRONG) else 1
        if lenient:
            return 0 if statuses.isdisjoint(FATAL) else 1
        is_right = succeeded(statuses, strict=self._options.settings.strict)
        return 0 if is_right and not supervisor.report_failed else 1

    def _show(self) -> set[str]:
        file, only = ResultFile(self.path), self._supervisor.case_ids
        reports = list(file.reports.values())
        if only is not None:
            reports = [each for each in reports if each.get("run_id") == self._supervisor.recorder.run_id]
            if others := len(file.complete.keys() - only):
                self.notice(f"Not shown: {count_text(others, 'case')} outside this space.")
        statuses = Counter[str](record["status"] for record in file.records(only))
        text = summary(statuses)
        if sum(statuses.values()) <= _MOST_ROWS:
            results = replace(ResultSet.read(self.path), extras=[])  # their command shows them itself
            if only is not None:
                results = replace(results, cases=list(file.records(only)), reports=reports)
        else:
            wrong = itertools.islice(filter(_went_wrong, file.records(only)), _MOST_WRONG_ROWS)
            results = ResultSet(file.runs, list(wrong), reports, [self.path])
            text += f". Too many for a table here: `{self.report_command()}` shows them all"
        if results.cases or results.reports:
            width, colour = terminal_style()
            text = f"{render_table(results, width=width, colour=colour).rstrip()}\n\n{text}"
        with contextlib.suppress(UsageError):  # the terminal is gone, and the exit status still counts
            show(f"{text}\n")
        return set(statuses)

    def _resume_command(self) -> str:
        words = [word for word in self._options.command[1:] if word not in ("--overwrite", "--resume")]
        out = [] if self._options.out else ["--out", str(self.path)]
        return f"{program()} {shlex.join([*words, *out, '--resume'])}"


def program() -> str:
    """How the user calls us."""
    return shlex.quote(os.environ.get("TTPROBE_COMMAND", "probe"))


def _went_wrong(record: CaseRecord) -> bool:
    """It, or one of its ops."""
    return any(
        isinstance(each, dict) and each.get("status") in WENT_WRONG
        for each in (record, *items(record, "ops"))
    )


@contextlib.contextmanager
def _signals_raise(debugging: bool) -> Iterator[None]:
    def interrupt(number: int, frame: object) -> None:
        for each in numbers:  # a second Ctrl-C must not cut the tidying short
            signal.signal(each, signal.SIG_IGN)
        raise _Interrupted(number)

    # nohup ignores SIGHUP for us, and should have its way.
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    numbers = [signal.SIGINT, signal.SIGTERM, *hang_up]
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    if debugging:
        signal.signal(signal.SIGINT, lambda *_: None)  # it is the debugger's
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
