"""The id of a case, which covers the content of its input files."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ttprobe._contract.errors import UsageError
from ttprobe._contract.records import Params
from ttprobe._system.digest import case_id, file_digest


class CaseIds:
    def __init__(self, probe: str, files: Sequence[str]) -> None:
        """`files` names the parameters that are paths. Each file is read once."""
        self._probe = probe
        self._files = files
        self._check = functools.cache(_check_input)
        self._digest = functools.cache(_input_digest)

    def check_inputs(self, params: Params) -> None:
        """Refuse what could not be hashed, without reading it."""
        for name in self._files:
            for path in _paths(params[name]):
                self._check(name, path)

    def of(self, params: Params) -> str:
        inputs = [self._digest(name, path) for name in self._files for path in _paths(params[name])]
        return case_id(self._probe, params, inputs)


def _paths(value: Any) -> list[str]:
    return value if isinstance(value, list) else [value] if value else []


def _check_input(name: str, path: str) -> None:
    file = Path(path)
    try:
        if path != os.devnull and (file.is_fifo() or file.is_char_device() or file.is_block_device()):
            raise UsageError(
                f"{name}={path} is a pipe or a device. Save its content as a file, and name that."
            )
        file.open("rb").close()
    except OSError as error:
        raise _unreadable(name, path, error) from None


def _input_digest(name: str, path: str) -> str:
    _check_input(name, path)
    try:
        return file_digest(Path(path))
    except OSError as error:
        raise _unreadable(name, path, error) from None


def _unreadable(name: str, path: str, error: OSError) -> UsageError:
    return UsageError(f"{name}={path}: cannot read that file: {error.strerror}.")
