"""Writes a command that a POSIX shell hands back word for word."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence

from ttprobe._cli.running import program
from ttprobe._contract.settings import Settings
from ttprobe._supervisor.options import Options, TeamDefaults


def run_command(options: Options, team: TeamDefaults, words: Sequence[str]) -> str:
    """`probe run` with the settings of `options`. The team's are spelt out: the next shell may lack them."""
    unset = Settings().recorded()
    flags = {
        "device": options.device or team.device,
        "python": options.python,
        "timeout": options.timeout or team.timeout,
        **{name: value for name, value in options.settings.recorded().items() if value != unset[name]},
        "without": options.without,
        "fresh-device": options.fresh_device or None,
    }
    probe = f"./{options.probe}" if options.probe.startswith("-") else options.probe
    given = (word for name, value in flags.items() for word in _flag(name, value))
    return " ".join([program(), "run", *map(_quoted, [probe, *words, *given])])


def _flag(name: str, value: object) -> Iterator[str]:
    if value is None or value == []:
        return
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
