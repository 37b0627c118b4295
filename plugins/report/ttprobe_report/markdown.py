"""Results as GitHub-flavoured Markdown, for a pull request or a job summary."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from tabulate import tabulate

from ttprobe import Results
from ttprobe.views import Code, Section, Table, Text, printable
from ttprobe.views.table import summary
from ttprobe_report.overview import Overview, failure_lines, more_failures_text, overviews

_FAILURES_SHOWN = 10
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# An underscore inside a word is no markup, and most names have one.
_MARKUP = re.compile(r"[\\`*\[\]|$~#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
# GitHub would notify a user or link an issue, and only code keeps it from that.
_REFERENCE = re.compile(r"((?<![A-Za-z0-9/-])(?:@[A-Za-z0-9][A-Za-z0-9/-]*|#[0-9]+\b))")
_LIST_MARKER = re.compile(r"^([0-9]*)([-+.)])(?=[ -]|$)")


def render_markdown(results: Results) -> str:
    blocks = [
        f"**{escaped(summary(Counter(record['status'] for record in results.cases)))}**",
        *(f"> Warning: {escaped(printable(warning))}" for warning in results.warnings),
        *(block for overview in overviews(results, "markdown") for block in _blocks(overview)),
    ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _blocks(overview: Overview) -> Iterator[str]:
    yield f"## {escaped(f'{overview.probe} on {overview.device}')}"
    yield bullets([overview.time_caveat, *(f"{name}: {line}" for name, line in overview.constants)])
    yield _table(overview.table)
    yield bullets([*overview.legend, *(" ".join([item.sentence, *item.files]) for item in overview.messages)])
    failures = overview.failures
    for title, record in failures[:_FAILURES_SHOWN]:
        yield f"### Where it is wrong: {escaped(title)}"
        yield _fenced("\n".join(failure_lines(record)))
    if len(failures) > _FAILURES_SHOWN:
        yield more_failures_text(len(failures) - _FAILURES_SHOWN)
    yield from (block for section in overview.details for block in _section(section))
    for report in overview.reports:
        yield "### Report"
        yield escaped(report.caveat)
        yield from map(_table, report.tables)
        yield bullets(report.findings)
    yield from (block for section in overview.conclusions for block in _section(section))


def _section(section: Section) -> Iterator[str]:
    yield section.heading and f"### {escaped(section.heading)}"
    for block in section.blocks:
        if isinstance(block, Table):
            yield _table(block)
        elif isinstance(block, Text):
            yield bullets(block.lines)
        elif isinstance(block, Code):
            yield _fenced(block.text)


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def escaped(text: str) -> str:
    pieces = enumerate(_REFERENCE.split(text))
    return "".join(
        f"`{piece}`" if at % 2 else _MARKUP.sub(r"\\\g<0>", piece).translate(_ENTITIES)
        for at, piece in pieces
    )


def bullets(lines: Iterable[str]) -> str:
    return "\n".join("- " + _LIST_MARKER.sub(r"\1\\\2", escaped(line.strip())) for line in lines if line)


def _table(table: Table) -> str:
    drawn = tabulate(
        [[escaped(cell) for cell in row] for row in table.rows],
        headers=[escaped(column.name) for column in table.columns],
        colalign=["right" if column.numeric else "left" for column in table.columns],
        tablefmt="pipe",
        disable_numparse=True,
    )
    return f"#### {escaped(table.title)}\n\n{drawn}" if table.title else drawn
