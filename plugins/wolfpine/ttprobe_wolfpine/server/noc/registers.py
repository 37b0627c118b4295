"""Hands a command to our interface when a kernel writes NOC_CMD_CTRL. Other registers stay wolfpine's."""

from __future__ import annotations

from typing import Any

from framework.network.tt_noc import NUI

from ttprobe_wolfpine.server.patching import around

_BUFFER_BYTES = 0x800
_FIELDS = {
    0x00: "target_addr_low",
    0x04: "target_addr_mid",
    0x08: "target_addr_hi",
    0x0C: "ret_addr_low",
    0x10: "ret_addr_mid",
    0x14: "ret_addr_hi",
    0x18: "packet_tag",
    0x1C: "ctrl",
    0x20: "at_len_be",
    0x28: "at_data",
    0x40: "cmd_ctrl",
}
COMMAND_REGISTERS = {
    buffer * _BUFFER_BYTES + offset: (buffer, field)
    for buffer in range(4)
    for offset, field in _FIELDS.items()
}
COUNTERS = range(0x200, 0x2F8)


def apply() -> None:
    @around(NUI, "read")
    def read(original: Any, shipped: Any, address: int, size: int) -> Any:
        if found := COMMAND_REGISTERS.get(address):
            return getattr(shipped.request_initiators[found[0]], found[1]).to_bytes(4, "little")
        if address in COUNTERS:
            count = shipped.interface.counters[address - COUNTERS.start >> 2]
            return (count & 0xFFFFFFFF).to_bytes(4, "little")
        return original(shipped, address, size)

    @around(NUI, "write")
    def write(original: Any, shipped: Any, address: int, value: bytes, size: int | None = None) -> None:
        if not (found := COMMAND_REGISTERS.get(address)):
            original(shipped, address, value, size)
            return
        buffer, field = shipped.request_initiators[found[0]], found[1]
        setattr(buffer, field, int.from_bytes(value, "little"))
        if field == "cmd_ctrl" and buffer.cmd_ctrl == 1:
            shipped.interface.submit(buffer)
