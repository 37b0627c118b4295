"""`probe report` with its formats, and `probe compare`. Every command loads this, so the rest is late."""

from __future__ import annotations

import importlib
from typing import Any

from ttprobe import Results, hookimpl
from ttprobe.plugin import Format

_RENDERERS = {"markdown": ".md", "csv": ".csv", "junit": ".xml", "html": ".html"}


@hookimpl
def commands() -> list[Any]:
    from ttprobe_report import command
    from ttprobe_report.compare import command as compare

    return [command.command, compare.command]


@hookimpl
def formats() -> list[Format]:
    return [Format("table", ".txt", repr), *(_imported_on_use(*each) for each in _RENDERERS.items())]


def _imported_on_use(name: str, suffix: str) -> Format:
    def render(results: Results) -> str:
        rendered: str = getattr(importlib.import_module(f"{__name__}.{name}"), f"render_{name}")(results)
        return rendered

    return Format(name, suffix, render)


@hookimpl
def terminal_table(results: Results, width: int, colour: bool) -> str:
    from ttprobe_report.table import draw_table

    return draw_table(results, width, colour)
