"""The PACR instruction: which rows of Dst it reads, and where in L1 it puts them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from framework.pe.tensix.backends.packer import PackerUnit

from ttprobe_wolfpine.server.fixes.packer import settings
from ttprobe_wolfpine.server.fixes.packer.accumulation import Adder
from ttprobe_wolfpine.server.fixes.packer.blocks import share_exponents
from ttprobe_wolfpine.server.fixes.packer.formats import ROW, Bits
from ttprobe_wolfpine.server.fixes.packer.settings import Settings

_LAST, _FLUSH, _ZERO_WRITE, _STRIDED = 1, 1 << 1, 1 << 12, 1 << 17
_NOT_MODELLED = {
    3 << 2 | 3 << 21: "a configuration context other than 0",
    1 << 7 | 3 << 13: "another thread's address counters",
    7 << 18: "rows padded with zeros",
}
_INTERFACES = [[index for index in range(4) if (mask or 15) >> index & 1] for mask in range(16)]
_LINE = 16
"""The packer writes L1 in aligned runs of this many bytes."""
_OFFSET_LIMIT = 256 << 10
"""Silicon drops the upper bits of a larger output offset, as the LLK's fast untilize notes."""


class Packed(NamedTuple):
    """What one PACR did."""

    rows_read: int
    reads_32_bits: bool
    bytes_written: int
    accumulated: bool
    is_last: bool


class _Stream:
    """Bytes on their way to consecutive addresses. Less than a line of them waits for more."""

    def __init__(self, address: int) -> None:
        self.address = address % (2 << 20)
        self.waiting = b""

    def send(self, l1: Any, data: bytes, is_last: bool, add: Adder | None = None) -> int:
        data = self.waiting + data
        if is_last:
            data += bytes(-len(data) % _LINE)
        size = len(data) - len(data) % _LINE
        data, self.waiting = data[:size], data[size:]
        if size:
            l1.write(self.address, add(bytes(l1.read(self.address, size)), data) if add else data)
            self.address += size
        return size


class _Tile:
    """The output of a run of PACRs, which one with Last set ends."""

    def __init__(self, address: int, exponent_bytes: int) -> None:
        self.exponents = _Stream(address)
        self.values = _Stream(address + exponent_bytes)
        self.row_in_face = 0


class Packer(PackerUnit):  # type: ignore[misc]
    packed: Packed | None = None
    """What the latest PACR did."""
    _tile: _Tile | None = None

    def handle_pacr(self, instruction: Any, thread: int, _arguments: Any) -> None:
        word, backend = instruction["raw_instruction"], self.backend
        for bits, feature in _NOT_MODELLED.items():
            if word & bits:
                raise NotImplementedError(f"PACR with {feature}")
        if word & _FLUSH:
            raise NotImplementedError("PACR with Flush, which can hang Blackhole's packer")
        state = backend.getThreadConfigValue(thread, "CFG_STATE_ID_StateID")
        setup = settings.read(backend.config_unit.config[state])
        source, target = backend.adc[thread].Packers.Channel
        tile = self._tile or self._start_tile(setup, state, target)

        width = target.X + 1
        if source.X:
            raise NotImplementedError(f"PACR with rows that start at column {source.X}")
        if word & _ZERO_WRITE and not word >> 8 & 15 and not width % ROW:
            rows = np.zeros((width // ROW, ROW), np.int64)
        elif width > ROW or (setup.block_bits and width < ROW):
            raise NotImplementedError(f"PACR with rows of {width} values to {setup.how.output.name}")
        elif not word & _ZERO_WRITE:
            rows = self._read(setup, tile, word, source)[:, :width]
        elif word >> 8 & 15:
            rows = np.zeros((len(_INTERFACES[word >> 8 & 15]), width), np.int64)
        else:
            raise NotImplementedError(f"PACR with ZeroWrite of {width} values")

        is_last = bool(word & _LAST)
        written = self._write(setup, tile, setup.convert(rows), is_last)
        self._tile = None if is_last else tile
        source_step, target_step = settings.steps(backend.config_unit.threadConfig[thread], word >> 15 & 3)
        source_step.move(source)
        target_step.move(target)
        rows_read = 0 if word & _ZERO_WRITE else len(rows)
        self.packed = Packed(rows_read, setup.how.reads_32_bits, written, setup.add is not None, is_last)

    def _start_tile(self, setup: Settings, state: int, counters: Any) -> _Tile:
        offset = setup.target.offset(counters)
        if offset >= _OFFSET_LIMIT:
            raise NotImplementedError("PACR with an output offset of 256 KiB or more")
        line = self.backend.getConfigValue(state, settings.DESTINATION) + offset // _LINE
        return _Tile(line * _LINE + setup.header_bytes, setup.exponent_bytes)

    def _read(self, setup: Settings, tile: _Tile, word: int, counters: Any) -> Bits:
        dst, is_wide = self.backend.getDst(), setup.how.reads_32_bits
        row, rest = divmod(setup.source.offset(counters), setup.row_bytes)
        if rest:
            raise NotImplementedError("PACR with a source address inside a row of Dst")
        if word & _STRIDED and not (dst.dest_remap_addrs and (dst.dest_swizzle_32b or not is_wide)):
            raise NotImplementedError(
                "PACR with strided reads before Dst is remapped; call pack_untilize_dest_init before the math"
            )
        first, stride = (setup.first_row + row) % 1024, 16 if word & _STRIDED else 1
        interfaces = _INTERFACES[word >> 8 & 15]
        if first // stride % 4 + interfaces[-1] > 3:
            raise NotImplementedError(f"PACR with rows from {first} on, which leave their group of four")
        numbers = [first + stride * interface for interface in interfaces]
        rows: Bits = dst.getDst32bRows(numbers) if is_wide else dst.getDst16bRows(numbers)

        place = tile.row_in_face
        if setup.kept is not None:
            kept = setup.kept.take(range(place, place + len(rows)), axis=0, mode="wrap")
            rows = np.where(kept, rows, setup.filler)
        place = (place + len(rows)) % 256
        tile.row_in_face = 0 if place == setup.rows_per_face else place
        return rows

    def _write(self, setup: Settings, tile: _Tile, rows: Bits, is_last: bool) -> int:
        l1 = self.backend.addressable_memory
        if not setup.block_bits:
            return tile.values.send(l1, rows.tobytes(), is_last, setup.add)
        exponents, values = share_exponents(rows, setup.block_bits)
        return tile.exponents.send(l1, exponents, is_last) + tile.values.send(l1, values, is_last)
