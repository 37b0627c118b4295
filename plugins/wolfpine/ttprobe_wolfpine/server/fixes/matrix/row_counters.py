"""A thread's row counters (RWCs). They wrap, which is how kernels step backwards."""

from __future__ import annotations

from framework.pe.tensix.backend import RWC

_SOURCE_STEPS, _DST_STEPS, _BIAS_STEPS = 12, 28, 47  # the thread's words for address modifier 0
_SOURCE_MASK, _DST_MASK = 63, 1023


def _step_source(row: int, mark: int, step: int) -> tuple[int, int]:
    if step & 0x80:
        return 0, 0
    if step & 0x40:
        mark = mark + step & _SOURCE_MASK
        return mark, mark
    return row + step & _SOURCE_MASK, mark


def _step_dst(row: int, mark: int, step: int) -> tuple[int, int]:
    if step & 0x800:
        return 0, 0
    if step & 0x1400:
        mark = (row if step & 0x1000 else mark) + step & _DST_MASK
        return mark, mark
    return row + step & _DST_MASK, mark


class RowCounters(RWC):  # type: ignore[misc]
    SrcA: int
    SrcA_Cr: int
    SrcB: int
    SrcB_Cr: int
    Dst: int
    Dst_Cr: int
    FidelityPhase: int

    def applyAddrMod(self, thread_id: int, addrmod: int, updateFidelityPhase: bool = True) -> None:
        words = self.backend.config_unit.threadConfig[thread_id]
        if words[_BIAS_STEPS + addrmod] & 15:
            raise NotImplementedError("an address modifier with a bias")
        if sources := words[_SOURCE_STEPS + addrmod]:
            self.SrcA, self.SrcA_Cr = _step_source(self.SrcA, self.SrcA_Cr, sources)
            self.SrcB, self.SrcB_Cr = _step_source(self.SrcB, self.SrcB_Cr, sources >> 8)
        if dst := words[_DST_STEPS + addrmod]:
            self.Dst, self.Dst_Cr = _step_dst(self.Dst, self.Dst_Cr, dst)
            if updateFidelityPhase:
                self.FidelityPhase = 0 if dst & 0x8000 else self.FidelityPhase + (dst >> 13) & 3

    def wrap(self) -> None:
        self.SrcA &= _SOURCE_MASK
        self.SrcA_Cr &= _SOURCE_MASK
        self.SrcB &= _SOURCE_MASK
        self.SrcB_Cr &= _SOURCE_MASK
        self.Dst &= _DST_MASK
        self.Dst_Cr &= _DST_MASK
