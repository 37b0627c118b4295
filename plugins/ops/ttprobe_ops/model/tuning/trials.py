"""The trials of a script's searches, kept so that none is run twice."""

from __future__ import annotations

import contextlib
import json
from dataclasses import asdict
from pathlib import Path

from ttprobe_ops.model.tuning.orders import Changes, Trial


class Trials:
    """A file with a line for each."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._found: dict[str, dict[str, Trial]] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with contextlib.suppress(ValueError, TypeError):  # it was cut short
                key, fields = json.loads(line)
                self._note(key, Trial(**fields))

    def get(self, key: str, changes: Changes) -> Trial | None:
        return self._found.get(key, {}).get(json.dumps(changes, sort_keys=True))

    def add(self, key: str, trial: Trial) -> None:
        self._note(key, trial)
        with self._path.open("a") as file:
            file.write(f"\n{json.dumps([key, asdict(trial)])}\n")

    def _note(self, key: str, trial: Trial) -> None:
        self._found.setdefault(key, {})[json.dumps(trial.changes, sort_keys=True)] = trial
