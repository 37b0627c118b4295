"""UNPACR and UNPACR_NOP. When they run, and what they wait for, stays wolfpine's."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from framework.pe.tensix.backends.unpacker import UnPackerUnit
from framework.pe.tensix.registers import SrcRegister

from ttprobe_wolfpine.server.fixes.counters import MASKS
from ttprobe_wolfpine.server.fixes.unpacker.formats import Bits, bank_format
from ttprobe_wolfpine.server.fixes.unpacker.reading import read_values
from ttprobe_wolfpine.server.fixes.unpacker.settings import Settings, refuse, settings_of

_COLUMNS, _FACE_ROWS, _SRC_ROWS, _DST_ROWS = 16, 16, 64, 1024
_HIDDEN_ROWS = 4
"""Unpacker 0's addresses begin this far before the first row."""
_LONGEST_RUN_BYTES = 8192
_MINUS_INFINITY = (1 << 19) - 1
_CLEAR, _DELAY = 1, 2


class _Transfer(NamedTuple):
    """What an UNPACR will do. Later instructions may change the configuration while it waits for its bank."""

    settings: Settings
    tile: int
    first: int
    length: int
    row: int
    zeroes: bool
    hands_over: bool
    src_row_base: int


class Unpacker(UnPackerUnit):  # type: ignore[misc]
    blocked: bool
    srcBank: int
    srcRow: list[int]

    def read_unpack_state(self, thread: int, arguments: dict[str, int]) -> dict[str, Any]:
        backend, which = self.backend, self.unpacker_id
        context, counting_thread = None, thread
        if arguments["OvrdThreadId"]:
            offset = backend.getThreadConfigValue(thread, f"UNPACK_MISC_CFG_CfgContextOffset_{which}")
            context, counting_thread = arguments["CfgContextId"] + offset, arguments["AddrCntContextId"]
        refuse(
            {
                "a search for rows": arguments["RowSearch"],
                "a context that counts by itself": arguments["AutoIncContextID"],
                "its own broadcast of SrcB": arguments["rareb_en"],
                "address counters of a fourth thread, which is undefined": counting_thread == 3,
            }
        )
        config = backend.config_unit.config[backend.getThreadConfigValue(thread, "CFG_STATE_ID_StateID")]
        settings = settings_of(config, which, context)
        bits = settings.source.bits

        # X and Y of the input may be another thread's.
        own = backend.adc[thread].Unpacker[which].Channel
        lent = backend.adc[counting_thread].Unpacker[which].Channel
        start, end = lent[0].X, lent[1].X + 1
        if not start <= end <= _LONGEST_RUN_BYTES * 8 // max(bits, 8):
            raise NotImplementedError(f"UNPACR with X from {start} to {end - 1}, which is undefined")
        x, y, z = settings.shape
        transfer = _Transfer(
            settings,
            tile=(config[settings.address_word] + settings.address_offset) * 16 & 0xFFFFFFFF,
            first=(((own[0].W & 255) * z + (own[0].Z & 255)) * y + lent[0].Y) * x + start,
            length=end - start,
            row=self._first_row(thread, settings, own[1], end - start),
            zeroes=bool(arguments["ZeroWrite2"]),
            hands_over=bool(arguments["SetDatValid"]),
            src_row_base=backend.getThreadConfigValue(thread, f"SRC{'AB'[which]}_SET_Base") * _FACE_ROWS,
        )
        if steps := arguments["AddrMode"]:
            for inputs, outputs in (own,) if own is lent else (own, lent):
                _step(inputs, steps)
                _step(outputs, steps >> 4)
        return {"transfer": transfer, "data_phase_cycles": self._data_phase_cycles(transfer)}

    def _data_phase_cycles(self, transfer: _Transfer) -> Any:
        if self.cost_model is None:
            return None
        size, throttle = transfer.settings.source.bits / 8, transfer.settings.throttle
        return self.cost_model.unpack_data_phase_cycles(transfer.length * size, throttle, size)

    def _first_row(self, thread: int, settings: Settings, counters: Any, length: int) -> int:
        y, z, w = settings.output_strides
        byte: int = settings.output_base + counters.Y * y + counters.Z * z + counters.W * w
        position, stray_bytes = divmod(byte, settings.output_value_bytes)
        row, column = divmod(position + settings.output_offset, _COLUMNS)
        rows = -(-length // _COLUMNS)
        if stray_bytes or column:
            raise NotImplementedError("UNPACR with an output address in the middle of a row")
        if self.unpacker_id == 1:
            row += self.srcRow[thread]
            if row + rows > _SRC_ROWS:
                raise NotImplementedError("UNPACR with rows past the end of SrcB, which is undefined")
            return row

        row -= _HIDDEN_ROWS
        if row < 0:
            raise NotImplementedError(
                "UNPACR with an output address before the first row,"
                " as when a kernel has not called compute_kernel_hw_startup"
            )
        if settings.to_dst == bool(self.backend.getThreadConfigValue(thread, "SRCA_SET_SetOvrdWithAddr")):
            mode = "set while unpacking to Dst" if settings.to_dst else "clear while unpacking to SrcA"
            raise NotImplementedError(f"UNPACR with SRCA_SET_SetOvrdWithAddr {mode}")
        if settings.to_dst:
            return row
        if row % settings.burst_rows and row % _FACE_ROWS + rows > _FACE_ROWS:
            raise NotImplementedError("UNPACR with a burst across two faces of SrcA, which may lose values")
        return row % _SRC_ROWS

    def perform_unpack_state(self, thread: int, state: dict[str, Any]) -> None:
        settings, tile, first, length, row, zeroes, hands_over, src_row_base = state["transfer"]
        bank = self._banks()[self.srcBank]
        if length:
            values = settings.convert(
                read_values(self.backend.addressable_memory, settings, tile, first, length)
            )
            if zeroes:
                values = np.zeros_like(values)
            if settings.to_dst:
                _write_dst(self.backend.dst, row, values, wide=settings.output_value_bytes == 4)
            else:
                _write_src(bank, row, values, settings.transposes)
        if hands_over:
            # wolfpine gives the bank to the matrix unit once the transfer's cycles have passed.
            self._deferred_dvalid = (bank, bank_format(settings.target_code), thread, src_row_base)
            self._deferred_dvalid_cycle = None
        elif settings.advances_src_row:
            self.srcRow[thread] = (self.srcRow[thread] + _FACE_ROWS + src_row_base) % _SRC_ROWS

    def handle_unpacr_nop(self, instruction: dict[str, Any], thread: int, _arguments: Any) -> None:
        word = instruction["raw_instruction"]
        mode, fill, both_banks = word & 3, word >> 2 & 3, word >> 4 & 1
        waits_for_own_bank, hands_over = word >> 5 & 1, word >> 8 & 1
        if not self.blocked:
            refuse(
                {
                    "a message to a NoC stream": mode not in (_CLEAR, _DELAY),
                    "a delay that also hands over a bank": mode == _DELAY and hands_over,
                    "a fill other than zero or minus infinity": fill > 1,
                    "a fill of both banks that waits for only one": both_banks and waits_for_own_bank,
                },
                "UNPACR_NOP",
            )
            state = self.getThreadConfigValue(thread, "CFG_STATE_ID_StateID")
            self._fill_format = self.getConfigValue(
                state, f"THCON_SEC{self.unpacker_id}_REG2_Out_data_format"
            )
        if mode == _DELAY:
            return

        banks, matrix = self._banks(), self.backend.matrix_unit
        filled = [0, 1] if both_banks else [self.srcBank]
        awaited = [] if waits_for_own_bank else [matrix.srcBBank if self.unpacker_id else matrix.srcABank]
        if waits_for_own_bank or both_banks:
            awaited += filled
        taken = [index for index in awaited if banks[index].allowedClient != SrcRegister.SrcClient.Unpackers]
        self.blocked = bool(taken)
        self.blocked_wait_bank = taken[0] if taken else None
        self.repeat_instruction = (instruction, thread) if taken else None
        if taken:
            return

        for index in filled:
            banks[index].data[:] = _MINUS_INFINITY if fill else 0
        if hands_over:
            bank = banks[self.srcBank]
            if bank.allowedClient != SrcRegister.SrcClient.Unpackers:
                raise NotImplementedError("UNPACR_NOP with a bank that the matrix unit already has")
            bank.setAllowedClient(SrcRegister.SrcClient.MatrixUnit)
            bank.setDataFormat(bank_format(self._fill_format))
            self.srcBank ^= 1

    def _banks(self) -> Any:
        return self.backend.srcB if self.unpacker_id else self.backend.srcA


def _step(counters: Any, steps: int) -> None:
    counters.Z = counters.Z + (steps & 3) & MASKS["Z"]
    counters.Y = counters.Y + (steps >> 2 & 3) & MASKS["Y"]


def _write_src(bank: Any, row: int, values: Bits, transposes: bool) -> None:
    start, cells = row * _COLUMNS, bank.data.reshape(-1)
    if transposes or start + len(values) > len(cells):
        cells.put(_src_cells(start, len(values), transposes), values)
    else:
        cells[start : start + len(values)] = values


@functools.lru_cache(256)
def _src_cells(start: int, length: int, transposes: bool) -> Any:
    """Rows wrap around the bank, and each face is transposed by itself."""
    cells = np.arange(_SRC_ROWS * _COLUMNS).reshape(-1, _FACE_ROWS, _COLUMNS)
    return (cells.swapaxes(1, 2) if transposes else cells).take(range(start, start + length), mode="wrap")


def _write_dst(dst: Any, row: int, values: Bits, wide: bool) -> None:
    whole_rows = len(values) // _COLUMNS
    write_rows, write_one = (dst.setDst32bRows, dst.setDst32b) if wide else (dst.setDst16bRows, dst.setDst16b)
    block, rest = values[: whole_rows * _COLUMNS], values[whole_rows * _COLUMNS :]
    write_rows(np.arange(row, row + whole_rows) % _DST_ROWS, block.reshape(-1, _COLUMNS))
    for column, value in enumerate(rest.tolist()):
        write_one((row + whole_rows) % _DST_ROWS, column, value)
