"""The packer's values and addresses, each of which wolfpine's own packer gets wrong or cannot give."""

import contextlib
from dataclasses import dataclass, field

import numpy as np
import pytest
from framework.arch.blackhole import BLACKHOLE_PROFILE
from framework.pe.tensix import backend as tensix
from framework.pe.tensix.backends.packer import PackerUnit
from framework.pe.tensix.util import TensixConfigurationConstants as Fields
from framework.pe.tensix.util import TensixInstructionDecoder

from ttprobe_wolfpine.server.fixes import packer
from ttprobe_wolfpine.server.fixes.packer.formats import Format
from ttprobe_wolfpine.server.fixes.packer.unit import Packed, Packer

FP32, TF32, BF16, FP16, FP8 = Format.FP32, Format.TF32, Format.BF16, Format.FP16, Format.FP8
BFP8, BFP4, BFP2, BFP8_A = Format.BFP8_B, Format.BFP4_B, Format.BFP2_B, Format.BFP8_A
INT32, INT16, INT8 = Format.INT32, Format.INT16, Format.INT8

LAST, FLUSH, ZEROS, STRIDED = 1, 1 << 1, 1 << 12, 1 << 17
ONE_ROW, TWO_ROWS = 1 << 8, 3 << 8
START, UNTOUCHED = 0x100, 0xEE

OWN = "THCON_SEC0_REG1_"
ADD = {OWN + "Pack_L1_Acc": 1}
RAW = {"PCK_DEST_RD_CTRL_Read_int8": 1}
UNSIGNED = {"PCK_DEST_RD_CTRL_Read_unsigned": 1}
TEN_BITS = {"PCK_DEST_RD_CTRL_Round_10b_mant": 1}
REMAP = {"DEST_ACCESS_CFG_remap_addrs": 1, "DEST_ACCESS_CFG_swizzle_32b": 1}


def relu(mode, limit=0):
    return {"STACC_RELU_ApplyRelu": mode, "STACC_RELU_ReluThreshold": limit}


class Core:
    """A bare backend that packs from thread 2 to START, with an L1 that notes its writes."""

    def __init__(self, unit, dst_bits=16, middle=BF16, output=BF16, config=(), width=16):
        sizes = BLACKHOLE_PROFILE.tensix_cfg_state_size, BLACKHOLE_PROFILE.tensix_thd_state_size
        self.backend = tensix.TensixBackend(self, *sizes, blackhole=True)
        self.backend.addressable_memory = self
        self.unit, self.dst_bits = unit(self.backend), dst_bits
        self.l1, self.writes = bytearray([UNTOUCHED]) * 0x1000, []
        self.source, self.target = self.backend.adc[2].Packers.Channel
        self.target.X = width - 1
        usual = {
            "PCK_DEST_RD_CTRL_Read_32b_data": dst_bits == 32,
            "ALU_FORMAT_SPEC_REG2_Dstacc": middle,
            OWN + "In_data_format": middle,
            OWN + "Out_data_format": output,
            OWN + "L1_Dest_addr": 1 << 31 | START // 16 - 1,
            OWN + "Disable_zero_compress": 1,
            "PCK0_ADDR_CTRL_XY_REG_0_Ystride": 16 * middle.size,
            "PACK_COUNTERS_SEC0_pack_reads_per_xy_plane": 1,
            "PCK_EDGE_OFFSET_SEC0_mask": 0xFFFF,
        }
        configuration = self.backend.config_unit
        for name, value in {**usual, **dict(config)}.items():
            word, bits = Fields.get_addr32(name), value << Fields.get_shamt(name)
            if name.startswith("ADDR_MOD"):
                configuration.threadConfig[2][word] |= bits
            else:
                configuration.setConfig(0, word, configuration.config[0][word] | bits)

    def __getattr__(self, name):
        """Stands in for wolfpine's diagnostic settings, all of them off."""
        if not name.startswith("report"):
            raise AttributeError(name)
        return lambda: False

    def read(self, address, size):
        return self.l1[address : address + size]

    def write(self, address, data):
        self.l1[address : address + len(data)] = data
        self.writes.append((address - START, len(data)))

    def fill(self, row, values, exponent_bits=8):
        """Dst holds a value as its sign, the upper mantissa, the exponent and any lower 16 bits."""
        store = self.backend.dst.setDst32b if self.dst_bits == 32 else self.backend.dst.setDst16b
        for column, value in enumerate(values):
            bits = f"{value:0{self.dst_bits}b}"
            exponent, mantissa = bits[1 : 1 + exponent_bits], bits[1 + exponent_bits : 16]
            store(row, column, int(bits[0] + mantissa + exponent + bits[16:], 2))

    def pack(self, *words):
        for word in words:
            instruction = TensixInstructionDecoder.getInstructionInfo(0x41 << 24 | word)
            self.unit.handle_pacr(instruction, 2, instruction["instr_args"])

    def output(self, size, count, offset=0):
        return np.frombuffer(self.l1, f"<u{size}", count, START + offset).tolist()


