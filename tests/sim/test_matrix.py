"""The matrix unit, against values worked out from the ISA documentation."""

import numpy as np
import pytest

from sim.units import Format, Stopped, Units

MOVD2A, MOVDBGA2D, MOVD2B, MOVB2A, MOVDBGB2D = (code << 24 for code in range(0x08, 0x0D))
ZEROACC, ZEROSRC, MOVA2D, MOVB2D = (code << 24 for code in range(0x10, 0x14))
TRNSPSRCB, SHIFTXB, CONV3S1 = 0x16 << 24, 0x18 << 24, 0x22 << 24
MVMUL, ELWMUL, ELWADD, DOTPV, ELWSUB = (code << 24 for code in (0x26, 0x27, 0x28, 0x29, 0x30))
GMPOOL, GAPOOL = 0x33 << 24 | 1 << 19, 0x34 << 24 | 1 << 19
CLEARDVALID, SETRWC, INCRWC, SETDVALID = (code << 24 for code in (0x36, 0x37, 0x38, 0x57))
ADD_TO_DST, INDEX, MANY_ROWS, LOW_HALF = 1 << 21, 1 << 14, 1 << 13, 1 << 23
CLEAR_FACE, CLEAR_ALL, WIDE = ZEROACC | 1 << 19, ZEROACC | 3 << 19, 1 << 18
FP32_DST = {"ALU_ACC_CTRL_Fp32_enabled": 1}
NO_ZERO_FLAGS = {"ALU_ACC_CTRL_Zero_Flag_disabled_src": 1}
EVERY_PHASE = {"ADDR_MOD_DST_SEC0_FidelityIncr": 1}


def ieee(values):
    return np.asarray(values, np.float32).view(np.uint32)


def source(values):
    bits = ieee(values)
    return bits >> 31 << 18 | (bits >> 13 & 1023) << 8 | bits >> 23 & 255


def integer(value):
    return (value < 0) << 18 | abs(value) << 8 | 16


def in_dst(bits):
    return bits & 0x8000FFFF | (bits >> 16 & 127) << 24 | (bits >> 23 & 255) << 16


def bf16(values):
    return in_dst(ieee(values)) >> 16


class Core(Units):
    def __init__(self, a=0, b=0, formats=(Format.BF16, Format.BF16), arch="blackhole", **fields):
        super().__init__(arch=arch)
        self.a, self.b = (self.view("src", "u4", (64, 16), bank) for bank in (0, 2))
        self.a[:], self.b[:] = a, b
        for bank, code in zip((0, 2), formats, strict=True):
            self.view("src_format", "u1", index=bank)[0] = code
        self.configure(**fields)

    def put(self, bits, low=0):
        self.dst[0], self.dst[8], self.dst_is_valid[0] = bits, low, True
        return self

    def narrow(self, row=0):
        return int(self.dst[row, 0] * self.dst_is_valid[row])

    def wide(self, row=0):
        return self.narrow(row) << 16 | int(self.dst[row + 8, 0] * self.dst_is_valid[row])

    def banks_of_matrix(self):
        return [bank for bank in range(4) if self.view("src_is_valid", "?", index=bank)[0]]


def integer_core(a, b, **fields):
    formats = (Format.INT8, Format.INT8)
    return Core(integer(a), integer(b), formats, ALU_ACC_CTRL_INT8_math_enabled=1, **fields)


def column(*values):
    """SrcA, with these down every column."""
    return source(np.pad(values, (0, 64 - len(values))))[:, None]


@pytest.mark.parametrize("kind", [Format.BFP8_B, Format.BFP4_B, Format.BFP2_B])
def test_block_formats_have_eight_bits_of_exponent(kind):
    assert Core(source(1.5), source(2.0), (kind, kind)).run(ELWADD).narrow() == bf16(3.5)


def test_each_source_has_its_own_format():
    a = b = source(1 + 2**-10)
    assert Core(a, b, (Format.BF16, Format.TF32), **FP32_DST).run(ELWADD).wide() == in_dst(ieee(2 + 2**-10))


@pytest.mark.parametrize("scale", [1.0, 2.0**-60], ids=["quick", "general"])
def test_four_phases_make_an_exact_product(scale):
    rng = np.random.default_rng(0)
    a, b = (rng.choice([-1, 1], (64, 16)) * rng.integers(256, 512, (64, 16)) for _ in range(2))
    core = Core(source(a * scale), source(b), (Format.TF32, Format.TF32), **FP32_DST, **EVERY_PHASE)
    core.run(*[MVMUL] * 4)
    assert (core.dst[:8].astype("u4") << 16 | core.dst[8:16] == in_dst(ieee(b[:8] @ a[:16] * scale))).all()


