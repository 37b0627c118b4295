"""The scalar unit: its registers have 32 bits, and what wolfpine gets wrong and no LLK uses is refused."""

from __future__ import annotations

from typing import Any

from framework.pe.tensix import backend
from framework.pe.tensix.backends.thcon import ScalarUnit

_OVERFLOWING = ("ADDDMAREG", "SUBDMAREG", "SHIFTDMAREG")
_NOT_MODELLED = ("REG2FLOP", "LOADIND", "STOREIND")


class Scalar(ScalarUnit):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.opcode_to_method_map = (
            ScalarUnit.OPCODE_TO_HANDLER
            | dict.fromkeys(_OVERFLOWING, "_wrap")
            | dict.fromkeys(_NOT_MODELLED, "_decline")
        )

    def _wrap(self, info: Any, thread: int, fields: Any) -> None:
        getattr(self, ScalarUnit.OPCODE_TO_HANDLER[info["name"]])(info, thread, fields)
        self.gprs.getRegisters(thread)[fields["ResultRegIndex"]] &= 0xFFFFFFFF

    def _decline(self, info: Any, *_: Any) -> None:
        raise NotImplementedError(info["name"])

    def handle_atswap(self, info: Any, thread: int, fields: Any) -> None:
        if info["raw_instruction"] >> 22 & 3:
            raise NotImplementedError("ATSWAP of a single register")
        super().handle_atswap(info, thread, fields)

    def handle_setdmareg(self, info: Any, thread: int, fields: Any) -> None:
        if fields["SetSignalsMode"]:
            raise NotImplementedError("SETDMAREG from the packer's signals")
        super().handle_setdmareg(info, thread, fields)


def apply() -> None:
    backend.ScalarUnit = Scalar
