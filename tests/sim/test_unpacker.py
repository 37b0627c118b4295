"""The unpackers, against values worked out from the ISA documentation."""

import numpy as np
import pytest

from sim.units import Format, Stopped, Units, fields

A, B = 0, 1
X, Y, Z = range(3)
TILE = 0x1000
UNPACR, NOP = 0x42 << 24 | 1 << 7, 0x43 << 24
HAND_OVER, NEXT_FACE = 1 << 6, 0b00010001 << 15
CLEAR, MINUS_INFINITY, BOTH_BANKS, OWN_BANK, NOP_HAND_OVER = 1, 1 << 2, 1 << 4, 1 << 5, 1 << 8


class Core(Units):
    """Configured as a compute kernel's start leaves it."""

    def __init__(self, arch="blackhole"):
        super().__init__(0, arch)
        self.configure(THCON_SEC0_REG5_Dest_cntx0_address=64, SRCA_SET_SetOvrdWithAddr=1)

    def give(self, data, source, target=None, unpacker=A, face=16, faces=1, values=None):
        data = np.frombuffer(bytes(data), "u1")
        self.l1[TILE : TILE + len(data)] = data
        section = f"THCON_SEC{unpacker}_"
        descriptor = fields(self.arch)[section + "REG0_TileDescriptor"][1]
        self.config[0, descriptor : descriptor + 2] = face << 16 | source, faces << 16 | 1
        self.configure(
            **{
                section + "REG2_Out_data_format": source if target is None else target,
                section + "REG2_Disable_zero_compress_cntx0": 1,
                section + "REG3_Base_address": TILE // 16 - 1,
                section + "REG5_Tile_x_dim_cntx0": face,
            }
        )
        self.counters(unpacker)[1, X] = (values or face) - 1

    def aim_at_dst(self, row=0):
        self.configure(
            THCON_SEC0_REG2_Unpack_if_sel_cntx0=1,
            THCON_SEC0_REG5_Dest_cntx0_address=64 + 16 * row,
            SRCA_SET_SetOvrdWithAddr=0,
        )

    def counters(self, unpacker=A):
        """By channel and axis."""
        return self.adcs[0, unpacker, :, 0]

    def reads(self):
        return [(address - TILE, size) for address, size in self.accesses(writes=False)]

    def src(self, unpacker=A, bank=0):
        return self.view("src", "u4", (64, 16), 2 * unpacker + bank)

    def is_valid(self, unpacker=A, bank=0):
        return self.view("src_is_valid", "?", index=2 * unpacker + bank)

    def format(self, unpacker=A):
        return self.view("src_format", "u1", index=2 * unpacker)[0]

    def floats(self, unpacker=A):
        """A Src bank's cells hold a sign, ten bits of fraction and eight of exponent."""
        cells = self.src(unpacker)
        return (cells >> 18 << 31 | (cells & 255) << 23 | (cells >> 8 & 1023) << 13).view(np.float32)


@pytest.fixture
def core():
    return Core()


