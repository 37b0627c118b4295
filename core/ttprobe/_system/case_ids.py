"""The id of a case, which covers the content of its input files."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from ttprobe._contract.errors import UsageError
from ttprobe._contract.records import Params
from ttprobe._system.paths import file_digest
from ttprobe.records import items


class CaseIds:
    def __init__(self, probe: str, files: Sequence[str] = ()) -> None:
        """`files` names the parameters that are paths. Each file is read once."""
        self._probe = probe
        self._files = files
        self._digest = functools.cache(_input_digest)

    def inputs(self, params: Params, *, read: bool) -> list[str]:
        """Their digests. Without `read`, it only refuses what could not be hashed."""
        return [
            self._digest(name, path, read) for name in self._files for path in items(params, name) if path
        ]

    def of(self, params: Params) -> str:
        identity = json.dumps([self._probe, params, self.inputs(params, read=True)], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:16]


def _input_digest(name: str, path: str, read: bool) -> str:
    file = Path(path)
    try:
        if path != os.devnull and (file.is_fifo() or file.is_char_device() or file.is_block_device()):
            raise UsageError(
                f"{name}={path} is a pipe or a device. Save its content as a file, and name that."
            )
        file.open("rb").close()
        return file_digest(file) if read else ""
    except OSError as error:
        raise UsageError(f"{name}={path}: cannot read that file: {error.strerror}.") from None
