"""Fits tables and sentences to a terminal's width without losing any text."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from tabulate import tabulate

from ttprobe.views.columns import Column, Table, tone

_GAP = 2
_STYLES = {"bold": "1", "bad": "31", "good": "32", "neutral": "33"}


def styled(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and text else text


def wrapped(text: str, width: int, indent: str = "  ") -> str:
    """A word longer than the width stays whole, so that a path can be copied."""
    return textwrap.fill(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def fitted(table: Table, width: int, colour: bool = False) -> str:
    """The table, followed by further ones for the columns that do not fit."""
    major = [column for column in table.columns if not column.minor]
    if _width(major) <= width < _width(table.columns):
        names = ", ".join(column.name for column in table.columns if column.minor)
        note = wrapped(f"No room for: {names}. `probe report --format csv` has it.", width)
        drawn = f"{_draw(major, colour)}\n{note}"
    else:
        parts = enumerate(_split(table.columns, width))
        drawn = "\n\n".join(_draw(columns, colour, further=at > 0) for at, columns in parts)
    return f"{styled(wrapped(table.title, width), 'bold', colour)}\n{drawn}" if table.title else drawn


def _width(columns: list[Column]) -> int:
    texts = ("\n".join([column.name, *column.cells]) for column in columns)
    return sum(max(map(len, text.split("\n"))) for text in texts) + _GAP * (len(columns) - 1)


def _split(columns: list[Column], width: int) -> list[list[Column]]:
    if _width(columns) <= width:
        return [columns]
    keys = [column for column in columns if column.key]
    rest = sorted((column for column in columns if not column.key), key=lambda column: column.minor)
    if _width(keys) > width // 2 or not rest:
        # The keys would crowd out the figures, so a row number stands in for them.
        numbers = [str(number) for number in range(1, len(columns[0].cells) + 1)]
        number, names = Column("#", numbers, numeric=True, key=True), [replace(c, key=False) for c in keys]
        if rest and max(_width([number, *names]), _width([number, *rest])) <= width:
            return [[number, *names], [number, *rest]]  # the figures stay side by side
        keys, rest = [number], names + rest
    room = max(width - _width(keys) - _GAP, 8)
    tables = [list(keys)]
    for column in (_narrowed(column, room) for column in rest):
        if len(tables[-1]) > len(keys) and _width([*tables[-1], column]) > width:
            tables.append(list(keys))
        tables[-1].append(column)
    return tables


def _narrowed(column: Column, room: int) -> Column:
    if _width([column]) <= room:
        return column
    cells = [textwrap.fill(cell, room) for cell in column.cells]
    return replace(column, name=textwrap.fill(column.name, room), cells=cells)


def _draw(columns: list[Column], colour: bool, *, further: bool = False) -> str:
    cells = [
        [styled(cell, tone(cell), colour) for cell in column.cells] if column.verdict else column.cells
        for column in columns
    ]
    # As plain rows, since tabulate pads real headers with two columns each, which a wide table cannot spare.
    headers = [[column.name for column in columns], ["-" * _width([column]) for column in columns]]
    rows = list(zip(*cells, strict=True))
    if further:
        # A skipped case has nothing more to show.
        rows = [row for row in rows if any(cell for cell, c in zip(row, columns, strict=True) if not c.key)]
    drawn = tabulate(
        [*headers, *rows],
        tablefmt="plain",
        colalign=["right" if column.numeric else "left" for column in columns],
        disable_numparse=True,
    )
    return "\n".join(line.rstrip() for line in drawn.split("\n"))


def terminal_style() -> tuple[int, bool]:
    """The width and whether to use colour, for standard output."""
    if not sys.stdout.isatty():
        return 100, False
    plain = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
    return max(shutil.get_terminal_size().columns, 40), not plain


def with_prose(headers: Sequence[str], rows: list[list[str]]) -> str:
    """A table whose last column is wrapped to the room that the others leave."""
    columns = [Column(f"{name}  ", [row[at] for row in rows]) for at, name in enumerate(headers[:-1])]
    room = max(terminal_style()[0] - _width(columns) - _GAP, 24)
    return tabulate(
        [[*row[:-1], textwrap.fill(row[-1], room)] for row in rows], headers, disable_numparse=True
    )