def only_ours_gives(expected, run):
    assert run(Packer) == expected
    with contextlib.suppress(NotImplementedError, AttributeError, ValueError):
        assert run(PackerUnit) != expected


@dataclass
class Values:
    route: tuple
    results: dict
    """By the value in Dst, or by that and the value that L1 holds."""
    config: dict = field(default_factory=dict)
    exponent_bits: int = 8


VALUES = {
    "bf16 loses denormals, -0 and NaN": Values(
        (16, BF16, BF16), {0x3F81: 0x3F81, 0x007F: 0, 0x8000: 0, 0x7FC0: 0x7F80, 0xFFFF: 0xFF80}
    ),
    "fp32 to bfloat8_b's 6 bits, ties away": Values(
        (32, BFP8, BF16), {0x3F80FFFF: 0x3F80, 0x3F810000: 0x3F82, 0xBF810000: 0xBF82}
    ),
    "bf16 to bfloat8_b's 6 bits": Values((16, BFP8, FP32), {0x3F81: 0x3F820000, 0x007F: 0}),
    "fp32 truncated": Values((32, BF16, BF16), {0x3F80FFFF: 0x3F80, 0x7FC00000: 0x7FC0}, RAW),
    "tf32": Values((32, TF32, TF32), {0x3F800FFF: 0x3F800000, 0x3F801000: 0x3F802000, 0x00000001: 0}),
    "fp32 rounded to tf32": Values((32, FP32, FP32), {0xBF801000: 0xBF802000}, TEN_BITS),
    "fp32 rounded to fp16": Values(
        (32, FP16, FP16), {0x3F801000: 0x3C01, 0xC8000000: 0xFFFF, 0x30000000: 0}, TEN_BITS
    ),
    "fp16 loses denormals": Values((16, FP16, FP32), {0xC100: 0xC0200000, 0x83FF: 0}, exponent_bits=5),
    "fp8 e4m3": Values(
        (16, FP16, FP8),
        {0x3F80: 0x38, 0xBFFF: 0xBF, 0x4400: 0x7F, 0x3C00: 0},
        {**TEN_BITS, OWN + "Pac_LF8_4b_exp": 1},
    ),
    "fp8 e5m2": Values((16, FP16, FP8), {0x3DFF: 0x3D, 0xC000: 0xC0}, exponent_bits=5),
    "uint16": Values((16, INT16, INT16), {1: 1, 0xABCD: 0xABCD}, exponent_bits=0),
    "uint16 from 32 bits": Values((32, INT16, INT16), {0xABCD0123: 0xABCD}, exponent_bits=0),
    "int8 saturates": Values((32, INT8, INT8), {5: 5, 0x80000005: 0x85, 128: 127, 0x80010000: 0xFF}),
    "uint8 saturates": Values((32, INT8, INT8), {200: 200, 256: 255, 0x80000005: 0}, UNSIGNED),
    "uint8 wraps": Values((32, INT8, INT8), {0x1234: 0x34}, {**UNSIGNED, **RAW}),
    "relu": Values((16, BF16, BF16), {0xBF80: 0, 0x3F80: 0x3F80}, relu(1, 0x4000)),
    "relu above 1": Values((16, BF16, BF16), {0xC000: 0, 0x3F80: 0, 0x3F81: 0x3F81}, relu(2, 0x3F80)),
    "relu6": Values(
        (32, FP32, FP32), {0xBF800000: 0, 0x3F800001: 0x3F800001, 0x40E00000: 0x40C00000}, relu(3, 0x40C0)
    ),
    "int32 relu": Values((32, INT32, INT32), {0x80000007: 0, 0x12345678: 0x12345678}, relu(1)),
    "exponent threshold": Values(
        (16, BF16, BF16),
        {0xBF7F: 0, 0xBF80: 0xBF80},
        {OWN + "Exp_threshold_en": 1, OWN + "Exp_threshold": 127},
    ),
    "mask of minus infinity": Values(
        (32, FP32, FP32),
        {0x3F800000: 0x3F800000, 0x40000000: 0xFF800000},
        {"PCK_EDGE_OFFSET_SEC0_mask": 1, "PCK_EDGE_MODE_mode": 1},
    ),
    "bf16 sums, ties to even": Values(
        (16, BF16, BF16),
        {
            (0x3F80, 0x4000): 0x4040,
            (0x3B80, 0x3F80): 0x3F80,
            (0x3B80, 0x3F81): 0x3F82,
            (0x8080, 0x0081): 0,
            (0x7F80, 0xFF80): 0x7FC0,
            (0x7F7F, 0xFFC0): 0xFF80,
        },
        ADD,
    ),
    "fp32 sums": Values(
        (32, FP32, FP32),
        {(0x3F800000, 0x34000000): 0x3F800001, (0x00400000, 0x00400000): 0, (0, 0xFFFFFFFF): 0x7FC00000},
        ADD,
    ),
    "fp16 sums": Values(
        (16, FP16, FP16),
        {(0x3C00, 0x4000): 0x4200, (0x7C00, 0x7C00): 0x7FFF, (0x8400, 0x0401): 0x7FFF, (0x8400, 0x0600): 0},
        ADD,
        exponent_bits=5,
    ),
    "int32 sums": Values(
        (32, INT32, INT32),
        {(3, 0x80000005): 0x80000002, (0x7FFFFFF0, 0x100): 0x7FFFFFFF, (5, 0xFFFFFFFF): 0xFFFFFFFF},
        ADD,
    ),
    "int8 sums": Values((32, INT8, INT8), {(3, 0x85): 0x82, (100, 100): 127, (5, 0x85): 0}, ADD),
    "uint8 sums": Values((32, INT8, INT8), {(100, 100): 200, (200, 100): 255}, {**ADD, **UNSIGNED}),
}


