"""`probe tune`, and its section of a report. Every command loads this, so the rest is imported on use."""

from __future__ import annotations

from typing import Any

from ttprobe import Results, hookimpl


@hookimpl
def commands() -> list[Any]:
    from ttprobe_tune.command import command

    return [command]


@hookimpl
def sections(records: list[Any], results: Results, format: str, canvas: Any) -> list[Any]:
    from ttprobe_tune.view import tunings_of

    return [tuned.section(format, canvas) for tuned in tunings_of(results.extras, records)]
