"""The scalar and configuration units, the address counters and the mover."""

import numpy as np
import pytest

from sim.units import BANK_BYTES, CONFIG, REGISTERS, Stopped, Units, fields

SCRATCH, STATE_RESET = 209, 4
LINE = 0x100
"""In L1. GPR 0 points to it."""
STREAM_REGISTER = 0xFFB45008


@pytest.fixture
def units():
    units = Units()
    units.gprs[1, 0] = LINE // 16
    return units


def words_of_line(units):
    return units.l1[LINE : LINE + 16].view(np.uint32)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        (0x58 << 24, 2),  # add
        (0x59 << 24, 0xFFFF_FFFC),  # subtract
        (0x5A << 24, 0xFFFF * 3),  # multiply
        (0x5B << 24 | 2 << 18, 0xFFFF_FFFC),  # exclusive or
        (0x5C << 24 | 1 << 18, 0x1FFF_FFFF),  # shift right
        (0x5C << 24 | 1 << 23, 0xFFFF_FFFC),  # shift left by the immediate 2
        (0x5D << 24, 1),  # greater, without sign
    ],
)
def test_arithmetic_has_32_bits(units, word, expected):
    units.gprs[1, 1:3] = 0xFFFF_FFFF, 3
    assert units.run(word | 5 << 12 | 2 << 6 | 1).gprs[1, 5] == expected


def test_half_of_a_gpr_is_set(units):
    assert units.run(0x45 << 24 | 0xBEEF << 8 | 1).gprs[1, 0] == 0xBEEF_0000 | LINE // 16


@pytest.mark.parametrize(("size", "count"), [(0, 16), (1, 4), (2, 2), (3, 1)])
def test_indirect_moves_are_aligned_and_step_their_offset(units, size, count):
    units.l1[LINE : LINE + 32] = range(1, 33)
    units.gprs[1, 1] = 17 << 16
    operands = 3 << 14 | 3 << 12 | 8 << 6
    units.run(0x49 << 24 | size << 22 | operands, 0x66 << 24 | 1 << 23 | size << 21 | operands)
    start = 17 // count * count
    assert units.gprs[1, 8:12].view(np.uint8).tolist() == [*range(start + 1, start + 1 + count)] + [0] * (
        16 - count
    )
    assert units.accesses(writes=True) == [(LINE + start + 16, count)]
    assert units.l1[LINE + start + 16] == start + 1
    assert units.gprs[1, 1] == 49 << 16


def test_registers_are_reached_in_four_ways(units):
    index = (STREAM_REGISTER - REGISTERS) // 4
    units.gprs[1, 1:3] = 7, 4 * (index + 1)
    units.configure(STREAM_ID_SYNC_SEC2_BankSel=5)
    units.run(
        0x67 << 24 | 1 << 18 | index,  # STOREREG
        0x68 << 24 | 3 << 18 | index,  # LOADREG
        0x66 << 24 | 1 << 22 | 20 << 14 | 3 << 6 | 2,  # STOREIND
        0xB7 << 24 | 2 << 21 | 3 << 11 | 30,  # STREAMWRCFG
    )
    assert [*units.registers[index : index + 2], units.config[0, 30]] == [7, 7, 7]


def test_an_atomic_increment_stays_within_its_width(units):
    words_of_line(units)[2], units.gprs[1, 1] = 0x1FF, 3
    units.run(0x61 << 24 | 7 << 14 | 2 << 12 | 1 << 6)
    assert (words_of_line(units)[2], units.gprs[1, 1]) == (0x102, 0x1FF)


def test_compare_and_set_waits_for_its_value(units):
    word = 0x64 << 24 | 9 << 18 | 4 << 14
    assert units.run(word).report.waits
    words_of_line(units)[0] = 4
    assert not units.run(word).report.waits
    assert words_of_line(units)[0] == 9


def test_a_fifo_of_two_waits_when_empty_or_full(units):
    pop = 0x62 << 24 | 2 << 14 | 1 << 6
    push = pop | 1 << 12
    assert [units.run(word).report.waits for word in (pop, push, push, push, pop, push)] == [1, 0, 0, 1, 0, 0]
    assert (words_of_line(units)[:2].tolist(), units.gprs[1, 1]) == ([1, 3], 2)


@pytest.mark.parametrize(
    ("single", "expected"), [(0, [0x1111_FFFF, 0x2222_2222]), (1, [0xFFFF, 0x2222_2222])]
)
def test_a_swap_writes_the_chosen_halves(units, single, expected):
    units.gprs[1, 4:6], words_of_line(units)[:] = (0x1111_1111, 0x2222_2222), 0xFFFF_FFFF
    units.run(0x63 << 24 | single << 22 | 0b1110 << 14 | 5 << 6)
    assert words_of_line(units).tolist() == [*expected, 0xFFFF_FFFF, 0xFFFF_FFFF]


