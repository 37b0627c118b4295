"""How the matrix unit reads its operands, given the configuration and what was unpacked into each bank."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from framework.pe.tensix.backends.backend_base import DataFormat


class Style(enum.IntEnum):
    """Which of a source value's 19 bits (sign, 10 of mantissa, 8 of exponent) a format has."""

    BF16 = 0x7F8FF
    FP16 = 0x7FF1F
    TF32 = 0x7FFFF


_LIKE_BF16 = ("FP32", "BF16", "BFP8_b", "BFP4_b", "BFP2_b", "INT32", "UINT16")
_STYLES = {DataFormat.TF32: Style.TF32} | {DataFormat[name]: Style.BF16 for name in _LIKE_BF16}


class Formats(NamedTuple):
    a: Style
    b: Style
    b_in_dst: Style
    """For moves between SrcB and Dst, which go by SrcA's settings but by SrcB's bank."""
    wide: bool
    """Whether Dst holds 32-bit values."""
    integer: bool
    flush: bool
    """Whether moves, and arithmetic on SrcB, take an exponent of 0 for zero."""
    stochastic: bool
    dst_base: int


_decoded: dict[tuple[Any, ...], Formats] = {}


def formats(unit: Any, thread: int) -> Formats:
    settings = unit.backend.config_unit
    own = settings.threadConfig[thread]
    shared = settings.config[own[0] & 1]
    banks = unit.backend.srcA[unit.srcABank].dataFormat, unit.backend.srcB[unit.srcBBank].dataFormat
    # The words that hold every field which `_decode` reads.
    key = (shared[0], shared[1], shared[2] & 1, shared[6], own[1], own[2], own[3], own[55], banks)
    if key not in _decoded:
        _decoded[key] = _decode(unit.backend, thread, *banks)
    return _decoded[key]


def _decode(backend: Any, thread: int, in_a: int | None, in_b: int | None) -> Formats:
    def own(name: str) -> int:
        return int(backend.getThreadConfigValue(thread, name))

    def shared(name: str) -> int:
        return int(backend.getConfigValue(own("CFG_STATE_ID_StateID"), name))

    def style(source: str, code: int | None) -> Style:
        if forced:
            return Style.FP16
        if code is None or own(f"DISABLE_IMPLIED_SRC{source}_FMT_Base"):
            overridden = shared(f"ALU_FORMAT_SPEC_REG_Src{source}_override")
            field = f"_Src{source}_val" if overridden else f"{'AB'.index(source)}_Src{source}"
            code = shared(f"ALU_FORMAT_SPEC_REG{field}")
        return _STYLES.get(code & 15, Style.FP16)

    forced = own("FP16A_FORCE_Enable")
    integer = not forced and bool(shared("ALU_ACC_CTRL_INT8_math_enabled"))
    return Formats(
        a=style("A", in_a),
        b=style("B", in_b),
        b_in_dst=style("A", in_b),
        wide=integer or (not forced and bool(shared("ALU_ACC_CTRL_Fp32_enabled"))),
        integer=integer,
        flush=not shared("ALU_ACC_CTRL_Zero_Flag_disabled_src"),
        stochastic=bool(shared("ALU_ROUNDING_MODE_Fpu_srnd_en")),
        dst_base=own("DEST_TARGET_REG_CFG_MATH_Offset") + shared("DEST_REGW_BASE_Base"),
    )
