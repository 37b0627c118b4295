"""The packer's configuration, decoded once for each set of values that its registers take."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from framework.pe.tensix.util import TensixConfigurationConstants as Fields

from ttprobe_wolfpine.server.fixes.packer.accumulation import Adder, adder
from ttprobe_wolfpine.server.fixes.packer.conversion import Conversion, converter
from ttprobe_wolfpine.server.fixes.packer.formats import BLOCK_BITS, ROW, Bits, Format

_OWN = "THCON_SEC0_REG1_"
DESTINATION = _OWN + "L1_Dest_addr"
"""It changes with every tile, so it is no part of the settings."""

_PREFIXES = (
    _OWN,
    "THCON_SEC0_REG9_Pack_0_2_",
    "ALU_FORMAT_SPEC_",
    "DEST_TARGET_REG_CFG_PACK_SEC0_",
    "INT_DESCALE_Enable",
    "PACK_COUNTERS_SEC0_",
    "PCK0_ADDR_",
    "PCK_",
    "STACC_RELU_",
    "TILE_ROW_SET_MAPPING_",
)
_NOT_MODELLED = {
    "ALU_ROUNDING_MODE_Gasket_srnd_en": "stochastic rounding",
    "ALU_ROUNDING_MODE_Packer_srnd_en": "stochastic rounding",
    "INT_DESCALE_Enable": "integer descaling",
    "PACK_COUNTERS_SEC0_pack_per_xy_plane": "tiles that end by a count",
    "PACK_COUNTERS_SEC0_pack_yz_transposed": "transposed counters",
    "PCK_EDGE_TILE_FACE_SET_SELECT_enable": "an edge mask for each face",
    "THCON_SEC0_REG9_Pack_0_2_fifo_size": "an output FIFO",
    _OWN + "Enable_out_fifo": "an output FIFO",
    _OWN + "Add_l1_dest_addr_offset": "a running output offset",
    _OWN + "Add_tile_header_size": "tile headers",
    _OWN + "All_pack_disable_zero_compress_ovrd": "zero compression",
    _OWN + "Auto_set_last_pacr_intf_sel": "automatic selection of rows",
    _OWN + "pack_start_intf_pos": "a first read interface other than 0",
    _OWN + "Dis_shared_exp_assembler": "shared exponents turned off",
    _OWN + "Downsample_mask": "downsampling",
    _OWN + "Downsample_rate": "downsampling",
    _OWN + "Source_interface_selection": "L1 as its source",
}


class Strides(NamedTuple):
    base: int
    y: int
    z: int
    w: int

    def offset(self, counters: Any) -> int:
        """In bytes. wolfpine lets the counters outgrow their widths."""
        y, z, w = counters.Y & 0x1FFF, counters.Z & 0xFF, counters.W & 0xFF
        return int(self.base + y * self.y + z * self.z + w * self.w)


class Step(NamedTuple):
    """How a PACR moves one channel's address counters."""

    y: int
    y_from_start: int
    clears_y: int
    z: int
    clears_z: int

    def move(self, counters: Any) -> None:
        if self.clears_y:
            counters.Y = counters.Y_Cr = 0
        elif self.y_from_start:
            counters.Y = counters.Y_Cr = counters.Y_Cr + self.y & 0x1FFF
        else:
            counters.Y = counters.Y + self.y & 0x1FFF
        if self.clears_z:
            counters.Z = counters.Z_Cr = 0
        else:
            counters.Z = counters.Z + self.z & 0xFF


