"""Runs of rows in Dst, and the order of bits there: sign, mantissa, exponent, and then a low half if any."""

from __future__ import annotations

from typing import Any

import numpy as np

_places: dict[tuple[int, int, bool, bool, bool], tuple[Any, Any, Any]] = {}


def _index(rows: Any) -> Any:
    """A slice where one will do, since it is quicker."""
    return slice(int(rows[0]), int(rows[-1]) + 1) if (np.diff(rows) == 1).all() else rows


class Rows:
    def __init__(self, dst: Any, first: int, count: int, wide: bool) -> None:
        key = (first, count, wide, dst.dest_remap_addrs, dst.dest_swizzle_32b)
        if key not in _places:
            rows = (dst.adj32 if wide else dst.adj16)(np.arange(first, first + count))
            _places[key] = _index(rows), _index(rows + 8) if wide else None, rows
        self._high, self._low, self.numbers = _places[key]
        self._bits, self._valid = dst.dstBits, dst.dstRowValid

    def read(self, cleared: int = 0) -> Any:
        """The values, with `cleared` all along the rows that ZEROACC has flagged."""
        values = self._bits[self._high]
        if self._low is not None:
            values = values << 16 | self._bits[self._low]
        return np.where(self._valid[self._high, None], values, np.uint32(cleared))

    def write(self, values: Any, flag: bool = True) -> None:
        if self._low is None:
            self._bits[self._high] = values
        else:
            self._bits[self._high], self._bits[self._low] = values >> 16, values & 0xFFFF
        if flag:
            self._valid[self._high] = True

    def set_valid(self, valid: bool) -> None:
        self._valid[self._high] = valid


def to_plain(words: Any) -> Any:
    """32-bit values, from Dst's order of bits to IEEE's."""
    return words & 0x8000FFFF | words >> 8 & 0x7F0000 | (words & 0xFF0000) << 7


def from_plain(words: Any) -> Any:
    return words & 0x8000FFFF | (words & 0x7F0000) << 8 | words >> 7 & 0xFF0000