def bf16(values):
    return (np.array(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)


def half(sign, exponent, fraction):
    return sign << 18 | fraction << 8 | exponent


def test_bfloat8_b_of_a_tiny_tile_from_the_middle_of_a_group(core):
    core.give(
        [0, 0, 127, 130, *[0] * 12, *[0] * 32, *[0x60] * 16, *[0xC0] * 16],
        Format.BFP8_B,
        face=32,
        faces=2,
        values=24,
    )
    core.counters()[0, [Z, X]] = 1, 8
    core.run(UNPACR | HAND_OVER)
    assert core.floats()[0].tolist() == [1.5] * 8 + [-8.0] * 8
    assert core.format() == Format.BFP8_B
    assert sorted(core.reads()) == [(2, 2), (56, 16)]


def test_bfloat8_b_has_minus_infinity_and_an_exponent_that_wraps(core):
    core.give([1, *[0] * 15, 0x80, 0x01, 0x00], Format.BFP8_B)
    core.run(UNPACR)
    assert core.floats()[0, :3].tolist() == [-np.inf, 2.0 ** (256 + 1 - 6 - 127), 0]


def test_bfloat4_b_has_its_first_value_in_the_low_bits(core):
    core.give([128, *[0] * 15, 0xF4, 0x01], Format.BFP4_B, unpacker=B)
    core.run(UNPACR | B << 23)
    assert core.floats(B)[0, :4].tolist() == [2, -3.5, 0.5, 0]


def test_bfloat2_b_in_a_context_with_its_own_format(core):
    core.give([126, *[0] * 15, 0b01001101], Format.BF16)
    core.configure(
        THCON_SEC0_REG2_Ovrd_data_format=1,
        THCON_SEC0_REG2_Disable_zero_compress_cntx2=1,
        THCON_SEC0_REG3_Base_cntx2_address=TILE // 16 - 1,
        THCON_SEC0_REG5_Dest_cntx2_address=64,
        THCON_SEC0_REG5_Tile_x_dim_cntx2=16,
        THCON_SEC0_REG7_Unpack_data_format_cntx2=Format.BFP2_B,
        THCON_SEC0_REG7_Unpack_out_data_format_cntx2=Format.BFP2_B,
    )
    core.run(UNPACR | 2 << 10)
    assert core.floats()[0, :4].tolist() == [0.5, -0.5, 0, 0.5]


def test_a_forced_exponent_has_no_section(core):
    core.give([3, 0x85], Format.BFP8_B)
    core.configure(THCON_SEC0_REG2_Force_shared_exp=1, UNP0_FORCED_SHARED_EXP_shared_exp=127 + 6)
    core.run(UNPACR)
    assert core.floats()[0, :2].tolist() == [3, -5]


def test_bfloat8_a_becomes_float16(core):
    core.give([15, *[0] * 15, 0x30, 0x80], Format.BFP8_A)
    core.run(UNPACR)
    assert core.src()[0, :2].tolist() == [half(0, 14, 0x200), half(1, 31, 0x3FF)]


def test_float8_becomes_float16(core):
    core.give([0x3E, 0xFF], Format.FP8)
    core.run(UNPACR)
    assert core.src()[0, :2].tolist() == [half(0, 15, 0x200), half(1, 31, 0x3FF)]
    core.configure(THCON_SEC0_REG1_Unp_LF8_4b_exp=1)
    core.run(UNPACR | HAND_OVER)
    assert core.src()[0, :2].tolist() == [half(0, 15, 0x300), half(1, 23, 0x3FF)]
    assert core.format() == Format.FP8


def test_uint16_keeps_its_high_byte(core):
    core.give(np.uint16([0xABCD]), Format.INT16)
    core.run(UNPACR)
    assert core.src()[0, 0] == 0xAB << 11 | 0xCD


def test_uint16_reaches_dst_unchanged(core):
    core.give(np.uint16([0xABCD]), Format.INT16)
    core.aim_at_dst()
    core.run(UNPACR)
    assert core.dst[0, 0] == 0xABCD


def test_float32_keeps_its_fraction_at_the_lowest_exponent_of_float16(core):
    core.give(np.float32([1.5 * 2**-15, -(2**-16), 1e9]), Format.FP32, Format.FP16)
    core.run(UNPACR)
    assert core.src()[0, :3].tolist() == [half(0, 0, 0x200), half(1, 0, 0), half(0, 31, 0x3FF)]


def test_a_row_can_be_partial(core):
    core.give(bf16(range(1, 33)), Format.BF16, values=18)
    core.run(UNPACR)
    assert core.floats()[1, :3].tolist() == [17, 18, 0]


def test_a_row_of_dst_can_be_partial(core):
    core.give(np.arange(32, dtype=np.uint32), Format.INT32, values=18)
    core.aim_at_dst(row=64)
    core.run(UNPACR)
    assert core.dst[136:138].ravel().tolist() == [*range(18), *[0] * 14]


def test_faces_of_srcb_follow_one_another(core):
    core.give(bf16([1] * 256 + [2] * 256), Format.BF16, unpacker=B, face=256, faces=2)
    core.configure(UNP1_ADDR_CTRL_ZW_REG_1_Zstride=512)
    core.run(*[UNPACR | B << 23 | NEXT_FACE] * 2)
    assert core.floats(B)[:, 0].tolist() == [1] * 16 + [2] * 16 + [0] * 32


def test_tilizing_reads_only_its_rows(core):
    core.give(bf16(range(256)), Format.BF16, values=64)
    core.configure(THCON_SEC0_REG2_Tileize_mode=1, THCON_SEC0_REG2_Shift_amount_cntx1=1)
    core.run(UNPACR)
    assert core.floats()[:4, 0].tolist() == [0, 16, 128, 144]
    assert core.reads() == [(0, 64), (256, 64)]


def test_the_input_sees_eight_bits_of_z(core):
    core.give(bf16([1] * 16 + [2] * 16), Format.BF16)
    core.counters()[0, Z] = 257
    core.run(UNPACR)
    assert core.floats()[0, 0] == 2


def test_a_whole_tile_of_bfloat8_b_takes_two_reads(core):
    rng = np.random.default_rng(0)
    exponents, magnitudes = rng.integers(100, 150, 64), rng.integers(1, 128, (64, 16))
    negative = rng.integers(0, 2, (64, 16))
    core.give([*exponents, *(negative << 7 | magnitudes).flat], Format.BFP8_B, face=256, faces=4, values=1024)
    core.run(UNPACR)
    assert (core.floats() == (1 - 2 * negative) * magnitudes * 2.0 ** (exponents[:, None] - 133)).all()
    assert sorted(core.reads()) == [(0, 64), (64, 1024)]
    assert (core.report.bytes_unpacked, core.report.value_bits, core.report.throttle) == (1024, 8, 3)


def test_int8_is_signed_unless_it_is_said_not_to_be(core):
    core.give([0x85], Format.INT8)
    assert core.run(UNPACR).src()[0, 0] == half(1, 16, 5)
    assert core.configure(ALU_FORMAT_SPEC_REG0_SrcAUnsigned=1).run(UNPACR).src()[0, 0] == half(0, 16, 0x85)


def test_a_face_is_transposed_and_tf32_truncates(core):
    face = np.arange(1, 257, dtype=np.float32).reshape(16, 16)
    core.give(face * np.float32(1 + 2**-11), Format.FP32, Format.TF32, face=256)
    core.configure(THCON_SEC0_REG2_Haloize_mode=1).run(UNPACR)
    assert (core.floats()[:16] == face.T).all()


def test_rows_wrap_around_srca_but_not_srcb(core):
    for unpacker in (A, B):
        core.give(bf16([1] * 64 + [2] * 64), Format.BF16, unpacker=unpacker, face=128)
    core.configure(THCON_SEC0_REG5_Dest_cntx0_address=64 + 60 * 16, UNP1_ADDR_BASE_REG_1_Base=60 * 32)
    assert core.run(UNPACR).floats()[:, 0].tolist() == [2] * 4 + [0] * 56 + [1] * 4
    with pytest.raises(Stopped, match="undefined: UNPACR with rows past the end of SrcB"):
        core.run(UNPACR | B << 23)


def test_an_unpack_waits_while_the_matrix_unit_has_both_banks(core):
    core.give([], Format.BF16)
    assert not core.run(*[UNPACR | HAND_OVER] * 2).report.waits
    assert core.run(UNPACR).report.waits


def test_a_fill_with_minus_infinity_sets_every_bit(core):
    core.give([], Format.BFP4_B, unpacker=B)
    core.run(NOP | CLEAR | MINUS_INFINITY, NOP | B << 23 | CLEAR | MINUS_INFINITY | OWN_BANK | NOP_HAND_OVER)
    assert (core.src(A) == 0x7FFFF).all()
    assert (core.src(B) == 0x7FFFF).all()
    assert (core.is_valid(A)[0], core.is_valid(B)[0], core.format(B)) == (False, True, Format.BFP4_B)


def test_a_fill_of_both_banks_waits_for_both(core):
    core.src(A, 0)[:] = core.src(A, 1)[:] = 1
    core.is_valid(A, 1)[0] = True
    assert core.run(NOP | CLEAR | BOTH_BANKS).report.waits
    core.is_valid(A, 1)[0] = False
    core.run(NOP | CLEAR | BOTH_BANKS)
    assert not (core.src(A, 0) | core.src(A, 1)).any()


@pytest.mark.parametrize("word", [NOP | 2, UNPACR | 1 << 1, UNPACR | 1 << 13])
def test_a_delay_a_flush_and_a_step_of_the_context_move_nothing(core, word):
    core.give([], Format.BF16)
    core.src()[:] = 1
    assert core.run(word).src().all()
    assert not core.reads()


@pytest.mark.parametrize(
    ("settings", "word", "reason"),
    [
        (
            {"THCON_SEC0_REG2_Out_data_format": Format.FP16},
            UNPACR,
            "undefined: .*bfloat16 unpacked as float16",
        ),
        ({"THCON_SEC0_REG2_Disable_zero_compress_cntx0": 0}, UNPACR, "limit: .*zero-compressed"),
        ({"THCON_SEC0_REG2_Unpack_fifo_size": 4}, UNPACR, "limit: .*FIFO"),
        ({"THCON_SEC0_REG3_Base_address": 1 << 17}, UNPACR, "past the end of L1"),
        ({"THCON_SEC0_REG3_Base_address": 1 << 27}, UNPACR, "past the end of L1"),
        ({"THCON_SEC0_REG5_Dest_cntx0_address": 0}, UNPACR, "compute_kernel_hw_startup"),
        ({"THCON_SEC0_REG5_Dest_cntx0_address": 64 + 15 * 16}, UNPACR, "undefined: .*across two faces"),
        ({"UNPACK_MISC_CFG_CfgContextOffset_0": 15}, UNPACR, "undefined: UNPACR with context 15"),
        ({}, UNPACR | 3 << 8, "undefined: .*a fourth thread"),
        ({}, UNPACR | 1 << 2, "limit: .*search for rows"),
        ({}, NOP | CLEAR | 2 << 2, "limit: UNPACR_NOP with a fill other than"),
    ],
)
def test_what_is_refused_is_named(core, settings, word, reason):
    core.give([], Format.BF16, values=32)
    with pytest.raises(Stopped, match=reason):
        core.configure(**settings).run(word)
