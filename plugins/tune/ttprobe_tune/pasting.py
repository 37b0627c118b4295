"""Writes a command that a POSIX shell hands back word for word."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence

from ttprobe.commands import program


def run_command(probe: str, words: Sequence[str], flags: Mapping[str, object]) -> str:
    probe = f"./{probe}" if probe.startswith("-") else probe
    given = (word for name, value in flags.items() for word in _flag(name, value))
    return " ".join([program(), "run", *map(_quoted, [probe, *words, *given])])


def _flag(name: str, value: object) -> Iterator[str]:
    yield f"--{name.replace('_', '-')}"
    if isinstance(value, list):
        yield ",".join(value)
    elif value is not True:
        yield repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _quoted(word: str) -> str:
    """A control character must not reach the terminal, so the shell makes it."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = "".join(
        chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:03o}" for byte in os.fsencode(word)
    )
    return f"\"$(printf '{escaped}')\""