@pytest.mark.parametrize("case", VALUES.values(), ids=VALUES)
def test_values(case):
    size = case.route[2].size
    pairs = [key if isinstance(key, tuple) else (key, UNTOUCHED) for key in case.results]

    def run(unit):
        core = Core(unit, *case.route, case.config)
        core.fill(0, [value for value, _ in pairs], case.exponent_bits)
        core.write(START, np.array([held for _, held in pairs], f"<u{size}").tobytes())
        core.pack(ONE_ROW | LAST)
        return core.output(size, len(pairs))

    only_ours_gives(list(case.results.values()), run)


@pytest.mark.parametrize(
    ("output", "exponent", "values"),
    [
        (BFP8, 129, [64, 0x80 | 16, 127, 1, 0]),
        (BFP4, 129, [0x94, 0x07, 0]),
        (BFP2, 129, [0b00_01_00_01, 0]),
        (BFP8_A, 17, [64, 0x80 | 16, 127, 1, 0]),
    ],
)
def test_a_row_of_a_block_format_shares_its_largest_exponent(output, exponent, values):
    def run(unit):
        core = Core(unit, 16, BF16, output, {OWN + "Exp_section_size": 1})
        core.fill(0, [0x4080, 0xBF80, 0x40FF, 0x3D00, 0xBC80])  # 4, -1, nearly 8, 1/32, -1/64, in 16ths
        core.pack(ONE_ROW | LAST)
        return core.output(1, 33)

    only_ours_gives([exponent, *[0] * 15, *values, *[0] * (16 - len(values)), UNTOUCHED], run)


def test_a_bfloat8_tile_is_64_exponents_and_then_its_values():
    def run(unit):
        core = Core(unit, 16, BFP8, BFP8, {OWN + "Exp_section_size": 4, "ADDR_MOD_PACK_SEC0_YsrcIncr": 4})
        for row in range(64):
            core.fill(row, [100 + row << 7 | 2 * row])
        core.pack(*[0] * 15, LAST)
        return core.output(1, 64), core.output(1, 1025, 64)[::16]

    only_ours_gives(([*range(100, 164)], [*range(64, 128), UNTOUCHED]), run)


def numbered(unit, config=(), width=16):
    """A core whose Dst holds 0x4000 + 16 * row + column."""
    core = Core(unit, config=config, width=width)
    for row in (*range(8), 16, 17):
        core.fill(row, range(0x4000 + 16 * row, 0x4010 + 16 * row))
    return core


@pytest.mark.parametrize(
    ("config", "word", "rows"),
    [({}, TWO_ROWS, (0, 1)), ({}, 0b1010 << 8, (1, 3)), (REMAP, STRIDED | TWO_ROWS, (0, 16))],
)
def test_narrow_rows_follow_each_other_and_end_in_zeros(config, word, rows):
    def run(unit):
        core = numbered(unit, config, width=3)
        core.pack(word | LAST)
        return core.output(2, 9)

    values = [0x4000 + 16 * row + column for row in rows for column in range(3)]
    only_ours_gives([*values, 0, 0, UNTOUCHED * 0x101], run)


def test_an_offset_of_two_rows_counts():
    def run(unit):
        core = numbered(unit, {"DEST_TARGET_REG_CFG_PACK_SEC0_Offset": 2})
        core.pack(ONE_ROW | LAST)
        return core.output(2, 1)

    only_ours_gives([0x4020], run)


