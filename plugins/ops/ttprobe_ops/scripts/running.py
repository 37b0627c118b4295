"""Runs the script or test as Python or pytest would."""

from __future__ import annotations

import atexit
import faulthandler
import gc
import os
import re
import runpy
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ttprobe import tt
from ttprobe_ops import prepared
from ttprobe_ops.scripts.devices import is_mock, is_simulator
from ttprobe_ops.scripts.ending import was_at_its_end
from ttprobe_ops.scripts.journal import Journal, Order

Handler = Callable[[tt.Op], Any]
_MOST_ERROR_CHARACTERS = 300


class _Ending(NamedTuple):
    fault: str | None = None
    errors: Sequence[BaseException] = ()
    """Those that alone are to blame for it."""
    ran_on: bool = False


def error_text(error: BaseException) -> str:
    """On one line, and without ttnn's backtrace."""
    reason = re.split(r"\ninfo:\n", str(error).partition("backtrace:")[0])[-1]
    return ": ".join(filter(None, [type(error).__name__, " ".join(reason.split())[:_MOST_ERROR_CHARACTERS]]))


def run(order: Order, journal: Journal, handler: Handler, has_read_back: Callable[[], bool] = bool) -> None:
    """On the mock, an assertion is expected to fail once the script `has_read_back` its zeros."""
    faulthandler.enable()  # a segfault then shows the script's line
    sys.dont_write_bytecode |= sys.pycache_prefix is None  # no __pycache__ in the user's folder
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if is_simulator() or is_mock():
        atexit.register(_leave)
    _follow_threads(handler, journal)
    journal.tell("start")
    with tt.around_ops(handler), prepared.watching():
        fault, errors, ran_on = (_run_tests if order.is_test else _run_script)(order.target, order.arguments)
    asserted = bool(errors) and all(isinstance(each, AssertionError) for each in errors)
    expected = asserted and is_mock() and has_read_back()
    is_whole = not fault or (expected and all(map(was_at_its_end, errors)))
    journal.tell("end", fault=fault, expected=expected, is_whole=is_whole, ran_on=ran_on, asserted=asserted)


def _leave() -> None:
    """There is no card to close, and ttnn's destructors can wait for a simulator that is gone."""
    gc.collect()  # closes the files that the script left open
    os._exit(0)


def _interrupt(number: int, frame: object) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):  # the second must not cut the closing of a card short
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def _follow_threads(handler: Handler, journal: Journal) -> None:
    start = threading.Thread.start

    def start_recorded(thread: threading.Thread) -> None:
        run = thread.run

        def run_recorded() -> None:
            try:
                with tt.around_ops(handler), prepared.watching():
                    run()
            except Exception as error:
                journal.tell("thread_died", error=error_text(error))
                raise

        vars(thread)["run"] = run_recorded
        start(thread)

    threading.Thread.start = start_recorded  # type: ignore[method-assign, assignment]


def _run_script(script: str, arguments: list[str]) -> _Ending:
    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).resolve().parent))
    path = os.path.abspath(script)
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        if stop.code in (None, 0):
            return _Ending()
        code = f"status {stop.code}" if isinstance(stop.code, int) else repr(stop.code)
        return _Ending(f"exited with {code}")
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        print("The script's traceback:", file=sys.stderr)
        shown = [each for each in traceback.extract_tb(frames) if not _is_ours(each.filename)]
        print(*traceback.format_list(shown), error_text(error), sep="", file=sys.stderr)
        own = [each for each in shown if each.filename == path]
        where = f" at {Path(path).name}:{own[-1].lineno}" if own else ""
        return _Ending(f"raised{where}: {error_text(error)}", [error])
    return _Ending()


def _is_ours(file: str) -> bool:
    return any(Path(file).is_relative_to(Path(each).parents[1]) for each in (tt.__file__, __file__))


def _run_tests(target: str, arguments: list[str]) -> _Ending:
    try:
        import pytest
    except ImportError:
        return _Ending("is a test, and pytest is not installed")
    failures: list[BaseException] = []
    sessions: list[Any] = []

    class Plugin:
        @pytest.hookimpl(hookwrapper=True)
        def pytest_cmdline_main(self, config: Any) -> Any:
            config.option.numprocesses, config.option.dist = 0, "no"  # xdist would run the ops elsewhere
            yield

        def pytest_exception_interact(self, call: Any) -> None:
            failures.append(call.excinfo.value)

        def pytest_sessionfinish(self, session: Any) -> None:
            sessions.append(session)

    sys.path.insert(0, os.getcwd())
    sys.argv = ["pytest", target, *arguments]
    status = pytest.main(sys.argv[1:], [Plugin()])
    if status == pytest.ExitCode.OK:
        return _Ending()
    if not failures:
        return _Ending(f"ended with pytest's status {int(status)}")
    failed, collected = sessions[0].testsfailed, sessions[0].testscollected
    share = f"had {failed} of its {collected} tests fail" if collected > 1 else "failed"
    ran_all = status == pytest.ExitCode.TESTS_FAILED and not (sessions[0].shouldfail and collected > 1)
    fault = f"{share}: {error_text(failures[0])}"
    return _Ending(fault, failures if ran_all else [], ran_all and collected > 1)
