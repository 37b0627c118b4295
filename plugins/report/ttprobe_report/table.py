"""Results as tables for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from ttprobe import Results
from ttprobe.views.table import render_section
from ttprobe.views.terminal import fitted, styled, wrapped
from ttprobe_report.overview import Overview, failure_lines, more_failures_text, overviews

_FAILURES_SHOWN = 3

_COMMAND = ": probe "
"""A line that ends in a command is not wrapped, so that it can be pasted."""


def draw_table(results: Results, width: int, colour: bool) -> str:
    """Each probe's table, messages, error maps, report and plugins' sections. There is no final newline."""
    blocks = (block for overview in overviews(results, "table") for block in _blocks(overview, width, colour))
    return "\n\n".join(block for block in blocks if block)


def _blocks(overview: Overview, width: int, colour: bool) -> Iterator[str]:
    def paragraph(lines: list[str]) -> str:
        return "\n".join(line if _COMMAND in line else wrapped(line, width) for line in lines if line)

    heading = styled(wrapped(f"{overview.probe} on {overview.device}", width), "bold", colour)
    facts = paragraph([overview.time_caveat, *(f"{name}: {line}" for name, line in overview.constants)])
    yield f"{heading}\n{facts}".rstrip()
    yield fitted(overview.table, width, colour)
    yield paragraph(overview.legend)
    yield "\n".join(
        "\n  ".join([wrapped(message.sentence, width), *message.files]) for message in overview.messages
    )
    failures = overview.failures
    for title, record in failures[:_FAILURES_SHOWN]:
        lines = failure_lines(record)
        yield "\n  ".join([styled(wrapped(f"Where it is wrong: {title}", width), "bold", colour), *lines])
    if len(failures) > _FAILURES_SHOWN:
        rest = more_failures_text(len(failures) - _FAILURES_SHOWN)
        yield wrapped(f"{rest} See `probe report --format html`.", width)
    yield from (render_section(section, width, colour) for section in overview.details)
    for report in overview.reports:
        yield paragraph([report.caveat])
        yield from (fitted(table, width, colour) for table in report.tables)
        yield paragraph(report.findings)
    yield from (render_section(section, width, colour) for section in overview.conclusions)
