"""Reads the rows of a Tracy `ops_perf_results` file one at a time, as Tracy or a spreadsheet saved it."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from ttprobe import UsageError

OP, TIME = "OP CODE", "DEVICE KERNEL DURATION [NS]"
MOST_BYTES = 2 << 30
MOST_LINE = 1 << 20
_MOST_TITLE_LINES = 100


def rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each signpost and matmul by column, with its number as a spreadsheet shows it."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UsageError(f"{path} is over the limit of {MOST_BYTES >> 30} GiB. Profile a shorter run.")
        # All that is read here is ASCII, so other bytes may be in any encoding.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = _lines(file, path)
            above, delimiter, names = _header(lines, path)
            records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            telling = [at for at, name in enumerate(names) if name in (OP, "OP TYPE")]
            for number, cells in enumerate(records, above + 1):
                kind = " ".join(cells[at] for at in telling if at < len(cells)).casefold()
                if "matmul" in kind or "signpost" in kind:
                    yield number, {OP: "", **dict(zip(names, map(_plain, cells), strict=False))}
    except OSError as error:
        raise UsageError(f"Cannot read the profile {path}: {error.strerror}.") from None
    except csv.Error as error:
        raise UsageError(f"{path} is not valid CSV: {error}.") from None


def _lines(file: TextIO, path: Path) -> Iterator[str]:
    while line := file.readline(MOST_LINE + 1):
        if "\0" in line:
            raise UsageError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, not as UTF-16 or a workbook.")
        if len(line) > MOST_LINE:
            raise UsageError(
                f"{path} has a line of over {MOST_LINE:,} characters, so it is no Tracy profile."
            )
        yield line


def _header(lines: Iterator[str], path: Path) -> tuple[int, str, list[str]]:
    """Its number, the delimiter and the columns' names. A title may stand above it."""
    for number, line in enumerate(itertools.islice(lines, _MOST_TITLE_LINES), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            # Newer versions of ttnn call the column INPUT_0_X `INPUT_0_X_PAD[LOGICAL]`.
            names = [_plain(cell).upper().removesuffix("_PAD[LOGICAL]") for cell in cells]
            if OP not in names:
                continue
            for column in ("ATTRIBUTES", "INPUT_0_X", "INPUT_1_X", TIME):
                if column not in names:
                    raise UsageError(
                        f"{path} has no column {column}. Give the ops_perf_results CSV with all its columns."
                    )
            return number, delimiter, names
    raise UsageError(f"{path} has no column {OP}. Give the ops_perf_results CSV that Tracy writes.")


def _plain(cell: str) -> str:
    """With any kind of space as a plain one. A no-break space from another encoding was read as U+FFFD."""
    return " ".join(cell.replace("\ufffd", " ").split())
