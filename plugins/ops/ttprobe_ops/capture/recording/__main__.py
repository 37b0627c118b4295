"""Runs the script or test as Python or pytest would. Its one argument is a `Request` as JSON."""

from __future__ import annotations

import atexit
import faulthandler
import gc
import json
import os
import runpy
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from ttprobe import tt
from ttprobe_ops.capture.journal import Journal, Request
from ttprobe_ops.capture.recording.devices import is_mock, is_simulator
from ttprobe_ops.capture.recording.recorder import Recorder, error_text

Ending = tuple[str | None, bool]
"""What went wrong, and whether that was only a failed assertion."""


def main() -> None:
    request = Request(**json.loads(sys.argv[1]))
    journal = Journal(Path(request.folder))
    recorder = Recorder(journal, request.values, (request.grid[0], request.grid[1]) if request.grid else None)
    faulthandler.enable()  # a segfault then shows the script's line
    sys.dont_write_bytecode |= sys.pycache_prefix is None  # no __pycache__ in the user's folder
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if is_simulator() or is_mock():
        atexit.register(_leave)
    _follow_threads(recorder)
    journal.tell("start")
    with tt.around_ops(recorder):
        fault, is_assertion = (_run_tests if request.is_test else _run_script)(
            request.target, request.arguments
        )
    journal.tell("end", fault=fault, expected=is_assertion and is_mock() and recorder.has_read_back)


def _leave() -> None:
    """There is no card to close, and ttnn's destructors can wait for a simulator that is gone."""
    gc.collect()  # closes the files that the script left open
    os._exit(0)


def _interrupt(number: int, frame: object) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):  # the second must not cut the closing of a card short
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def _follow_threads(recorder: Recorder) -> None:
    start = threading.Thread.start

    def start_recorded(thread: threading.Thread) -> None:
        vars(thread)["run"] = tt.around_ops(recorder)(thread.run)
        start(thread)

    threading.Thread.start = start_recorded  # type: ignore[method-assign, assignment]


def _run_script(script: str, arguments: list[str]) -> Ending:
    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).resolve().parent))
    path = os.path.abspath(script)
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        if stop.code in (None, 0):
            return None, False
        return f"exited with {'status ' * isinstance(stop.code, int)}{stop.code!r}", False
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        print("The script's traceback:", file=sys.stderr)
        shown = [each for each in traceback.extract_tb(frames) if not _is_ours(each.filename)]
        print(*traceback.format_list(shown), error_text(error), sep="", file=sys.stderr)
        own = [each for each in shown if each.filename == path]
        where = f" at {Path(path).name}:{own[-1].lineno}" if own else ""
        return f"raised{where}: {error_text(error)}", isinstance(error, AssertionError)
    return None, False


def _is_ours(file: str) -> bool:
    return any(Path(file).is_relative_to(Path(each).parents[1]) for each in (tt.__file__, __file__))


def _run_tests(target: str, arguments: list[str]) -> Ending:
    try:
        import pytest
    except ImportError:
        return "is a test, and pytest is not installed", False
    failures: list[BaseException] = []

    class Plugin:
        @pytest.hookimpl(hookwrapper=True)
        def pytest_cmdline_main(self, config: Any) -> Any:
            config.option.numprocesses, config.option.dist = 0, "no"  # xdist would run the ops elsewhere
            yield

        def pytest_exception_interact(self, call: Any) -> None:
            failures.append(call.excinfo.value)

    sys.path.insert(0, os.getcwd())
    sys.argv = ["pytest", target, *arguments]
    status = pytest.main(sys.argv[1:], [Plugin()])
    if status == pytest.ExitCode.OK:
        return None, False
    if not failures:
        return f"ended with pytest's status {int(status)}", False
    return f"failed: {error_text(failures[0])}", all(isinstance(each, AssertionError) for each in failures)


if __name__ == "__main__":
    main()
