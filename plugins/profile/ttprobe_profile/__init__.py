"""`probe profile`, and its sections of a report. Every command loads this, so the rest is imported on use."""

from __future__ import annotations

from typing import Any

from ttprobe import Results, hookimpl


@hookimpl
def commands() -> list[Any]:
    from ttprobe_profile.command import command

    return [command]


@hookimpl
def sections(records: list[Any], results: Results, format: str, canvas: Any) -> list[Any]:
    if not any("ops" in record or "profile" in record for record in records):
        return []
    from ttprobe_profile.view import profile_sections

    return list(profile_sections(records, results, format, canvas))
