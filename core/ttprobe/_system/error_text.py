"""Turns an exception into the one line that a result holds."""

from __future__ import annotations

import contextlib
import os
import re
import traceback
from pathlib import Path

from ttprobe._contract.errors import ContractError, UsageError
from ttprobe._system.compiler_error import compiler_error

_LONGEST = 600
_TTNN_ERROR = re.compile(r"TT_(?:FATAL|THROW|ASSERT) @ \S+: (.*?)(?:\ninfo:\n(.*))?$", re.DOTALL)
DEVICE_HUNG = re.compile(r"TIMEOUT: device timeout[\w ,]*hang detected|NOC\d* appears hung")
_NO_L1_SMALL = re.compile(r"Out of Memory.* L1_SMALL buffer")
_L1_SMALL_HINT = ' A probe sets that size in its requires hook, such as `return {"l1_small_size": 32768}`'
_CORE = Path(__file__).resolve().parents[1]


def reason(error: BaseException) -> str:
    """What went wrong, without ttnn's source location and backtrace."""
    text = str(error)
    if isinstance(error, (ContractError, UsageError)):
        return text
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r}); raise Skip or an exception instead"
    if type(error).__name__ == "BdbQuit":
        return "it left the debugger; breakpoint() needs --debug"
    if isinstance(error, RuntimeError) and "TT_" in text:
        if compiled := compiler_error(text):
            return compiled
        if refused := _TTNN_ERROR.search(text.partition("backtrace:")[0].strip()):
            line = _one_line(f"ttnn: {refused[2] or refused[1]}")
            return line + (_L1_SMALL_HINT if _NO_L1_SMALL.search(line) else "")
    return _one_line(f"{type(error).__name__}: {text}" if text else type(error).__name__)


def describe(error: BaseException, root: Path | None) -> str:
    """The reason, and the innermost line of the probe whose files lie under `root`. The log gets it all."""
    with contextlib.suppress(OSError, ValueError):  # the log's disk is full, or the probe closed stderr
        traceback.print_exception(error)
    own = [
        frame for frame in traceback.extract_tb(error.__traceback__) if is_probe_code(frame.filename, root)
    ]
    if not own or isinstance(error, SyntaxError):
        return reason(error)
    frame = own[-1]
    return f"{reason(error)} [{Path(frame.filename).name}:{frame.lineno} in {frame.name}: {frame.line}]"


def exit_if_hung(error: BaseException) -> None:
    """Nothing more may touch a device that ttnn has given up on. The supervisor reads why from the log."""
    if isinstance(error, RuntimeError) and DEVICE_HUNG.search(str(error)):
        describe(error, None)
        os._exit(1)


def is_probe_code(filename: str, root: Path | None) -> bool:
    """Whether a frame's file is the probe's. Its folder may hold a virtual environment, or ttprobe itself."""
    if root is None or not Path(filename).is_absolute():
        return False
    for file, folder in ((Path(filename), root), (Path(filename).resolve(), root.resolve())):
        if file.is_relative_to(folder) and "site-packages" not in file.relative_to(folder).parts:
            return not file.resolve().is_relative_to(_CORE)
    return False


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST else f"{line[:_LONGEST]}..."
