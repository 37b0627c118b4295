"""Results as GitHub-flavoured Markdown, for a pull request or a job summary."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from tabulate import tabulate

from ttprobe._contract.text import printable
from ttprobe._results.reading import ResultSet
from ttprobe._views.columns import Table
from ttprobe._views.profile.blocks import MARKDOWN
from ttprobe._views.profile.chapters import chapters
from ttprobe._views.sections import Section, failure_lines, more_failures_text, sections, summary

_FAILURES_SHOWN = 10
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# An underscore inside a word is no markup, and most names have one.
_MARKUP = re.compile(r"[\\`*\[\]|$~#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
# GitHub would notify a user or link an issue, and only code keeps it from that.
_REFERENCE = re.compile(r"((?<![A-Za-z0-9/-])(?:@[A-Za-z0-9][A-Za-z0-9/-]*|#[0-9]+\b))")
_LIST_MARKER = re.compile(r"^([0-9]*)([-+.)])(?=[ -]|$)")


def render_markdown(results: ResultSet) -> str:
    blocks = [
        f"**{escaped(summary(Counter(record['status'] for record in results.cases)))}**",
        *(f"> Warning: {escaped(printable(warning))}" for warning in results.warnings),
        *(block for section in sections(results) for block in _blocks(section)),
    ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _blocks(section: Section) -> Iterator[str]:
    yield f"## {escaped(f'{section.probe} on {section.device}')}"
    yield bullets([section.time_caveat, *(f"{name}: {line}" for name, line in section.constants)])
    yield _table(section.table)
    yield bullets([*section.legend, *(" ".join([item.sentence, *item.files]) for item in section.messages)])
    failures = section.failures
    for title, record in failures[:_FAILURES_SHOWN]:
        lines = "\n".join(failure_lines(record))
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", lines)), default=0))
        yield f"### Where it is wrong: {escaped(title)}\n\n{fence}text\n{lines}\n{fence}"
    if len(failures) > _FAILURES_SHOWN:
        yield more_failures_text(len(failures) - _FAILURES_SHOWN)
    for chapter in chapters(section.records, section.swept, MARKDOWN):
        yield f"### {escaped(chapter.heading)}"
        yield from (
            _table(each) if isinstance(each, Table) else bullets(each.lines) for each in chapter.blocks
        )
    for report in section.reports:
        yield "### Report"
        yield escaped(report.caveat)
        yield from map(_table, report.tables)
        yield bullets(report.findings)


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