class Settings:
    def __init__(self, field: Callable[[str], int]) -> None:
        for name, feature in _NOT_MODELLED.items():
            if field(name):
                raise NotImplementedError(f"PACR with {feature}")
        if not field(_OWN + "Disable_zero_compress"):
            raise NotImplementedError("PACR with zero compression")
        self.how = how = _conversion(field)
        self.convert = converter(how)
        self.add: Adder | None = adder(how) if field(_OWN + "Pack_L1_Acc") else None
        self.block_bits = BLOCK_BITS.get(how.output)

        self.source, self.target = _strides(field, 0), _strides(field, 1)
        self.row_bytes = ROW * how.middle.size
        self.first_row = field("DEST_TARGET_REG_CFG_PACK_SEC0_Offset")
        self.header_bytes = 0 if field(_OWN + "Sub_l1_tile_header_size") else 16
        self.exponent_bytes = 16 * field(_OWN + "Exp_section_size") if how.output.size == 1 else 0

        self.rows_per_face = field("PACK_COUNTERS_SEC0_pack_reads_per_xy_plane")
        self.kept = _edge_masks(field)
        self.filler = how.minus_infinity if self.kept is not None and field("PCK_EDGE_MODE_mode") else 0
        if self.kept is not None and not field(_OWN + "pack_dis_y_pos_start_offset"):
            stride = self.source.y // self.row_bytes & 0x1FF
            self.kept = np.roll(self.kept, -4 * (self.first_row // (stride & -stride or 1)), axis=0)


def read(config: Sequence[int]) -> Settings:
    return _decode(_layout()[1](config))


def steps(thread_config: Sequence[int], mode: int) -> list[Step]:
    """Those of the source and of the target, in one of the four address modes."""
    return _decode_steps(thread_config[Fields.get_addr32(f"ADDR_MOD_PACK_SEC{mode}_YsrcIncr")])


@functools.cache
def _decode_steps(word: int) -> list[Step]:
    names = [f"ADDR_MOD_PACK_SEC0_{name}" for name in ("Y{}Incr", "Y{}CR", "Y{}Clear", "Z{}Incr", "Z{}Clear")]
    return [
        Step(*(Fields.parse_raw_config_value(word, name.format(side)) for name in names))
        for side in ("src", "dst")
    ]


@functools.cache
def _layout() -> tuple[list[int], Callable[[Sequence[int]], tuple[int, ...]]]:
    """The words that hold the settings, and a function that takes them from the configuration."""
    names = (name for name in Fields.config_constants if name.startswith(_PREFIXES) and name != DESTINATION)
    words = sorted({Fields.get_addr32(name) for name in names})
    return words, operator.itemgetter(*words)


@functools.lru_cache(1024)
def _decode(values: tuple[int, ...]) -> Settings:
    words = dict(zip(_layout()[0], values, strict=True))
    return Settings(lambda name: Fields.parse_raw_config_value(words[Fields.get_addr32(name)], name))


def _conversion(field: Callable[[str], int]) -> Conversion:
    is_overridden = field("ALU_FORMAT_SPEC_REG_Dstacc_override")
    read_as = Format(
        field("ALU_FORMAT_SPEC_REG_Dstacc_val" if is_overridden else "ALU_FORMAT_SPEC_REG2_Dstacc")
    )
    middle = Format(field(_OWN + "In_data_format"))
    if read_as != middle:
        raise NotImplementedError(f"PACR with Dst read as {read_as.name} but packed as {middle.name}")
    relu_mode = field("STACC_RELU_ApplyRelu") & 3
    return Conversion(
        reads_32_bits=bool(field("PCK_DEST_RD_CTRL_Read_32b_data")),
        middle=middle,
        output=Format(field(_OWN + "Out_data_format")),
        is_raw=bool(field("PCK_DEST_RD_CTRL_Read_int8")),
        is_unsigned=bool(field("PCK_DEST_RD_CTRL_Read_unsigned")),
        rounds_to_tf32=bool(field("PCK_DEST_RD_CTRL_Round_10b_mant")),
        is_e4m3=bool(field(_OWN + "Pac_LF8_4b_exp")),
        relu_mode=relu_mode,
        relu_limit=field("STACC_RELU_ReluThreshold") if relu_mode > 1 else 0,
        least_exponent=field(_OWN + "Exp_threshold") if field(_OWN + "Exp_threshold_en") else 0,
    )


def _strides(field: Callable[[str], int], channel: int) -> Strides:
    names = ("BASE_REG_{}_Base", "CTRL_XY_REG_{}_Ystride", "CTRL_ZW_REG_{}_Zstride", "CTRL_ZW_REG_{}_Wstride")
    return Strides(*(field("PCK0_ADDR_" + name.format(channel)) for name in names))


def _edge_masks(field: Callable[[str], int]) -> Bits | None:
    """Whether each place in a face keeps its value, or None if all do."""
    table = field("PCK_EDGE_TILE_ROW_SET_SELECT_select") & 3
    choices = (field(f"TILE_ROW_SET_MAPPING_{table}_row_set_mapping_{row}") for row in range(16))
    masks = np.array([[field(f"PCK_EDGE_OFFSET_SEC{choice}_mask")] for choice in choices])
    kept: Bits = masks >> np.arange(ROW) & 1 == 1
    return None if kept.all() else kept