def test_the_unpackers_fifo_does_not_move_the_output():
    def run(unit):
        core = numbered(unit, {"THCON_SEC0_REG2_Unpack_fifo_size": 4})
        core.pack(ONE_ROW | LAST)
        return core.output(2, 1)

    only_ours_gives([0x4000], run)


@pytest.mark.parametrize(("rows", "count"), [(0, 16), (TWO_ROWS, 32)])
def test_zero_write_reads_nothing(rows, count):
    def run(unit):
        core = numbered(unit)
        core.pack(ZEROS | rows | LAST)
        return core.output(2, count + 1)

    only_ours_gives([0] * count + [UNTOUCHED * 0x101], run)


def test_a_mask_counts_rows_however_narrow_and_starts_again_with_each_face():
    first_row_only = {
        "PCK_EDGE_OFFSET_SEC0_mask": 0,
        "PCK_EDGE_OFFSET_SEC1_mask": 0xFFFF,
        "PCK_EDGE_TILE_ROW_SET_SELECT_select": 1,
        "TILE_ROW_SET_MAPPING_1_row_set_mapping_0": 1,
        "PACK_COUNTERS_SEC0_pack_reads_per_xy_plane": 2,
        "ADDR_MOD_PACK_SEC0_YsrcIncr": 1,
    }

    def run(unit):
        core = numbered(unit, first_row_only, width=8)
        core.pack(*[ONE_ROW] * 3, ONE_ROW | LAST)
        return core.output(2, 32)[::8]

    only_ours_gives([0x4000, 0, 0x4020, 0], run)


def test_counters_choose_each_row_and_its_place():
    steps = {"ADDR_MOD_PACK_SEC1_YsrcIncr": 1, "ADDR_MOD_PACK_SEC1_YdstIncr": 1}
    clears = {"ADDR_MOD_PACK_SEC2_YsrcClear": 1, "ADDR_MOD_PACK_SEC2_YdstClear": 1}
    core = numbered(Packer, {**REMAP, **steps, **clears, "PCK0_ADDR_CTRL_XY_REG_1_Ystride": 256})
    core.pack(STRIDED | TWO_ROWS | LAST | 1 << 15, STRIDED | TWO_ROWS | LAST | 2 << 15)
    assert core.writes == [(0, 64), (256, 64)]
    assert core.output(2, 32, 256)[::16] == [0x4010, 0x4110]
    assert (core.source.Y, core.target.Y) == (0, 0)


def test_it_tells_what_each_instruction_did():
    core = Core(Packer, 16, BFP8, BFP8, {OWN + "Exp_section_size": 1})
    core.pack(0)
    assert core.unit.packed == Packed(4, False, 64, accumulated=False, is_last=False)
    core.pack(TWO_ROWS | LAST)
    assert core.unit.packed == Packed(2, False, 32 + 16, accumulated=False, is_last=True)
    assert sorted(core.writes) == [(0, 16), (16, 64), (80, 32)]

    core = Core(Packer, 32, FP32, FP32, ADD)
    core.pack(ZEROS | TWO_ROWS)
    assert core.unit.packed == Packed(0, True, 128, accumulated=True, is_last=False)


@pytest.mark.parametrize(
    ("setup", "word", "reason"),
    [
        ({"output": BFP8, "config": ADD}, 0, "L1 accumulation in BFP8_B"),
        ({"output": INT32}, 0, "16-bit Dst through BF16 to INT32"),
        ({"middle": FP32, "output": FP32}, 0, "16-bit Dst through FP32 to FP32"),
        ({"output": BFP8, "width": 8}, 0, "rows of 8 values"),
        ({"width": 24}, 0, "rows of 24 values"),
        ({"config": {"ALU_ROUNDING_MODE_Packer_srnd_en": 1}}, 0, "stochastic rounding"),
        ({"config": {"ALU_FORMAT_SPEC_REG2_Dstacc": FP16}}, 0, "Dst read as FP16 but packed as BF16"),
        ({"config": {"DEST_TARGET_REG_CFG_PACK_SEC0_Offset": 1}}, 0, "rows from 1 on"),
        ({"config": relu(2, 0xBF80)}, 0, "a negative ReLU threshold"),
        ({}, STRIDED, "strided reads before Dst is remapped"),
        ({}, FLUSH, "Flush"),
        ({}, 1 << 21, "a configuration context"),
    ],
)
def test_what_is_undefined_or_not_modelled_is_named(setup, word, reason):
    core = Core(Packer, **setup)
    with pytest.raises(NotImplementedError, match=f"PACR with {reason}"):
        core.pack(word)
    assert not core.writes


def test_apply_gives_new_cores_this_packer(monkeypatch):
    monkeypatch.setattr(tensix, "PackerUnit", PackerUnit)
    packer.apply()
    assert isinstance(Core(Packer).backend.backend_units["PACK"], Packer)
