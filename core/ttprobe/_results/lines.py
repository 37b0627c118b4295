"""The lines of a result file, and the limits that its reader and its writer share."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ttprobe._contract.errors import UsageError
from ttprobe._contract.plain import MOST_DEPTH, plain

MOST_LINE_BYTES = 256 << 20
RUN_START = b'{"type": "run"'
BOM = b"\xef\xbb\xbf"

_CHUNK = 1 << 20
_MOST_DAMAGED_LINES = 10_000
# A power cut leaves NUL bytes, and `cat` puts a file's first record right after a line that has no end.
_SEAM = re.compile(rb"\0+|(?=" + re.escape(RUN_START) + rb")")

Span = tuple[int, int]
"""Where some bytes start in the file, and how many they are."""


@dataclass
class Line:
    number: int
    start: int
    data: bytes
    values: list[tuple[Span, Any]]
    """The JSON in it: one value, or the whole records that a torn line still holds."""
    torn: bool


class PastLimit(UsageError):
    """No release wrote such a file."""


def read_lines(stream: BinaryIO) -> Iterator[Line]:
    """Every line, from the start. A blank one has no values and is not torn."""
    number = start = damaged = 0
    while data := _next_line(stream, number := number + 1):
        try:
            values = [((start, len(data)), _parse(data, stream, number))] if data.strip() else []
            line = Line(number, start, data, values, torn=False)
        except ValueError:
            line = Line(number, start, data, list(_salvaged(data, start, stream, number)), torn=True)
        damaged += line.torn
        if damaged > _MOST_DAMAGED_LINES:
            raise PastLimit(
                f"{stream.name} is not a result file: over {_MOST_DAMAGED_LINES:,} of its lines are not JSON."
            )
        yield line
        start += len(data)


def _next_line(stream: BinaryIO, number: int) -> bytes:
    """A long line is measured before it is held."""
    chunk = stream.readline(_CHUNK)
    if (size := len(chunk)) < _CHUNK:
        return chunk
    while chunk and not chunk.endswith(b"\n"):
        size += len(chunk := stream.readline(_CHUNK))
        if size > MOST_LINE_BYTES:
            raise _refusal(stream, number, f"is longer than the limit of {MOST_LINE_BYTES >> 20} MiB")
    stream.seek(-size, 1)
    return stream.read(size)


def _parse(data: bytes, stream: BinaryIO, number: int) -> Any:
    try:
        value = json.loads(data.decode("utf-8-sig"))
        if not _too_deep(value, data):
            return value
    except RecursionError:
        pass
    raise _refusal(stream, number, f"is nested deeper than the limit of {MOST_DEPTH} levels")


def _salvaged(data: bytes, start: int, stream: BinaryIO, number: int) -> Iterator[tuple[Span, Any]]:
    offset = 0
    for piece in _SEAM.split(data, maxsplit=100):
        offset = data.index(piece, offset)
        record = piece.removesuffix(BOM)
        try:
            value = _parse(record, stream, number)
        except ValueError:
            value = None
        if isinstance(value, dict) and {"type", "run_id"} <= value.keys():
            yield (start + offset, len(record)), value
        offset += len(piece)


def _refusal(stream: BinaryIO, number: int, cause: str) -> PastLimit:
    return PastLimit(f"{stream.name}: line {number:,} {cause}. It is not a result file, or it is damaged.")


def _too_deep(value: Any, data: bytes) -> bool:
    if data.count(b"[") + data.count(b"{") <= MOST_DEPTH:
        return False
    level: list[Any] = [value] if isinstance(value, (dict, list)) else []
    for _ in range(MOST_DEPTH):
        inside = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        level = [item for item in inside if isinstance(item, (dict, list, tuple))]
    return bool(level)


def holds_results(path: Path) -> bool:
    """Whether a run or a case is among its first lines."""
    with path.open("rb") as stream, contextlib.suppress(PastLimit):
        values = (value for line in itertools.islice(read_lines(stream), 100) for _, value in line.values)
        return any(isinstance(value, dict) and value.get("type") in ("run", "case") for value in values)
    return False


def line_of(record: Mapping[str, Any]) -> bytes:
    """A line that `read_lines` accepts. A note stands in for whatever would pass a limit."""
    try:
        data = _encoded(record)
    except ValueError:  # NaN, in a record that was read from an edited file
        data = _encoded(record := plain(record))
    if _too_deep(record, data):
        data = _encoded(record := plain(record))
    while len(data) > MOST_LINE_BYTES:
        data = _encoded(record := _without_largest(record))
    return data


def _without_largest(fields: Mapping[str, Any]) -> dict[str, Any]:
    sizes = {name: len(_encoded(value)) for name, value in fields.items()}
    name = max(sizes, key=sizes.__getitem__)
    value, note = fields[name], f"(cut: {sizes[name]:,} bytes, too large for a record)"
    if not isinstance(value, dict):
        return {**fields, name: [note] if isinstance(value, list) else note}
    # One huge metric must not cost the others, but a pass for each of thousands would never end.
    has_giant = any(len(_encoded(item)) > sizes[name] // 10 for item in value.values())
    return {**fields, name: _without_largest(value) if has_giant else {"(cut)": note}}


def _encoded(value: Any) -> bytes:
    return json.dumps(value, allow_nan=False).encode() + b"\n"
