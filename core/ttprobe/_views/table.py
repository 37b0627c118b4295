"""Results as tables for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ttprobe._results.reading import ResultSet
from ttprobe._views.columns import Table
from ttprobe._views.layout import fitted, styled, wrapped
from ttprobe._views.profile.blocks import TERMINAL
from ttprobe._views.profile.chapters import chapters
from ttprobe._views.sections import Section, failure_lines, more_failures_text, sections, summary
from ttprobe._views.tuning import tuning_blocks

_FAILURES_SHOWN = 3

_COMMAND = ": probe "
"""A line that ends in a command is not wrapped, so that it can be pasted."""


def render_table(results: ResultSet, *, width: int = 100, colour: bool = False) -> str:
    """Each probe's table, messages, error maps, profiles and report. There is no final newline."""
    blocks = (block for section in sections(results) for block in _blocks(section, width, colour))
    return "\n\n".join(block for block in blocks if block)


def render_summary(statuses: Mapping[str, int]) -> str:
    """One line, such as "8 pass, 1 skip"."""
    return summary(statuses)


def _blocks(section: Section, width: int, colour: bool) -> Iterator[str]:
    def paragraph(lines: list[str]) -> str:
        return "\n".join(line if _COMMAND in line else wrapped(line, width) for line in lines if line)

    heading = styled(wrapped(f"{section.probe} on {section.device}", width), "bold", colour)
    facts = paragraph([section.time_caveat, *(f"{name}: {line}" for name, line in section.constants)])
    yield f"{heading}\n{facts}".rstrip()
    yield fitted(section.table, width, colour)
    yield paragraph(section.legend)
    yield "\n".join(
        "\n  ".join([wrapped(message.sentence, width), *message.files]) for message in section.messages
    )
    failures = section.failures
    for title, record in failures[:_FAILURES_SHOWN]:
        lines = failure_lines(record)
        yield "\n  ".join([styled(wrapped(f"Where it is wrong: {title}", width), "bold", colour), *lines])
    if len(failures) > _FAILURES_SHOWN:
        rest = more_failures_text(len(failures) - _FAILURES_SHOWN)
        yield wrapped(f"{rest} See `probe report --format html`.", width)
    for chapter in chapters(section.records, section.swept, TERMINAL):
        yield styled(wrapped(chapter.heading, width), "bold", colour)
        for block in chapter.blocks:
            yield fitted(block, width, colour) if isinstance(block, Table) else paragraph(block.lines)
    for report in section.reports:
        yield paragraph([report.caveat])
        yield from (fitted(table, width, colour) for table in report.tables)
        yield paragraph(report.findings)
    for tuned in section.tunings:
        yield from tuning_blocks(tuned, width, colour)
