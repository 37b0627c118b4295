"""What Wormhole's Tensix units do differently, against values worked out from the ISA documentation."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from sim import machine, test_matrix, test_packer, test_unpacker
from sim.machine import NOTES, tensix
from sim.test_matrix import CLEAR_FACE, ELWADD, MOVA2D, MOVB2D, bf16, ieee, in_dst, source
from sim.test_packer import FLUSH, LAST, PACKER, START, UNTOUCHED, X
from sim.test_unpacker import UNPACR, A, B
from sim.units import CONFIG, NOP, Format, Stopped, Units, fields
from sim.vector_words import INF, LANES, ONE, SIGN, TRUE, ZERO, f32, holding, op, wide

ARCH = "wormhole"
SECTIONS = "THCON_SEC0_REG1_", "THCON_SEC0_REG8_", "THCON_SEC1_REG1_", "THCON_SEC1_REG8_"
ALL_PACKERS = 15 << 8
UNPACR_NOP = test_unpacker.NOP


def word_of(name):
    return fields(ARCH)[name][1]


def test_a_risc_v_sees_two_banks_and_then_each_threads_words_sixteen_bytes_apart():
    units = Units(arch=ARCH).run(0xB2 << 24 | 56 << 16 | 7)
    units.store(CONFIG + 4 * (188 + 151), 3)
    units.store(CONFIG + 4 * 152, 4)  # the first word that the banks share
    assert units.config[:, 151:153].tolist() == [[0, 4], [3, 4]]
    last = CONFIG + 2 * 4 * 188 + 16 * (57 + 56)
    assert (units.load(last), units.load(last + 4)) == (7, 0)


def test_reg2flop_counts_from_thcons_first_word():
    units = Units(arch=ARCH)
    units.gprs[1, 9] = 0x1234
    units.run(0x48 << 24 | 1 << 22 | 5 << 6 | 9)
    assert units.config[0, word_of("THCON_SEC0_REG1_L1_Dest_addr")] == 0x1234


@pytest.mark.parametrize(
    ("word", "said"),
    [
        (0xB0 << 24 | 188, "WRCFG of word 188"),
        (0xB2 << 24 | 57 << 16, "SETC16 of word 57"),
        (0x48 << 24 | 1 << 22 | 100 << 6, "REG2FLOP past the end"),
        (CLEAR_FACE | 1 << 18, "ZEROACC with Revert"),
        (0x41 << 24 | 5 << 8, "PACR with the packers 0x5"),
        (op("MAD", mode=1), "SFPMAD with mode 1, which only Blackhole has"),
        (op("SHFT", mode=2), "SFPSHFT with mode 2, which only Blackhole has"),
        (op("CAST", mode=3), "SFPCAST with mode 3, which only Blackhole has"),
        (op("STOCHRND") | 2 << 21, "SFP_STOCH_RND towards zero"),
    ],
)
def test_what_only_blackhole_defines_stops(word, said):
    with pytest.raises(Stopped, match=f"undefined: {said}"):
        Units(arch=ARCH).run(word)


def matrix(a=0, b=0, formats=(Format.BF16, Format.BF16), **settings):
    named = {"ALU_FORMAT_SPEC_REG0_SrcA": formats[0], "ALU_FORMAT_SPEC_REG1_SrcB": formats[1]}
    return test_matrix.Core(a, b, (Format.FP16, Format.FP16), ARCH, **named, **settings)


def test_formats_are_the_configured_ones_and_not_the_unpacked():
    assert matrix(source(1.5), source(2)).run(ELWADD).narrow() == bf16(3.5)


@pytest.mark.parametrize(("word", "first_bit"), [(MOVA2D, 15), (wide("LOAD", 0, 2), 14)])
def test_a_bias_or_the_base_chooses_the_upper_address_modifiers(word, first_bit):
    core = matrix(
        ADDR_MOD_DST_SEC1_DestIncr=1,
        ADDR_MOD_BIAS_SEC1_BiasIncr=1,
        ADDR_MOD_DST_SEC5_DestIncr=10,
        ADDR_MOD_AB_SEC5_SrcAIncr=3,
        ADDR_MOD_BIAS_SEC5_BiasClear=1,
    )
    word |= 1 << first_bit
    assert [core.run(word).rwcs[1, [0, 4]].tolist() for _ in range(2)] == [[0, 1], [3, 11]]
    core.configure(ADDR_MOD_SET_Base=1)
    assert core.run(word).rwcs[1, 4] == 21


def test_movb2d_has_its_mode_one_bit_higher():
    core = matrix(b=source(np.arange(64 * 16).reshape(64, 16) % 100 + 1)).run(MOVB2D | 1 << 14 | 1 << 12)
    assert core.dst[:5, 15].tolist() == [*bf16([1, 17, 33, 49]), 0]


def test_zeroacc_names_faces_from_the_start_of_dst():
    core = matrix(DEST_TARGET_REG_CFG_MATH_Offset=512)
    core.dst_is_valid[:] = True
    core.run(CLEAR_FACE | 1, CLEAR_FACE | 1 << 21 | 2)
    assert np.flatnonzero(~core.dst_is_valid).tolist() == [*range(16, 32), *range(64, 72), *range(80, 88)]


def test_a_32_bit_sum_of_minus_one_in_the_last_place_comes_out_as_minus_sixteen():
    core = matrix(source(1), 0, ALU_ACC_CTRL_Fp32_enabled=1)
    held = int(in_dst(ieee(-1 - 2**-23)))
    core.put(held >> 16, held & 0xFFFF).run(ELWADD | test_matrix.ADD_TO_DST)
    assert core.wide() == in_dst(ieee(-16))


@pytest.mark.parametrize(
    ("a", "b", "c", "expected"),
    [
        (f32(-1), 0, SIGN, 0),
        (f32(-(2**-100)), f32(2**-27), 0, 0),
        (INF, 0, 0, INF | 1),
        (f32(-1), INF, INF, SIGN | INF | 1),
        (f32(2**100), f32(2**100), SIGN | INF, INF | 1),
        (INF | 0x600000, f32(0.5), 0, INF | 0x600001),
        (f32(1), f32(1), SIGN | INF | 0x600000, SIGN | INF | 1),
        # 4.25 + 2^-22 + 2^-25 is past a tie, but only by the bit that is missed.
        (f32(1.75), f32(1.5 + 3 * 2**-23), f32(1.625 - 3 * 2**-23), f32(4.25)),
    ],
)
def test_multiply_add(a, b, c, expected):
    assert holding(ARCH, r1=a, r2=b, r3=c).run(op("MAD", 0, 0, 3, 2, 1)).lregs[0, 0] == expected


@pytest.mark.parametrize(("between", "expected"), [([], 2), ([op("NOP")], 3)])
def test_nothing_waits_for_a_multiply_add(between, expected):
    units = holding(ARCH, r1=f32(2)).run(op("MAD", 1, 0, ONE, ONE, 1), *between, op("MOV", 0, 0, 1))
    assert (units.lregs[0, 0], units.cycles) == (f32(expected), 2 + len(between))


def test_a_swap_still_holds_the_unit():
    assert holding(ARCH).run(op("SWAP", 0, 0, 1), op("MOV")).cycles == 3


def test_a_shift_of_lanes_brings_in_what_was_last_rotated():
    units = holding(ARCH, r1=LANES + 100, r2=LANES).run(op("SHFT2", 3, 3, 1), op("SHFT2", 0, 4, 2))
    assert units.lregs[0, :3].tolist() == [107, 0, 1]
    assert units.run(op("SHFT2", ZERO, 3, ZERO), op("SHFT2", 0, 4, 2)).lregs[0, 0] == 0


@pytest.mark.parametrize(
    ("mode", "word", "high", "low"), [(12, -5, 0x8000, 5), (13, -5, 0x8000 | 5 << 5 | 16, 0), (3, 7, 0, 7)]
)
def test_dst_takes_twos_complement_and_denormals(mode, word, high, low):
    units = holding(ARCH, r1=word).run(wide("STORE", 1, mode), wide("LOAD", 0, mode))
    assert (units.dst[0, 0], units.dst[8, 0], units.lregs[0, 0]) == (high, low, word & TRUE)


def test_tilizing_takes_sixteen_values_from_each_row():
    core = test_unpacker.Core(ARCH)
    core.give(bytes(256), Format.BF16, face=32)
    core.configure(THCON_SEC0_REG2_Tileize_mode=1, THCON_SEC0_REG2_Shift_amount_cntx0=8).run(UNPACR)
    assert core.reads() == [(0, 32), (128, 32)]


def test_zeros_may_go_to_srca_in_32_bits_and_read_nothing():
    core = test_unpacker.Core(ARCH)
    core.give(bytes(range(64)), Format.FP32)
    core.src()[:] = 1
    core.run(UNPACR | 1 << 4)
    assert (core.src()[:2, 15].tolist(), core.reads()) == ([0, 1], [])


def test_the_throttle_is_always_heeded():
    core = test_unpacker.Core(ARCH)
    core.give(bytes(32), Format.BF16)
    assert core.configure(THCON_SEC0_REG2_Throttle_mode=1).run(UNPACR).report.throttle == 1
    with pytest.raises(Stopped, match="undefined: UNPACR with a throttle of x8"):
        core.configure(THCON_SEC0_REG2_Throttle_mode=3).run(UNPACR)


@pytest.mark.parametrize(("unpacker", "lowest"), [(A, 0x7FFFF), (B, 0)])
def test_a_fill_and_a_hand_over_are_two_instructions(unpacker, lowest):
    core = test_unpacker.Core(ARCH)
    core.src(unpacker)[:] = 1
    assert not core.run(UNPACR_NOP | unpacker << 23 | 5).is_valid(unpacker)
    assert core.run(UNPACR_NOP | unpacker << 23 | 7).is_valid(unpacker)
    assert (core.src(unpacker) == lowest).all()


def packers(output=Format.BF16, width=256, lines=32, **settings):
    """Each packs a face, `lines` after the one before. Row r of Dst counts up from the bits 0x4000 + 16 r."""
    for index, section in enumerate(SECTIONS):
        own = {
            section + "In_data_format": Format.BF16,
            section + "Out_data_format": output,
            section + "Disable_zero_compress": 1,
            section + "L1_Dest_addr": index * lines - 1 if index else 1 << 31 | START // 16 - 1,
            f"DEST_TARGET_REG_CFG_PACK_SEC{index}_Offset": 16 * index,
        }
        settings = own | settings
    core = test_packer.Core(config=settings, width=width, arch=ARCH)
    for row in range(64):
        core.fill(row, range(0x4000 + 16 * row, 0x4010 + 16 * row))
    return core


def test_four_packers_pack_a_tile_with_one_instruction():
    core = packers()
    core.pack(ALL_PACKERS | LAST)
    assert core.output(2, 1025) == [*range(0x4000, 0x4400), UNTOUCHED * 0x101]
    assert core.report.bytes_packed == 512


def test_the_packers_exponents_come_before_all_their_values():
    sections = {section + "Exp_section_size": 4 + 15 * index for index, section in enumerate(SECTIONS)}
    core = packers(Format.BFP8_B, lines=1, **sections)
    core.pack(ALL_PACKERS | LAST)
    assert core.output(1, 64) == [0x80 + row // 8 for row in range(64)]
    assert core.output(1, 1025, 64) == [*(min(64 + (i % 128 + 1) // 2, 127) for i in range(1024)), UNTOUCHED]


def test_a_run_starts_at_any_column_and_waits_for_a_flush():
    core = packers(width=19, PCK0_ADDR_CTRL_XY_REG_0_Xstride=2)
    core.adcs[2, PACKER, 0, 0, X] = 14
    core.pack(0)
    assert core.writes == []
    core.pack(ALL_PACKERS | FLUSH)
    assert (core.writes, core.output(2, 8)) == ([(0, 16)], [*range(0x400E, 0x4013), 0, 0, 0])


def test_each_packer_has_its_own_rows_of_edge_masks():
    core = packers(
        PCK_EDGE_OFFSET_SEC0_mask=0,
        PCK_EDGE_OFFSET_SEC1_mask=2,
        PCK_EDGE_TILE_ROW_SET_SELECT_select=1 << 4,
        TILE_ROW_SET_MAPPING_1_row_set_mapping_3=1,
        PACK_COUNTERS_SEC2_pack_reads_per_xy_plane=8,
    )
    core.pack(ALL_PACKERS | LAST)
    assert np.flatnonzero(core.output(2, 1024)).tolist() == [16 * 35 + 1, 16 * 43 + 1]


def test_each_packer_has_its_own_switch_for_adding_to_l1():
    core = packers(width=16, lines=2, THCON_SEC0_REG8_Pack_L1_Acc=1)
    core.l1[START : START + 64] = 0
    core.pack(3 << 8 | LAST, 3 << 8 | LAST)
    assert core.output(2, 32)[::16] == [0x4000, 0x4180]


def on_chip(*program):
    """The cycles that the first compute RISC-V takes for those words, and the first GPR that they leave."""
    synchronise = machine.copy(0xFFE80004, NOTES + 16)
    words = [
        *machine.copy(machine.CLOCK, NOTES),
        *program,
        *synchronise,
        *machine.copy(machine.CLOCK, NOTES + 4),
    ]
    words += machine.copy(0xFFE00000, NOTES + 8)
    start, end, gpr = machine.run(words, processor=machine.TRISC0, arch=ARCH).words(NOTES, 3)
    return SimpleNamespace(cycles=end - start, gpr=gpr)


def setting(**values):
    words = Counter()
    for name, value in values.items():
        _, word, first, _ = fields(ARCH)[name]
        words[word] |= value << first
    return [each for word, value in words.items() for each in machine.poke(CONFIG + 4 * word, value)]


def test_an_instruction_that_only_blackhole_has_is_the_programs_fault():
    with pytest.raises(
        machine.Stopped, match="program: it pushed 0x97000000, which is no Tensix instruction"
    ):
        on_chip(tensix(op("GT")))


def test_a_macros_counts_have_seven_bits():
    add_one = 0x58 << 24 | 1 << 23 | 1 << 6
    config = 128 + 3, 128 + 2, NOP, NOP, NOP, add_one, NOP, add_one, add_one
    stores = [
        each for index, word in enumerate(config) for each in machine.poke(0xFFB80000 + 4 * index, word)
    ]
    assert on_chip(*stores, tensix(0x01 << 24 | 1 << 23 | 5)).gpr == 6


def unpacking(*unpackers):
    """The cycles for 2,048 bytes on each of those, at the highest throttle."""
    words = setting(THCON_SEC0_REG2_Throttle_mode=2, THCON_SEC0_REG2_Out_data_format=Format.BF16)
    words += setting(THCON_SEC1_REG2_Throttle_mode=2, THCON_SEC1_REG2_Out_data_format=Format.BF16)
    words += setting(UNP0_ADDR_BASE_REG_1_Base=128)
    for section in ("THCON_SEC0", "THCON_SEC1"):
        words += machine.poke(CONFIG + 4 * word_of(f"{section}_REG0_TileDescriptor"), 1 << 4 | Format.BF16)
    words += [tensix(0xB2030004), tensix(0x5E << 24 | 3 << 21 | 1023 << 10)]
    return on_chip(*words, *(tensix(0x42 << 24 | each << 23) for each in unpackers)).cycles


def test_an_unpacker_reads_64_bytes_a_cycle_alone_and_half_beside_the_other():
    alone = unpacking(A)
    assert unpacking(A, A) - alone == 2 + 32
    assert unpacking(A, B) - alone == 32


@pytest.mark.parametrize(("condition", "waits"), [(3, True), (6, True), (7, False)])
def test_stallwait_has_a_condition_for_each_packer(condition, waits):
    words = setting(THCON_SEC0_REG1_Disable_zero_compress=1, PCK_DEST_RD_CTRL_Read_32b_data=1)
    words += [*setting(THCON_SEC0_REG1_L1_Dest_addr=0x2000), tensix(0x5E << 24 | 4 << 21 | 1023 << 10)]
    words += [tensix(0x41 << 24 | LAST), tensix(0xA2 << 24 | 1 << 20 | 1 << condition)]
    three_cycles = [tensix(0x58 << 24 | 1 << 23)] * 20
    assert on_chip(*words, *three_cycles).cycles - on_chip(*words).cycles in (
        range(55, 65) if waits else range(5)
    )
