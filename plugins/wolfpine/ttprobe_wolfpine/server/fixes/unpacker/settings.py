"""Decodes an unpacker's configuration, once for each that a kernel uses."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from framework.pe.tensix.util import TensixConfigurationConstants as Fields

from ttprobe_wolfpine.server.fixes.unpacker import formats

_X1, _X4, _X8 = 0, 2, 3


@dataclass(frozen=True)
class Settings:
    source: formats.Format
    target_code: int
    convert: formats.Conversion
    address_word: int
    """The word of the configuration that has the tile's address, which changes too often to be kept."""
    address_offset: int
    """In units of 16 bytes, as the address is."""
    shape: tuple[int, int, int]
    """The tile's size along X, Y and Z."""
    exponent_bytes: int
    """The size of the section of exponents, which comes before the values."""
    forced_exponent: int | None
    row_stride: int | None
    """When tilizing, the bytes from one row of the source to the next."""
    to_dst: bool
    transposes: bool
    output_base: int
    output_strides: tuple[int, int, int]
    """For Y, Z and W. Like the base, they are in bytes."""
    output_offset: int
    """In values."""
    output_value_bytes: int
    advances_src_row: bool
    throttle: int
    """The unpacker reads `16 << throttle` bytes a cycle, or twice that for wide values at throttle 2."""

    @functools.cached_property
    def burst_rows(self) -> int:
        """How many rows of SrcA are written at once."""
        doubled = self.throttle == _X4 and self.source.bits >= 16
        bits_a_cycle = 128 << self.throttle + doubled
        return min(max(bits_a_cycle // (16 * self.source.bits), 1), 8)


def refuse(modes: dict[str, object], instruction: str = "UNPACR") -> None:
    """Raise for the first of these modes that is in use."""
    for mode, in_use in modes.items():
        if in_use:
            raise NotImplementedError(f"{instruction} with {mode}")


def settings_of(config: Sequence[int], unpacker: int, context: int | None) -> Settings:
    """`context` is None for an instruction that does not use contexts."""
    return _decode(unpacker, context, *_reader(unpacker)(config))


@functools.cache
def _reader(unpacker: int) -> Callable[[Sequence[int]], Any]:
    return operator.itemgetter(*_words(unpacker))


@functools.cache
def _words(unpacker: int) -> tuple[int, ...]:
    """The words of the configuration that settings are made from."""
    prefixes = (
        f"UNP{unpacker}_",
        *(f"THCON_SEC{unpacker}_REG{group}_" for group in ("1_Unp", 2, 5, 7)),
        "THCON_SEC0_REG1_ovrd_default_throttle_mode",
        "ALU_FORMAT_SPEC_REG0_",
    )
    named = {Fields.get_addr32(name) for name in Fields.config_constants if name.startswith(prefixes)}
    descriptor = Fields.get_addr32(f"THCON_SEC{unpacker}_REG0_TileDescriptor")
    return (*range(descriptor, descriptor + 4), *named)


@functools.lru_cache(1 << 12)
def _decode(unpacker: int, context: int | None, *values: int) -> Settings:
    words = dict(zip(_words(unpacker), values, strict=True))

    def field(name: str) -> int:
        return int(Fields.parse_raw_config_value(words[Fields.get_addr32(name)], name))

    def own(name: str) -> int:
        return field(f"THCON_SEC{unpacker}_{name}")

    def output(name: str) -> int:
        return field(f"UNP{unpacker}_{name}")

    refuse({f"context {context} of unpacker {unpacker}": (context or 0) >= (2 if unpacker else 8)})
    slot = (context or 0) & 3  # contexts 4 to 7 share some fields with 0 to 3
    tile = values[:4]
    source_code, target_code = tile[0] & 15, own("REG2_Out_data_format")
    x, y, z, w = tile[0] >> 16, tile[1] & 255, tile[1] >> 16 & 255 or 1, tile[2] & 255 or 1
    uncompressed, to_dst = tile[0] >> 4 & 1, unpacker == 0 and own("REG2_Unpack_If_Sel")
    output_offset, counts_output = 0, True
    if context is not None:
        uncompressed = own(f"REG2_Disable_zero_compress_cntx{context}")
        if own("REG2_Ovrd_data_format"):
            source_code = own(f"REG7_Unpack_data_format_cntx{context}")
            target_code = own(f"REG7_Unpack_out_data_format_cntx{context}")
        if unpacker == 0:
            x, to_dst = own(f"REG5_Tile_x_dim_cntx{slot}"), own(f"REG2_Unpack_if_sel_cntx{context}")
            output_offset = own(f"REG5_Dest_cntx{slot}_address")
            counts_output = bool(to_dst or output("ADD_DEST_ADDR_CNTR_add_dest_addr_cntr"))

    source, tilizes, transposes = (
        formats.format_of(source_code),
        own("REG2_Tileize_mode"),
        own("REG2_Haloize_mode"),
    )
    refuse(
        {
            "zero-compressed data": not uncompressed,
            "upsampling": own("REG2_Upsample_rate"),
            "a shift of columns": unpacker == 0 and not tilizes and own(f"REG2_Shift_amount_cntx{slot}"),
            "addresses that wrap around a FIFO": own("REG2_Unpack_fifo_size"),
            f"tilizing of {source.name}, which is undefined": tilizes and source.bits < 8,
            "a transpose into SrcB or Dst, which is undefined": transposes and (unpacker or to_dst),
        }
    )
    forces_exponent = source.shares_exponents and own("REG2_Force_shared_exp")
    omits_section = source.bits < 8 and tile[0] >> 5 & 1
    has_exponents = source.shares_exponents and not forces_exponent and not omits_section

    if source.bits == 2:
        throttle = _X1
    elif tilizes:
        throttle = _X4
    elif field("THCON_SEC0_REG1_ovrd_default_throttle_mode"):
        throttle = own("REG2_Throttle_mode")
    else:
        throttle = _X8 if source.bits == 8 else _X4

    unsigned = source_code == formats.INT8 and field(f"ALU_FORMAT_SPEC_REG0_Src{'AB'[unpacker]}Unsigned")
    e4m3 = source_code == formats.FP8 and own("REG1_Unp_LF8_4b_exp")
    row_stride = sum(own(f"REG2_Shift_amount_cntx{digit}") << 4 * digit for digit in range(3)) * 16
    strides = (
        output("ADDR_CTRL_XY_REG_1_Ystride"),
        output("ADDR_CTRL_ZW_REG_1_Zstride"),
        output("ADDR_CTRL_ZW_REG_1_Wstride"),
    )
    header = 1 + (tile[3] >> 24)
    return Settings(
        source=source,
        target_code=target_code,
        convert=formats.conversion(source_code, target_code, bool(to_dst), bool(unsigned), bool(e4m3)),
        address_word=Fields.get_addr32(f"THCON_SEC{unpacker}_REG3_Base_address") + (context or 0),
        address_offset=header + own(f"REG7_Offset_cntx{slot}_address" if slot else "REG7_Offset_address"),
        shape=(x, y, z),
        exponent_bytes=-(-x * y * z * w // 256) * 16 if has_exponents else 0,
        forced_exponent=output("FORCED_SHARED_EXP_shared_exp") if forces_exponent else None,
        row_stride=row_stride if tilizes else None,
        to_dst=bool(to_dst),
        transposes=bool(transposes),
        output_base=output("ADDR_BASE_REG_1_Base") if counts_output else 0,
        output_strides=strides if counts_output else (0, 0, 0),
        output_offset=output_offset,
        output_value_bytes=max(formats.format_of(target_code).bits // 8, 1),
        advances_src_row=bool(own("REG2_Unpack_Src_Reg_Set_Upd")),
        throttle=throttle,
    )
