"""Unpacks bfloat8_b: a section of exponents, one for 16 values, then a sign and seven bits for each value."""

from __future__ import annotations

from typing import Any

import numpy as np
from framework.pe.tensix.backends import matrix
from framework.pe.tensix.backends.backend_base import DataFormat
from framework.pe.tensix.backends.unpacker import UnPackerUnit

from ttprobe_wolfpine.server.patching import around

_VALUES_PER_EXPONENT = 16
_EXPONENT_BIAS = 127 + 6  # the seven bits have six after the point


def apply() -> None:
    # The matrix unit's tables have BFP8 and BFP8_b the wrong way round, so it gets the names swapped.
    names = {**DataFormat.__members__, "BFP8": DataFormat.BFP8_b, "BFP8_b": DataFormat.BFP8}
    matrix.DataFormat = type("SwappedDataFormat", (), {**names, "__new__": lambda _, code: DataFormat(code)})

    @around(UnPackerUnit, "get_first_datum_and_inputNumDatums")
    def note_position(original: Any, unpacker: Any, *args: Any) -> Any:
        first, count = original(unpacker, *args)
        x, y, z, w = args[9:13]
        unpacker.first_value, unpacker.tile_values = first, x * y * z * w
        return first, count

    @around(UnPackerUnit, "read_unpack_state")
    def skip_exponents(original: Any, unpacker: Any, *args: Any) -> Any:
        state = original(unpacker, *args)
        if state["inDataFormat"] == DataFormat.BFP8_b:
            tile = state["inAddr_Datums"] - unpacker.first_value
            state["exponents"] = tile + unpacker.first_value // _VALUES_PER_EXPONENT
            state["inAddr_Datums"] += (
                -(-unpacker.tile_values // 256) * 16
            )  # the section is padded to 16 bytes
        return state

    @around(UnPackerUnit, "perform_unpack_state")
    def read_exponents(original: Any, unpacker: Any, thread: int, state: dict[str, Any]) -> Any:
        if "exponents" in state:
            count = state["inputNumDatums"] // _VALUES_PER_EXPONENT
            raw = unpacker.backend.addressable_memory.read(state["exponents"], count)
            unpacker.exponents = np.frombuffer(raw, np.uint8).astype(np.int32).repeat(_VALUES_PER_EXPONENT)
        return original(unpacker, thread, state)

    @around(UnPackerUnit, "formatConversion")
    def widen(
        original: Any, unpacker: Any, state_id: int, source: Any, result: Any, raw: Any, to_dst: Any
    ) -> Any:
        if source == DataFormat.BFP8_b:
            magnitude = np.ldexp((raw & 0x7F).astype(np.float32), unpacker.exponents - _EXPONENT_BIAS)
            raw = (magnitude.view(np.uint32) >> 16).astype(np.int64) | (raw & 0x80) << 8
            source = result = DataFormat.BF16
        return original(unpacker, state_id, source, result, raw, to_dst)
