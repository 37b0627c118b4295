"""Fits tables and sentences to a terminal's width without losing any text."""

from __future__ import annotations

import textwrap
from dataclasses import replace

from tabulate import tabulate

from ttprobe._views.columns import Column, Table, tone

_GAP = 2
_HEADER_PADDING = 2  # What tabulate adds to each heading.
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
    drawn = "\n\n".join(_draw(columns, colour) for columns in _split(table.columns, width))
    return f"{styled(wrapped(table.title, width), 'bold', colour)}\n{drawn}" if table.title else drawn


def _width(columns: list[Column]) -> int:
    def longest(texts: list[str]) -> int:
        return max((len(line) for text in texts for line in text.split("\n")), default=0)

    widths = [max(longest([column.name]) + _HEADER_PADDING, longest(column.cells)) for column in columns]
    return sum(widths) + _GAP * (len(widths) - 1)


def _split(columns: list[Column], width: int) -> list[list[Column]]:
    if _width(columns) <= width:
        return [columns]
    keys = [column for column in columns if column.key]
    rest = sorted((column for column in columns if not column.key), key=lambda column: column.minor)
    if _width(keys) > width // 2 or not rest:
        # The keys would crowd out the figures, so a row number stands in for them.
        numbers = [str(number) for number in range(1, len(columns[0].cells) + 1)]
        keys, rest = [Column("#", numbers, numeric=True)], keys + rest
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
    name = textwrap.fill(column.name, room - _HEADER_PADDING)
    return replace(column, name=name, cells=[textwrap.fill(cell, room) for cell in column.cells])


def _draw(columns: list[Column], colour: bool) -> str:
    cells = [
        [styled(cell, tone(cell), colour) for cell in column.cells] if column.verdict else column.cells
        for column in columns
    ]
    drawn = tabulate(
        list(zip(*cells, strict=True)),
        headers=[column.name for column in columns],
        colalign=["right" if column.numeric else "left" for column in columns],
        disable_numparse=True,
    )
    return "\n".join(line.rstrip() for line in drawn.split("\n"))
