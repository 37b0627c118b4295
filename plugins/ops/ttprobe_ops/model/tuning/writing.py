"""Writes choices as a tuned module, and as edits."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import resources

from ttprobe_ops.layout import INDENT, docstring, lines, literal
from ttprobe_ops.model.tuning.orders import Trial

_TABLE = "CHOICES: dict[tuple[str, str, str, str], Any] = {"


@dataclass(frozen=True)
class Choice:
    key: str
    name: str
    source: str
    layer: str
    calls: int
    written: Trial
    chosen: Trial

    @property
    def gain(self) -> float:
        return (self.written.time or 0) / (self.chosen.time or 1)

    @property
    def call(self) -> str:
        return str(json.loads(self.key)[2].rpartition(" #")[0])


def module_text(choices: list[Choice], *about: str) -> str:
    template = resources.files(__package__).joinpath("tuned.py").read_text("utf-8").partition("\n")[2]
    before, _, after = template.partition(f"{_TABLE}}}")
    return "".join([docstring(*about), "\n", before, _TABLE, *map(_entry, choices), "\n}", after])


def _entry(choice: Choice) -> str:
    key = f"({', '.join(map(literal, json.loads(choice.key)))})"
    changes = ", ".join(f"{literal(name)}: {code}" for name, code in choice.chosen.changes.items())
    *head, last = lines(key, depth=1)
    first, *rest = lines(f"{{{changes}}}", f"{last.strip()}: lambda: ", 1)
    return "\n".join(["", f"{INDENT}# {choice.gain:.2f} times as fast alone", *head, first, *rest]) + ","


def edits(choice: Choice) -> Iterator[str]:
    place = f"{choice.source}{f' in {choice.layer}' if choice.layer else ''}"
    yield f"{place}, {choice.call}, {choice.calls}x: {choice.gain:.2f} times as fast with"
    yield from (f"{INDENT}{name}={code}," for name, code in choice.chosen.changes.items())
