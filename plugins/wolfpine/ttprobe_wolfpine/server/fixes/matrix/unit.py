"""The matrix unit's instructions. Fields come from the raw word, since wolfpine decodes Wormhole's."""

from __future__ import annotations

from typing import Any

import numpy as np
from framework.pe.tensix.backends.matrix import MatrixUnit

from ttprobe_wolfpine.server.fixes.matrix import floats, integers, moves, pooling
from ttprobe_wolfpine.server.fixes.matrix.dst import Rows
from ttprobe_wolfpine.server.fixes.matrix.formats import Formats, Style, formats

_SIGN = 1 << 18
_NO_DST = np.zeros((8, 16), np.uint32)
_HANDLERS = {
    **dict.fromkeys(("MVMUL", "DOTPV", "GAPOOL"), "_dot"),
    **dict.fromkeys(("ELWADD", "ELWSUB", "ELWMUL"), "_element_wise"),
    **dict.fromkeys(("MOVA2D", "MOVDBGA2D"), "_move_a_to_dst"),
    **dict.fromkeys(("MOVD2A", "MOVD2B"), "_move_from_dst"),
    "MOVB2D": "_move_b_to_dst",
    "MOVB2A": "_move_b_to_a",
    "GMPOOL": "_maximum",
    "TRNSPSRCB": "_transpose_b",
    "SHIFTXB": "_shift_b",
    "ZEROACC": "_clear_dst",
    "ZEROSRC": "_clear_sources",
}


def _aligned(bank: Any, row: int, count: int) -> Any:
    first = row & 64 - count
    return bank.data[first : first + count]


