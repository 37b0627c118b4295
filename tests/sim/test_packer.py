"""The packer's values and addresses."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from sim.units import Format, Stopped, Units

FP32, TF32, BF16, FP16, FP8 = Format.FP32, Format.TF32, Format.BF16, Format.FP16, Format.FP8
BFP8, BFP4, BFP2, BFP8_A = Format.BFP8_B, Format.BFP4_B, Format.BFP2_B, Format.BFP8_A
INT32, INT16, INT8 = Format.INT32, Format.INT16, Format.INT8

LAST, FLUSH, ZEROS, STRIDED = 1, 1 << 1, 1 << 12, 1 << 17
ONE_ROW, TWO_ROWS = 1 << 8, 3 << 8
PACKER, X, Y = 2, 0, 1
START, UNTOUCHED = 0x100, 0xEE

OWN = "THCON_SEC0_REG1_"
ADD = {OWN + "Pack_L1_Acc": 1}
RAW = {"PCK_DEST_RD_CTRL_Read_int8": 1}
UNSIGNED = {"PCK_DEST_RD_CTRL_Read_unsigned": 1}
TEN_BITS = {"PCK_DEST_RD_CTRL_Round_10b_mant": 1}
REMAP = {"DEST_ACCESS_CFG_remap_addrs": 1, "DEST_ACCESS_CFG_swizzle_32b": 1}


def relu(mode, limit=0):
    return {"STACC_RELU_ApplyRelu": mode, "STACC_RELU_ReluThreshold": limit}


class Core(Units):
    """It packs from thread 2 to START."""

    def __init__(self, dst_bits=16, middle=BF16, output=BF16, config=(), width=16, arch="blackhole"):
        super().__init__(2, arch)
        self.dst_bits = dst_bits
        self.l1[:0x1000] = UNTOUCHED
        self.adcs[2, PACKER, 1, 0, X] = width - 1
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
        self.configure(**usual | dict(config))

    def fill(self, row, values, exponent_bits=8):
        """Dst holds a value as its sign, the upper mantissa, the exponent and any lower 16 bits."""
        if self.config[0, 220] & 2:  # remapped
            row = row & 7 | (row & 0x30) >> 1 | (row & 8) << 2
        self.dst_is_valid[row] = True
        for column, value in enumerate(values):
            bits = f"{value:0{self.dst_bits}b}"
            exponent, mantissa = bits[1 : 1 + exponent_bits], bits[1 + exponent_bits : 16]
            self.dst[row, column] = int(bits[0] + mantissa + exponent, 2)
            if self.dst_bits == 32:
                self.dst[row + 8, column] = value & 0xFFFF

    def pack(self, *words):
        self.run(*(0x41 << 24 | word for word in words))

    def output(self, size, count, offset=0):
        return np.frombuffer(self.l1, f"<u{size}", count, START + offset).tolist()

    @property
    def writes(self):
        return [(address - START, size) for address, size in self.accesses(writes=True)]

    @property
    def packed(self):
        return self.report.bytes_packed, self.report.read_32_bits, self.report.accumulated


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

    core = Core(*case.route, case.config)
    core.fill(0, [value for value, _ in pairs], case.exponent_bits)
    core.l1[START:].view(f"<u{size}")[: len(pairs)] = [held for _, held in pairs]
    core.pack(ONE_ROW | LAST)
    assert core.output(size, len(pairs)) == list(case.results.values())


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
    core = Core(16, BF16, output, {OWN + "Exp_section_size": 1})
    core.fill(0, [0x4080, 0xBF80, 0x40FF, 0x3D00, 0xBC80])  # 4, -1, nearly 8, 1/32, -1/64, in 16ths
    core.pack(ONE_ROW | LAST)
    assert core.output(1, 33) == [exponent, *[0] * 15, *values, *[0] * (16 - len(values)), UNTOUCHED]


def test_a_bfloat8_tile_is_64_exponents_and_then_its_values():
    core = Core(16, BFP8, BFP8, {OWN + "Exp_section_size": 4, "ADDR_MOD_PACK_SEC0_YsrcIncr": 4})
    for row in range(64):
        core.fill(row, [100 + row << 7 | 2 * row])
    core.pack(*[0] * 15, LAST)
    assert (core.output(1, 64), core.output(1, 1025, 64)[::16]) == (
        [*range(100, 164)],
        [*range(64, 128), UNTOUCHED],
    )


def numbered(config=(), width=16):
    """A core whose Dst holds 0x4000 + 16 * row + column."""
    core = Core(config=config, width=width)
    for row in (*range(8), 16, 17):
        core.fill(row, range(0x4000 + 16 * row, 0x4010 + 16 * row))
    return core


@pytest.mark.parametrize(
    ("config", "word", "rows"),
    [({}, TWO_ROWS, (0, 1)), ({}, 0b1010 << 8, (1, 3)), (REMAP, STRIDED | TWO_ROWS, (0, 16))],
)
def test_narrow_rows_follow_each_other_and_end_in_zeros(config, word, rows):
    core = numbered(config, width=3)
    core.pack(word | LAST)
    values = [0x4000 + 16 * row + column for row in rows for column in range(3)]
    assert core.output(2, 9) == [*values, 0, 0, UNTOUCHED * 0x101]


def test_an_offset_of_two_rows_counts():
    core = numbered({"DEST_TARGET_REG_CFG_PACK_SEC0_Offset": 2})
    core.pack(ONE_ROW | LAST)
    assert core.output(2, 1) == [0x4020]


def test_the_unpackers_fifo_does_not_move_the_output():
    core = numbered({"THCON_SEC0_REG2_Unpack_fifo_size": 4})
    core.pack(ONE_ROW | LAST)
    assert core.output(2, 1) == [0x4000]


@pytest.mark.parametrize(("rows", "count"), [(0, 16), (TWO_ROWS, 32)])
def test_zero_write_reads_nothing(rows, count):
    core = numbered()
    core.pack(ZEROS | rows | LAST)
    assert core.output(2, count + 1) == [0] * count + [UNTOUCHED * 0x101]


def test_a_mask_counts_rows_however_narrow_and_starts_again_with_each_face():
    first_row_only = {
        "PCK_EDGE_OFFSET_SEC0_mask": 0,
        "PCK_EDGE_OFFSET_SEC1_mask": 0xFFFF,
        "PCK_EDGE_TILE_ROW_SET_SELECT_select": 1,
        "TILE_ROW_SET_MAPPING_1_row_set_mapping_0": 1,
        "PACK_COUNTERS_SEC0_pack_reads_per_xy_plane": 2,
        "ADDR_MOD_PACK_SEC0_YsrcIncr": 1,
    }

    core = numbered(first_row_only, width=8)
    core.pack(*[ONE_ROW] * 3, ONE_ROW | LAST)
    assert core.output(2, 32)[::8] == [0x4000, 0, 0x4020, 0]


def test_counters_choose_each_row_and_its_place():
    steps = {"ADDR_MOD_PACK_SEC1_YsrcIncr": 1, "ADDR_MOD_PACK_SEC1_YdstIncr": 1}
    clears = {"ADDR_MOD_PACK_SEC2_YsrcClear": 1, "ADDR_MOD_PACK_SEC2_YdstClear": 1}
    core = numbered({**REMAP, **steps, **clears, "PCK0_ADDR_CTRL_XY_REG_1_Ystride": 256})
    core.pack(STRIDED | TWO_ROWS | LAST | 1 << 15, STRIDED | TWO_ROWS | LAST | 2 << 15)
    assert core.writes == [(0, 64), (256, 64)]
    assert core.output(2, 32, 256)[::16] == [0x4010, 0x4110]
    assert not core.adcs[2, PACKER, :, :, Y].any()


def test_stochastic_rounding_keeps_the_mean_and_follows_the_seed():
    core = Core(32, config={"ALU_ROUNDING_MODE_Gasket_srnd_en": 1})
    core.fill(0, [0x3F80_4000] * 15 + [0x3F80_0000])  # a quarter of a step above 1, and 1

    def rounded(seed):
        core.configure(PRNG_SEED_Seed_Val=seed).pack(*[ONE_ROW] * 99, ONE_ROW | LAST)
        return np.reshape(core.output(2, 1600), (100, 16)) - 0x3F80

    steps = rounded(1)
    assert set(steps.ravel()) == {0, 1}
    assert steps[:, :15].mean() == pytest.approx(0.25, abs=0.04)
    assert not steps[:, 15].any()
    assert (rounded(1) == steps).all()
    assert (rounded(2) != steps).any()


def test_stochastic_blocks_keep_the_mean_but_can_lose_their_largest_significand():
    core = Core(16, BF16, BFP8, {"ALU_ROUNDING_MODE_Packer_srnd_en": 1, OWN + "Exp_section_size": 8})
    core.fill(0, [0x3FFF] + [0x3F01] * 15)  # 127.5 and 32.25 steps
    core.pack(*[ONE_ROW] * 99, ONE_ROW | LAST)
    codes = np.reshape(core.output(1, 1600, 128), (100, 16))
    assert set(codes[:, 0]) == {0, 127}
    assert codes[:, 1:].mean() == pytest.approx(32.25, abs=0.04)


def test_setdmareg_reads_the_sizes_of_packed_tiles():
    core = Core()
    core.pack(LAST, TWO_ROWS | LAST)
    read_sizes, clear = 0x45 << 24 | 1 << 22 | 1 << 7, 0x45 << 24 | 1 << 15 | 8 << 11 | 1 << 7 | 20
    assert core.run(read_sizes).gprs[2, 0] == (8 + 4) << 16 | 4
    assert core.run(clear, read_sizes).gprs[2, 0] == 4


def test_it_tells_what_each_instruction_did():
    core = Core(16, BFP8, BFP8, {OWN + "Exp_section_size": 1})
    core.pack(0)
    assert core.packed == (64, False, False)
    core.pack(TWO_ROWS | LAST)
    assert core.packed == (32 + 16, False, False)
    assert sorted(core.writes) == [(0, 16), (16, 64), (80, 32)]

    core = Core(32, FP32, FP32, ADD)
    core.pack(ZEROS | TWO_ROWS)
    assert core.packed == (128, True, True)


@pytest.mark.parametrize(
    ("setup", "word", "reason"),
    [
        ({"output": BFP8, "config": ADD}, 0, "L1 accumulation in BFP8_B"),
        ({"output": INT32}, 0, "16-bit Dst through BF16 to INT32"),
        ({"middle": FP32, "output": FP32}, 0, "16-bit Dst through FP32 to FP32"),
        ({"output": BFP8, "width": 8}, 0, "rows of 8 values"),
        ({"width": 24}, 0, "rows of 24 values"),
        ({"config": {OWN + "Downsample_mask": 1}}, 0, "downsampling"),
        ({"config": {"ALU_FORMAT_SPEC_REG2_Dstacc": FP16}}, 0, "Dst read as FP16 but packed as BF16"),
        ({"config": {"DEST_TARGET_REG_CFG_PACK_SEC0_Offset": 1}}, 0, "rows from 1 on"),
        ({"config": relu(2, 0xBF80)}, 0, "a negative ReLU threshold"),
        ({}, STRIDED, "strided reads before Dst is remapped"),
        ({}, FLUSH, "Flush"),
        ({}, 1 << 21, "a configuration context"),
    ],
)
def test_what_is_undefined_or_not_modelled_is_named(setup, word, reason):
    core = Core(**setup)
    with pytest.raises(Stopped, match=f"PACR with {reason}"):
        core.pack(word)
    assert not core.writes
