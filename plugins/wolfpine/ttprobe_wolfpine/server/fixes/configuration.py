"""The configuration unit as Blackhole has it (BackendConfiguration.md in the ISA documentation)."""

from __future__ import annotations

import operator
from typing import Any

from framework.pe.tensix import backend
from framework.pe.tensix.backends.config import TensixBackendConfigurationUnit

_STATE_RESET, _FIRST_GLOBAL = 4, 180
_WORD = 0xFFFFFFFF
_OPERATIONS = (
    operator.or_,
    operator.and_,
    operator.xor,
    operator.add,
    lambda a, b: a | ~b,
    lambda a, b: a & ~b,
    lambda a, b: a ^ ~b,
    operator.sub,
)


class Configuration(TensixBackendConfigurationUnit):  # type: ignore[misc]
    def setConfig(self, stateID: int, cfgIndex: int, value: int, from_thread: int | None = None) -> None:
        super().setConfig(stateID, cfgIndex, value, from_thread)
        if cfgIndex >= _FIRST_GLOBAL:
            self.config[stateID ^ 1][cfgIndex] = value
        elif cfgIndex == _STATE_RESET:
            self.config[stateID][:_FIRST_GLOBAL] = [0] * _FIRST_GLOBAL

    def handle_rmwcib(self, info: Any, thread: int, fields: Any, byte: int) -> None:
        if fields["CfgRegAddr"] != _STATE_RESET:
            super().handle_rmwcib(info, thread, fields, byte)

    def handle_wrcfg(self, info: Any, thread: int, fields: Any) -> None:
        if fields["wr128b"]:
            fields = fields | {name: fields[name] & ~3 for name in ("CfgReg", "GprAddress")}
        super().handle_wrcfg(info, thread, fields)

    def handle_cfgshiftmask(self, info: Any, thread: int, fields: Any) -> None:
        def rotated(value: int) -> int:
            return int((value << 32 | value) >> fields["right_cshift_amt"] & _WORD)

        state, index = self.getThreadConfigValue(thread, "CFG_STATE_ID_StateID"), fields["CfgReg"]
        scratch = thread if fields["scratch_sel"] == 3 else fields["scratch_sel"]
        mask = (2 << fields["mask_width"]) - 1
        operand = rotated(self.getConfigValue(state, f"SCRATCH_SEC{scratch}_val") & mask)
        old = self.config[state][index] & (_WORD if fields["disable_mask_on_old_val"] else ~rotated(mask))
        self.setConfig(state, index, _OPERATIONS[fields["operation"]](old, operand) & _WORD, thread)

    def read(self, addr: int, size: int) -> bytes:
        """A RISC-V core sees the two banks, a third that writes to both, and then the threads' words."""
        bank, index = divmod(addr // 4, len(self.config[0]))
        if bank < 3:
            word = self.config[bank & 1][index]
        else:
            thread, index = divmod(addr // 4 - 3 * len(self.config[0]), self.THD_STATE_SIZE)
            if thread > 2:
                raise NotImplementedError("a read past the end of the Tensix configuration")
            word = self.threadConfig[thread][index]
        return int(word).to_bytes(4, "little")[addr & 3 :][:size]

    def write(self, addr: int, value: bytes, size: int | None = None) -> None:
        for offset in range(0, len(value), 4):
            bank, index = divmod((addr + offset) // 4, len(self.config[0]))
            if bank > 2 or len(value) % 4:
                raise NotImplementedError("a store to a thread's Tensix configuration, or to part of a word")
            for state in (0, 1) if bank == 2 else (bank,):
                self.setConfig(state, index, int.from_bytes(value[offset : offset + 4], "little"))


def apply() -> None:
    backend.TensixBackendConfigurationUnit = Configuration
