"""Getting started: `probe setup`, `doctor` and `new`, and the compiler. Every command loads this."""

from __future__ import annotations

from typing import Any

from ttprobe import hookimpl
from ttprobe.plugin import Progress, Sfpi, TtnnInstall


@hookimpl
def commands() -> list[Any]:
    from ttprobe_setup import doctor, fetch, new

    return [new.command, fetch.command, doctor.command]


@hookimpl(specname="sfpi")
def choose_sfpi(install: TtnnInstall, progress: Progress) -> Sfpi:
    from ttprobe_setup.sfpi.choice import ensure_sfpi

    return ensure_sfpi(install, progress)