class Matrix(MatrixUnit):  # type: ignore[misc]
    def __init__(self, backend: Any) -> None:
        super().__init__(backend)
        self.opcode_to_method_map = MatrixUnit.OPCODE_TO_HANDLER | _HANDLERS

    def handle_setrwc(self, info: Any, thread: int, fields: Any) -> None:
        super().handle_setrwc(info, thread, fields)
        self.backend.rwc[thread].wrap()

    def handle_incrwc(self, info: Any, thread: int, fields: Any) -> None:
        super().handle_incrwc(info, thread, fields)
        self.backend.rwc[thread].wrap()

    def _start(self, info: Any, thread: int) -> tuple[int, Formats, Any]:
        return info["raw_instruction"], formats(self, thread), self.backend.rwc[thread]

    def _rows(self, word: int, kind: Formats, at: Any, count: int, wide: bool) -> Rows:
        return Rows(self.backend.dst, word + kind.dst_base + at.Dst & 1024 - count, count, wide)

    def _finish(self, info: Any, thread: int) -> None:
        word, name = info["raw_instruction"], info["name"]
        self.optionally_flip_src_banks(thread, word >> 22 & 1, word >> 23 & 1, name)
        self.backend.rwc[thread].applyAddrMod(thread, word >> (15 if name.endswith("POOL") else 14) & 7)

    def _arithmetic(self, name: str, kind: Formats) -> Any:
        if kind.stochastic and not kind.integer:
            raise NotImplementedError(f"{name} with stochastic rounding")
        return integers if kind.integer else floats

    def _dot(self, info: Any, thread: int, _: Any) -> None:
        (word, kind, at), name = self._start(info, thread), info["name"]
        if name == "GAPOOL" and word >> 14 & 1:
            raise NotImplementedError("GAPOOL with indices")
        count, one_row = 4 if name == "GAPOOL" else 8, name == "MVMUL" and word >> 19 & 1
        a, b = (
            _aligned(self.getSrcA(), at.SrcA, 16),
            _aligned(self.getSrcB(), at.SrcB, 1 if one_row else 8)[:count],
        )
        if not (kind.flush or kind.integer or (b & 255).all()):
            raise NotImplementedError(f"{name} of zeros in SrcB while its zero flags are off")
        rows, math = self._rows(word, kind, at, count, kind.wide), self._arithmetic(name, kind)
        terms = math.dot(a, b, kind, self.determine_fidelity_phase(thread, at))
        result = math.accumulate(terms, rows.read(), kind)
        if one_row:
            self._write_every_other_row(word + kind.dst_base + at.Dst & 1023, result, kind.wide)
        else:
            rows.write(result)
        self._finish(info, thread)

    def _write_every_other_row(self, first: int, block: Any, wide: bool) -> None:
        """As MVMUL does with one row of SrcB. It flags other rows as valid than those that it writes."""
        if first & 6:
            raise NotImplementedError("MVMUL of one row of SrcB into the middle of a block of Dst")
        dst = self.backend.dst
        for row in range(first, first + 8, 2):
            Rows(dst, row, 1, wide).write(block[row & 7], flag=row == first)
        Rows(dst, first & ~7 | 4, 4, wide).set_valid(True)

    def _element_wise(self, info: Any, thread: int, _: Any) -> None:
        (word, kind, at), name = self._start(info, thread), info["name"]
        a, b = (
            _aligned(self.getSrcA(), at.SrcA, 8),
            _aligned(self.getSrcB(), at.SrcB, 1 if word >> 20 & 1 else 8),
        )
        if word >> 19 & 1:
            b = b[:, :1]
        rows, math = self._rows(word, kind, at, 8, kind.wide), self._arithmetic(name, kind)
        phase = self.determine_fidelity_phase(thread, at)
        if name == "ELWMUL":
            terms, old = math.multiply(a, b, kind, phase), rows.read()
        else:
            terms = math.add(a, b ^ _SIGN if name == "ELWSUB" else b, kind, phase)
            old = rows.read() if word >> 21 & 1 else _NO_DST
        rows.write(math.accumulate(terms, old, kind))
        self._finish(info, thread)

    def _maximum(self, info: Any, thread: int, _: Any) -> None:
        word, kind, at = self._start(info, thread)
        if word >> 14 & 1 or word >> 19 & 7 != 1:
            raise NotImplementedError("GMPOOL with indices, or of another size than 16x16")
        rows = self._rows(word, kind, at, 4, kind.wide)
        a, b = _aligned(self.getSrcA(), at.SrcA, 16), _aligned(self.getSrcB(), at.SrcB, 8)
        result = np.zeros((4, 16), np.uint32)
        result[0] = pooling.maximum(a, b[0], rows.read(0xFFFFFFFF if kind.wide else 0xFFFF)[0], kind)
        rows.write(result)
        self._finish(info, thread)

    def _blocked_columns(self) -> Any:
        """Those that SFPCONFIG has closed to moves, or None."""
        lanes = self.backend.vector_unit.laneConfig[:8]
        if not any(lane & 0x600 for lane in lanes):
            return None
        return np.array([lane >> bit & 1 for lane in lanes for bit in (9, 10)], bool)

    def _move_to_source(self, target: Any, bits: Any) -> None:
        blocked = self._blocked_columns()
        target[:] = bits if blocked is None else np.where(blocked, target, bits)

    def _move_to_dst(self, info: Any, thread: int, bits: Any, style: Style, count: int) -> None:
        word, kind, at = self._start(info, thread)
        low_half = bool(word >> 23 & 1)
        if low_half and style == Style.TF32:
            raise NotImplementedError(f"{info['name']} of TF32 into the low half of Dst")
        rows = self._rows(word, kind, at, count, low_half or style == Style.TF32)
        values = moves.to_dst(moves.flushed(bits) if kind.flush else bits, style)
        if low_half:
            values = rows.read() & 0xFFFF0000 | values
        blocked = self._blocked_columns()
        rows.write(values if blocked is None else np.where(blocked, rows.read(), values))
        at.applyAddrMod(thread, word >> 14 & 7)

    def _move_a_to_dst(self, info: Any, thread: int, _: Any) -> None:
        word, kind, at = self._start(info, thread)
        count = 8 if word >> 13 & 1 else 1
        self._move_to_dst(
            info, thread, _aligned(self.getSrcA(), (word >> 17) + at.SrcA, count), kind.a, count
        )

    def _move_b_to_dst(self, info: Any, thread: int, _: Any) -> None:
        word, kind, at = self._start(info, thread)
        read, written = (1, 8) if word >> 12 & 1 else (4, 4) if word >> 13 & 1 else (1, 1)
        bits = _aligned(self.getSrcB(), (word >> 17) + at.SrcB, read) & kind.b.value
        self._move_to_dst(info, thread, bits[:, :1] if word >> 11 & 1 else bits, kind.b_in_dst, written)

    def _move_from_dst(self, info: Any, thread: int, _: Any) -> None:
        (word, kind, at), name = self._start(info, thread), info["name"]
        bank, row, style = (
            (self.getSrcA(), at.SrcA, kind.a)
            if name == "MOVD2A"
            else (self.getSrcB(), at.SrcB, kind.b_in_dst)
        )
        count, low_half = 4 if word >> 13 & 1 else 1, word >> 23 & 1
        if not kind.wide and (low_half or style == Style.TF32):
            raise NotImplementedError(f"{name} of 32-bit values from a 16-bit Dst")
        values = self._rows(word, kind, at, count, kind.wide).read()
        if low_half and style == Style.TF32:
            bits = values & 0x1FFF
        else:
            bits = moves.from_dst(values << 16 if low_half else values, style, kind.wide)
        self._move_to_source(_aligned(bank, (word >> 17) + row, count), bits)
        at.applyAddrMod(thread, word >> 14 & 7)

    def _move_b_to_a(self, info: Any, thread: int, _: Any) -> None:
        word, kind, at = self._start(info, thread)
        count = 4 if word >> 13 & 1 else 1
        bits = _aligned(self.getSrcB(), word + at.SrcB, count)
        target = _aligned(self.getSrcA(), (word >> 17) + at.SrcA, count)
        self._move_to_source(target, moves.flushed(bits) if kind.flush else bits)
        at.applyAddrMod(thread, word >> 14 & 7)

    def _transpose_b(self, *_: Any) -> None:
        face = self.getSrcB().data[16:32]
        face[:] = face.T.copy()

    def _shift_b(self, info: Any, thread: int, _: Any) -> None:
        word, at = info["raw_instruction"], self.backend.rwc[thread]
        (row,) = _aligned(self.getSrcB(), word + at.SrcB, 1)
        row[:] = np.append(row[1:], 0 if word >> 10 & 1 else row[0])
        at.applyAddrMod(thread, word >> 14 & 7)

    def _clear_sources(self, info: Any, thread: int, fields: Any) -> None:
        backend, lowest = self.backend, Style.TF32.value if fields["zero_val"] & 1 else 0
        for index, (banks, own) in enumerate(((backend.srcA, self.srcABank), (backend.srcB, self.srcBBank))):
            if fields["src_mask"] >> index & 1:
                chosen = own if fields["write_mode"] else backend.unpacker_units[index].srcBank
                for bank in banks if fields["bank_mask"] else [banks[chosen]]:
                    bank.data[:] = 0 if index else lowest

    def _clear_dst(self, info: Any, thread: int, _: Any) -> None:
        """Only flags are set. The bits stay, and show again once any part of their row is written."""
        (word, kind, at), dst = self._start(info, thread), self.backend.dst
        mode, wide, valid = word >> 19 & 3, bool(word >> 18 & 1), bool(word >> 17 & 1)
        if mode >= 2:
            half = 512 * (word & 1)
            dst.dstRowValid[slice(half, half + 512) if mode == 2 else slice(None)] = valid
            return
        if mode == 0:
            self._rows(word, kind, at, 1, wide or kind.wide).set_valid(valid)
        else:
            face, faces = word & 255, 32 if wide else 64
            in_upper_half = kind.dst_base + at.Dst & (0x300 if wide else 0x200)
            if in_upper_half and not self.getConfigValue(0, "DEST_ACCESS_CFG_zeroacc_absolute_tile_mode"):
                face += faces // 2
            if face < faces:  # the LLK names a face past the end when it only wants the counters stepped
                Rows(dst, 16 * face, 16, wide).set_valid(valid)
        at.applyAddrMod(thread, word >> 14 & 7)
