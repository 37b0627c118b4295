"""Dst in the compute cores' address space, which is how a kernel prints it."""

from __future__ import annotations

from typing import Any

from framework.device.tiles import TensixTile
from framework.memory.memory_map import AddressRange

from ttprobe_wolfpine.server.fixes.matrix.dst import from_plain, to_plain
from ttprobe_wolfpine.server.patching import around

_START, _SIZE = 0xFFBD8000, 0x8000
_FP32, _INT32, _FP16, _BF16, _INT16 = range(5)


def _rotated(value: int, places: int) -> int:
    """The 15 bits under the sign, to the left."""
    magnitude = value & 0x7FFF
    return value & 0x8000 | (magnitude << places | magnitude >> 15 - places) & 0x7FFF


def _other_negative(value: int, sign: int) -> int:
    """Between sign and magnitude and two's complement, either way. Minus zero becomes zero."""
    return -(value - sign) & 2 * sign - 1 if value & sign else value


class DstWindow:
    def __init__(self, backend: Any, thread: int) -> None:
        self._backend, self._thread = backend, thread

    def _mode(self, size: int) -> tuple[int, bool]:
        """The format, and whether values are converted."""
        state = self._backend.getThreadConfigValue(self._thread, "CFG_STATE_ID_StateID")
        kind, raw, unsigned = (
            self._backend.getConfigValue(state, f"RISC_DEST_ACCESS_CTRL_SEC{self._thread}_{name}")
            for name in ("fmt", "no_swizzle", "unsigned_int")
        )
        if kind > _INT16 or size != (4 if kind <= _INT32 else 2):
            raise NotImplementedError(f"a RISC-V access of {size} bytes to Dst in format {kind}")
        return kind, not raw and not (unsigned and kind == _INT16)

    def read(self, address: int, size: int) -> bytes:
        (kind, converts), dst = self._mode(size), self._backend.dst
        value: int = (dst.getDst32b if size == 4 else dst.getDst16b)(*divmod(address // size, 16))
        if converts and size == 4:
            value = to_plain(value)
        if converts and kind in (_INT32, _INT16):
            value = _other_negative(value, 1 << 8 * size - 1)
        elif converts and size == 2:
            value = _rotated(value, 10 if kind == _FP16 else 7)
        return value.to_bytes(size, "little")

    def write(self, address: int, data: bytes, _: int | None = None) -> None:
        size, value = len(data), int.from_bytes(data, "little")
        (kind, converts), dst, sign = self._mode(size), self._backend.dst, 1 << 8 * size - 1
        if converts and kind in (_INT32, _INT16):
            value = _other_negative(value + (value == sign), sign)
        elif converts and size == 2:
            value = _rotated(value, 5 if kind == _FP16 else 8)
        if converts and size == 4:
            value = from_plain(value)
        (dst.setDst32b if size == 4 else dst.setDst16b)(*divmod(address // size, 16), value)


def apply() -> None:
    @around(TensixTile, "__init__")
    def add_windows(original: Any, tile: Any, *args: Any, **kwargs: Any) -> None:
        original(tile, *args, **kwargs)
        for thread, core in enumerate((tile.trisc0, tile.trisc1, tile.trisc2)):
            window = DstWindow(tile.tensix_coprocessor.getBackend(), thread)
            core.visible_memory.memory_map[AddressRange(_START, _SIZE)] = window
