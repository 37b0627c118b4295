"""Results as tables for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ttprobe._results.reading import ResultSet
from ttprobe._system.plugins import Plugins
from ttprobe.records import text
from ttprobe.views.blocks import Code, Section, Text
from ttprobe.views.columns import Table
from ttprobe.views.terminal import fitted, styled, wrapped

_STATUS_ORDER = ("pass", "compiled", "unchecked", "xfail", "skip", "fail", "xpass", "error", "crash", "hang")


def render_table(results: ResultSet, *, width: int = 100, colour: bool = False) -> str:
    """As a plugin draws them. There is no final newline."""
    return Plugins().first("terminal_table", results=results, width=width, colour=colour) or ""


def summary(statuses: Mapping[str, int]) -> str:
    """Such as "8 pass, 1 skip"."""
    names = [*_STATUS_ORDER, *sorted(statuses.keys() - set(_STATUS_ORDER))]
    return ", ".join(f"{statuses[name]:,} {text(name)}" for name in names if statuses.get(name)) or "no cases"


def render_with_summary(results: ResultSet, *, width: int = 100, colour: bool = False) -> str:
    counts = summary(Counter(record["status"] for record in results.cases))
    return f"{render_table(results, width=width, colour=colour)}\n\n{counts}".lstrip("\n")


def render_section(section: Section, width: int, colour: bool) -> str:
    def line(said: str) -> str:
        indent = said[: len(said) - len(said.lstrip())]
        return wrapped(said, width, f"{indent}  ")

    parts = [styled(wrapped(section.heading, width), "bold", colour)]
    for block in section.blocks:
        if isinstance(block, Table):
            parts.append(fitted(block, width, colour))
        elif isinstance(block, Text):
            parts.append("\n".join(map(line, block.lines) if block.wrap else block.lines))
        elif isinstance(block, Code):
            parts.append(block.text)
    return "\n\n".join(filter(None, parts))