@pytest.mark.parametrize("scale", [1.0, 2.0**-60], ids=["quick", "general"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_product_rounds_to_ten_bits_below_the_largest_of_its_lane(scale, sign):
    def total(*values):
        return Core(column(*np.multiply(values, sign * scale)), source(1.0), **FP32_DST).run(MVMUL).wide()

    assert total(1, 2**-11) == in_dst(ieee(sign * scale * (1 + 2**-10)))
    assert total(1, 31 / 32 * 2**-11) == in_dst(ieee(sign * scale))
    assert total(1, *[0] * 7, 2**-11) == in_dst(ieee(sign * scale * (1 + 2**-11)))


@pytest.mark.parametrize("phase", range(4))
@pytest.mark.parametrize("exponents", [(80, 183), (80, 84), (179, 183), (120, 130)])
def test_the_quick_way_of_multiplying_has_the_bits_of_the_general_one(phase, exponents):
    """A value beyond its range sends a product the general way, and here changes only the first column."""
    rng = np.random.default_rng(phase)
    a, b = (
        rng.integers(0, 2048, (64, 16)) << 8
        | rng.integers(*exponents, (64, 16)) * (rng.random((64, 16)) < 0.8)
        for _ in range(2)
    )
    quick, general = (
        Core(a, b, (Format.TF32, Format.TF32), FIDELITY_BASE_Phase=phase, **FP32_DST) for _ in range(2)
    )
    general.a[::16, 0] = 1
    for core in (quick, general):
        core.configure(ADDR_MOD_AB_SEC0_SrcAIncr=4, ADDR_MOD_AB_SEC0_SrcBIncr=8, ADDR_MOD_DST_SEC0_DestIncr=4)
        core.run(*[MVMUL] * 32)
    assert np.count_nonzero(quick.dst) > 2000
    assert (quick.dst[:, 1:] == general.dst[:, 1:]).all()


@pytest.mark.parametrize(("last", "expected"), [(0, 16384), (-(2**-10), 16384), (-(2**-9), 16320)])
def test_a_sum_is_rounded_twice_for_a_narrow_dst(last, expected):
    """The expected values are ttsim's."""
    core = Core(column(-1.5, -1.5, -1.5, -1.75, -1.75, last, 0, 0, -32), source(1.0))
    assert core.put(bf16(16384)).run(MVMUL).narrow() == bf16(expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_float32_rounds_ties_away_from_zero(sign):
    old = int(in_dst(ieee(sign * (1 + 2**-23))))
    core = Core(source(sign), 0, **FP32_DST).put(old >> 16, old & 0xFFFF)
    assert core.run(ELWADD | ADD_TO_DST).wide() == in_dst(ieee(sign * (2 + 2**-22)))


@pytest.mark.parametrize("fields", [{}, FP32_DST])
def test_a_result_overflows_to_infinity_and_underflows_to_zero(fields):
    assert Core(source(-(2.0**100)), source(2.0**100), **fields).run(MVMUL).wide() == in_dst(ieee(-np.inf))
    assert Core(source(2.0**-126), source(1.5 * 2**-126), **fields).run(ELWSUB).wide() == 0


def test_float16_rounds_ties_up_and_saturates():
    formats = (Format.FP16, Format.FP16)
    assert Core(15, 4, formats).run(ELWADD).narrow() == 1 << 5 | 15  # 1 + 2**-11 gives 1 + 2**-10
    assert Core(30, 30, formats).run(ELWMUL).narrow() == 0x7FFF
    assert Core(16, 17, formats, **FP32_DST).run(MVMUL).wide() == in_dst(ieee(16 * 8))


def test_a_later_phase_scales_a_sum():
    assert Core(source(1.0), source(3.0), FIDELITY_BASE_Phase=1).run(ELWADD).narrow() == bf16(4 / 32)


@pytest.mark.parametrize(("word", "terms"), [(ELWMUL, 1), (MVMUL, 16)])
def test_without_zero_flags_the_lowest_exponent_of_srcb_counts(word, terms):
    assert Core(source(2.0**40), 0, **NO_ZERO_FLAGS).run(word).narrow() == bf16(terms * 2.0**-87)


@pytest.mark.parametrize("wide", [0, 1])
def test_stochastic_rounding_is_right_on_average(wide):
    """Each sum lies a quarter of the last place above a value that Dst can hold."""
    a, b = (3.5, 3.5) if wide else (1, 2**-9)
    core = Core(source(a), source(b), ALU_ROUNDING_MODE_Fpu_srnd_en=1, ALU_ACC_CTRL_Fp32_enabled=wide)
    low_halves = np.arange(1024) & 8 != 0
    if wide:  # it holds 1 + 2**-22
        core.dst[~low_halves], core.dst[low_halves], core.dst_is_valid[:] = bf16(1.0), 2, True
    core.run(*(ELWADD | ADD_TO_DST | row for row in range(0, 512, 8)))
    rounded_up = core.dst[low_halves] if wide else (core.dst[:512] - bf16(1.0)) / 256
    assert set(rounded_up.ravel()) == {0, 1}
    assert rounded_up.mean() == pytest.approx(0.25, abs=0.02)


def test_integers_are_a_sign_and_a_magnitude():
    assert integer_core(3, 500).run(ELWSUB).wide() == 1 << 31 | 497


@pytest.mark.parametrize(("word", "terms"), [(ELWMUL, 1), (MVMUL, 16)])
def test_four_phases_make_an_exact_product_of_integers(word, terms):
    core = integer_core(-201, 99, **EVERY_PHASE)
    assert core.run(*[word] * 4).wide() == in_dst(1 << 31 | terms * 201 * 99)


def test_integers_saturate():
    assert integer_core(5, 5).put(0x7FFF, 0xFFFD).run(ELWADD | ADD_TO_DST).wide() == 2**31 - 1


def test_a_row_or_a_column_of_srcb_stands_for_all():
    b = np.arange(1, 1025).reshape(64, 16) % 256
    for mode, expected in ((1, b[:8, :1]), (2, b[:1]), (3, b[0, 0])):
        core = Core(0, source(b)).run(ELWADD | mode << 19)
        assert (core.dst[:8] == bf16(expected)).all()


@pytest.mark.parametrize(
    ("word", "rows"),
    [(DOTPV, range(8)), (GAPOOL | 4, range(4, 8)), (MVMUL | 1 << 19 | 1, range(1, 8, 2))],
)
def test_which_rows_a_product_fills(word, rows):
    core = Core(source(1.0), source(2.0)).run(word)
    assert core.dst[:16, 0].tolist() == [bf16(32.0) if row in rows else 0 for row in range(16)]


def test_a_product_starts_at_a_face_of_srca():
    assert Core(column(*[1] * 16), source(1.0)).run(INCRWC | 8 << 6, MVMUL).narrow() == bf16(16.0)


def test_the_maximum_is_of_scaled_values_and_of_dst():
    core = Core(column(-3, 1, 2, *[-1] * 13), source(4.5))
    assert core.run(CLEAR_ALL, GMPOOL).narrow() == bf16(8.0)
    assert core.put(bf16(9.0)).run(GMPOOL).narrow() == bf16(9.0)


def test_the_maximum_of_integers():
    core = integer_core(-9, 1)
    core.a[5, 0] = integer(-4)
    assert core.run(CLEAR_ALL, GMPOOL).wide() == 1 << 31 | 4


def test_the_maximum_comes_with_its_index_and_a_count_of_instructions():
    core = Core(source(np.eye(64, 16) + 1), source(1.0), **FP32_DST).run(CLEAR_ALL, GMPOOL | INDEX)
    assert (core.dst[0] == bf16(2.0)).all()
    assert core.dst[8, :8].tolist() == [0, 3, 6, 1, 4, 7, 2, 5]
    assert (core.dst[8, 8:] == 1).all()  # of the first eight rows, which tie, row 3 is seen last
    core.a[2, 0] = source(3.0)
    core.a[1, 1] = source(1.0)
    assert core.run(GMPOOL | INDEX).dst[8, :2].tolist() == [0x116, 0x103]


def test_the_maximum_of_tf32_gives_only_its_index():
    core = Core(column(1, 7, 2), source(1.0), (Format.TF32, Format.TF32), **FP32_DST)
    assert core.run(CLEAR_ALL, GMPOOL | INDEX).wide() == 3


def test_a_copy_goes_by_the_format_that_was_unpacked():
    core = Core(source(1 + 2**-10), 0, (Format.TF32, Format.TF32), **FP32_DST)
    assert core.run(MOVA2D).wide() == in_dst(ieee(1 + 2**-10))
    core.configure(DISABLE_IMPLIED_SRCA_FMT_Base=1, ALU_FORMAT_SPEC_REG0_SrcA=Format.BF16)
    assert core.run(MOVA2D | 1).wide(1) == in_dst(ieee(1))


@pytest.mark.parametrize(("word", "value"), [(MOVDBGA2D, 3), (MOVB2D, 5), (MOVDBGB2D, 5)])
def test_copies_to_dst(word, value):
    assert Core(source(3.0), source(5.0)).run(word).narrow() == bf16(value)


def test_a_copy_keeps_minus_zero_only_without_zero_flags():
    assert Core(source(-0.0)).run(MOVA2D).narrow() == 0
    assert Core(source(-0.0), **NO_ZERO_FLAGS).run(MOVA2D).narrow() == 0x8000


def test_the_low_half_of_dst_moves_by_itself():
    core = Core(**FP32_DST).put(0x1234, 0x5678).run(MOVD2A | LOW_HALF)
    assert core.put(0x9ABC, 0).run(MOVA2D | LOW_HALF).wide() == 0x9ABC5678


def test_a_row_of_dst_becomes_a_column_of_srca():
    row = np.arange(1.0, 17)
    to_a = (MOVB2A | first << 17 | MANY_ROWS | 16 + first for first in range(0, 16, 4))
    core = Core().put(bf16(row)).run(MOVD2B | 16 << 17, TRNSPSRCB, *to_a)
    assert (core.a[:16, 0] == source(row)).all()
    assert not core.a[:, 1:].any()


def test_a_row_of_srcb_rotates_or_shifts():
    core = Core(0, np.arange(1, 17)).run(SHIFTXB | 3, SHIFTXB | 1 << 10 | 4)
    assert core.b[3:5].tolist() == [[*range(2, 17), 1], [*range(2, 17), 0]]


def test_srca_clears_to_the_lowest_value():
    core = Core(1, 1).run(ZEROSRC | 1 << 4 | 1 << 3 | 3)
    assert (core.a == 0x7FFFF).all()
    assert not core.b.any()


def test_clearing_dst_only_flags_it():
    core = Core().put(0, 77)
    assert core.run(CLEAR_FACE | WIDE).wide() == 0
    assert core.run(CLEAR_FACE | WIDE | 1 << 17).wide() == 77


def test_a_cleared_row_is_read_as_it_is_without_dst_flags():
    core = Core(ALU_ACC_CTRL_Zero_Flag_disabled_dst=1).put(bf16(3.0))
    assert core.run(CLEAR_ALL, MOVD2B).b[0, 0] == source(3.0)


@pytest.mark.parametrize(
    ("offset", "word", "rows"),
    [
        (0, CLEAR_FACE | 3, range(48, 64)),
        (512, CLEAR_FACE | 3, range(560, 576)),
        (496, CLEAR_FACE | 31, range(1008, 1024)),  # the fault that the LLK works around
        (0, CLEAR_FACE | 0xFF, ()),
        (0, CLEAR_FACE | WIDE | 1, [*range(32, 40), *range(48, 56)]),
        (64, ZEROACC | 4, [68]),
        (64, ZEROACC | WIDE | 4, [132]),
        (0, ZEROACC | 2 << 19 | 1, range(512, 1024)),
    ],
)
def test_which_rows_are_cleared(offset, word, rows):
    core = Core(DEST_TARGET_REG_CFG_MATH_Offset=offset)
    core.dst_is_valid[:] = True
    assert np.flatnonzero(~core.run(word).dst_is_valid).tolist() == list(rows)


def test_counters_wrap():
    core = Core(ADDR_MOD_DST_SEC0_DestIncr=1024 - 8, ADDR_MOD_AB_SEC0_SrcBIncr=60)
    core.run(INCRWC | 8 << 14, MOVA2D, INCRWC | 8 << 10)
    assert core.rwcs[1].tolist() == [0, 0, 4, 0, 0, 0, 0, 0, 0]


def test_counters_return_to_their_marks():
    core = Core(ADDR_MOD_AB_SEC0_SrcAIncr=16, ADDR_MOD_AB_SEC0_SrcACR=1, ADDR_MOD_DST_SEC0_DestCToCR=1)
    core.run(SETRWC | 5 << 14 | 2 << 6 | 0b10101, INCRWC | 3 << 14 | 7 << 6, MOVA2D)
    assert core.rwcs[1].tolist() == [18, 18, 0, 0, 8, 8, 0, 1 << 8 | 2, 0]


def test_banks_change_hands():
    core = Core().run(SETDVALID | 3, SETDVALID | 1)
    assert core.banks_of_matrix() == [0, 1, 2]
    assert core.run(ELWADD | 3 << 22).banks_of_matrix() == [1]
    assert core.configure(CLR_DVALID_SrcA_Disable=1).run(*[SETRWC | 1 << 22] * 2).banks_of_matrix() == [1]
    assert core.run(CLEARDVALID | 1 << 22).banks_of_matrix() == []


@pytest.mark.parametrize(
    ("word", "reason"),
    [
        (CONV3S1, "limit: the legacy instruction CONV3S1"),
        (GAPOOL | INDEX, "limit: GAPOOL with indices"),
        (GMPOOL ^ 1 << 19, "limit: GMPOOL of another size"),
        (MOVD2B | LOW_HALF, "undefined: MOVD2B of 32-bit values from a 16-bit Dst"),
        (ZEROACC | 4 << 19, "undefined: ZEROACC in mode 4"),
        (0x3F << 24, "undefined: .* opcode 0x3f"),
    ],
)
def test_what_is_refused_is_named(word, reason):
    with pytest.raises(Stopped, match=reason):
        Core().run(word)