def test_reg2flop_reaches_the_configuration_and_the_counters(units):
    units.gprs[1, 4:8] = 1, 2, 3, 0x0009_0004
    units.run(0x48 << 24 | 9 << 6 | 5)
    assert units.config[0, 72:76].tolist() == [1, 2, 3, 0x0009_0004]
    # The high half, to thread 2's packer, channel 1, Y.
    units.run(0x48 << 24 | 2 << 22 | 3 << 20 | 2 << 18 | 2 << 16 | 0b1_10_0_01 << 6 | 7)
    assert (units.adcs[2, 2, 1, 0, 1], units.adcs.sum()) == (9, 9)


def test_counters_wrap_and_return_to_their_marks(units):
    unpacker_1, y = 1 << 22, units.adcs[1, 1, 0, :, 1]
    units.run(0x50 << 24 | unpacker_1 | 1 << 18 | 0x1FFE, 0x52 << 24 | unpacker_1 | 5 << 9)
    assert y.tolist() == [3, 0x1FFE]
    units.run(0x53 << 24 | unpacker_1 | 1 << 9 | 0b10)
    assert y.tolist() == [0x1FFF, 0x1FFF]
    units.run(0x54 << 24 | unpacker_1 | 3 << 18 | 6 << 15 | 5 << 12 | 0b1000)
    assert units.adcs[2, 1, 1, 0].tolist() == [0, 0, 0, 6]


def move(units, direction, target):
    own = "THCON_SEC0_REG6_"
    names = ("Source_address", "Destination_address", "Buffer_size", "Transfer_direction")
    values = (LINE // 16, target // 16, 2, direction)
    return units.configure(**{own + name: value for name, value in zip(names, values, strict=True)}).run(
        0x40 << 24
    )


def test_the_mover_copies_and_clears(units):
    units.l1[LINE : LINE + 48] = 1
    assert move(units, 3, 0x400).l1[0x400:0x421].tolist() == [1] * 32 + [0]
    assert move(units, 1, 4 * 20).config[0, 20:29].tolist() == [0x0101_0101] * 8 + [0]
    assert move(units, 0, LINE).l1[LINE : LINE + 33].tolist() == [0] * 32 + [1]


def test_global_words_are_in_both_banks(units):
    units.store(CONFIG + 4 * SCRATCH, 5)
    units.store(CONFIG + 4 * 179, 6)
    assert units.config[1, [SCRATCH, 179]].tolist() == [5, 0]


def test_a_core_sees_two_banks_a_third_that_writes_both_and_the_threads_words(units):
    units.store(CONFIG + BANK_BYTES, 9)
    assert [units.load(CONFIG + bank * BANK_BYTES) for bank in (0, 1)] == [0, 9]
    units.store(CONFIG + 2 * BANK_BYTES + 4, 0x11223344)
    assert units.load(CONFIG + 6, 2) == units.load(CONFIG + BANK_BYTES + 6, 2) == 0x1122
    assert units.run(0xB2011234).load(CONFIG + 3 * BANK_BYTES + 4 * (68 + 1)) == 0x1234


def test_a_thread_chooses_its_bank(units):
    units.run(0xB2 << 24 | fields()["CFG_STATE_ID_StateID"][1] << 16 | 1, 0xB5F0AB00 | 20, 0xB1030000 | 20)
    assert [*units.config[:, 20], units.gprs[1, 3]] == [0, 0xA0_0000, 0xA0_0000]


def test_a_reset_clears_a_bank_but_for_its_global_words(units):
    units.config[0, [1, SCRATCH]] = 7
    assert units.run(0xB3010100 | STATE_RESET).config[0, 1] == 7  # RMWCIB does not reset
    units.store(CONFIG + 4 * STATE_RESET, 1)
    assert units.config[0, [1, SCRATCH]].tolist() == [0, 7]


def test_four_words_are_written_aligned(units):
    units.gprs[1, 4:8] = 1, 2, 3, 4
    assert units.run(0xB0058000 | 65).config[0, 64:68].tolist() == [1, 2, 3, 4]


def test_a_scratch_word_is_masked_and_rotated_into_place(units):
    units.config[0, [SCRATCH, 20]] = 0xFAB, 0x11111111
    assert units.run(0xB8 << 24 | 7 << 15 | 24 << 10 | 20).config[0, 20] == 0x1111AB11


@pytest.mark.parametrize(
    ("word", "reason"),
    [
        (0xB0 << 24 | 224, "undefined: WRCFG of word 224"),
        (0xB2 << 24 | 68 << 16, "undefined: SETC16 of word 68"),
        (0x67 << 24, "undefined: STOREREG of address 0xffb00000"),
        (0x5C << 24 | 2 << 18, "undefined: SHIFTDMAREG with mode 2"),
        (0x66 << 24, "limit: STOREIND to SrcA or SrcB"),
        (0x45 << 24 | 6 << 11 | 1 << 7, "limit: .* histogram"),
    ],
)
def test_what_is_undefined_or_not_modelled_is_named(units, word, reason):
    with pytest.raises(Stopped, match=reason):
        units.run(word)


@pytest.mark.parametrize(("offset", "size"), [(0, 2), (3 * BANK_BYTES, 4)])
def test_a_core_stores_only_whole_words_of_a_bank(units, offset, size):
    with pytest.raises(Stopped, match="undefined: a store"):
        units.store(CONFIG + offset, 1, size)
