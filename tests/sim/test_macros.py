"""SFPLOADMACRO: what it schedules, and in which cycle that runs."""

import numpy as np
import pytest

from sim.units import NOP, Stopped, Units
from sim.vector_words import LANE_TIMES_TWO, ONE, ZERO, f32, op, put, wide

INT32, SFPNOP = 4, op("NOP")
STORE, TEMPLATE = 3, 4
STAGED, AS_VB = 0x40, 0x80
COUNT_INSTRUCTIONS = 0xF00
ADD_ONE = op("IADD", 12, 5, imm=1)


def step(instruction, delay=0, flags=0):
    return flags | delay << 3 | instruction


def prepared(*templates, simple=0, mad=0, rounding=0, store=0, misc=0, value=5):
    """Units with that as macro 0, and with `value` in all of Dst. Macro 1 only loads."""
    units = Units().run(*put(0, value), *(wide("STORE", 0, INT32, address) for address in range(0, 16, 2)))
    sequence = store << 24 | rounding << 16 | mad << 8 | simple
    units.run(*templates, *put(0, sequence), wide("CONFIG", 4, 0), wide("CONFIG", 8, 1, misc | INT32))
    return units.run(*put(0, 0))


def macro(register=0, address=0, index=0):
    return wide("LOADMACRO", index << 2 | register & 3, INT32, address | register >> 2)


def stored(units, address=0):
    return units.run(wide("LOAD", 7, INT32, address)).lregs[7, 0]


def copy_to(register, source=0):
    """On the MAD sub-unit, so that the simple one stays free."""
    return op("MUL24", register, vc=ZERO, vb=source, va=6)


@pytest.mark.parametrize("delay", range(4))
def test_a_result_is_there_from_the_cycle_after_its_delay(delay):
    units = prepared(ADD_ONE, simple=step(TEMPLATE, delay))
    units.lregs[6] = 1
    units.run(macro(), *(copy_to(register) for register in range(1, 6)))
    assert units.lregs[1:6, 0].tolist() == [5] * (delay + 1) + [6] * (4 - delay)


def test_a_stream_of_macros_takes_a_cycle_each_and_stores_where_each_loaded():
    units = prepared(ADD_ONE, simple=step(TEMPLATE, 0, STAGED), store=step(STORE, 1, STAGED))
    for index in range(8):
        units.run(*put(1, 10 * index), wide("STORE", 1, INT32, 2 * index))
    units.configure(ADDR_MOD_DST_SEC0_DestIncr=2)
    start = units.cycles
    assert units.run(*[macro()] * 8).cycles - start == 8 + 2
    units.configure(ADDR_MOD_DST_SEC0_DestIncr=0).rwcs[:] = 0
    assert [stored(units, 2 * index) for index in range(8)] == [10 * index + 1 for index in range(8)]


@pytest.mark.parametrize(("delay", "expected"), [(1, 3), (2, 10)])
def test_nothing_waits_for_a_scheduled_multiply(delay, expected):
    square_and_add_one = op("MAD", 12, va=0, vc=ONE)
    units = prepared(square_and_add_one, mad=step(TEMPLATE, 0, AS_VB), store=step(STORE, delay), value=f32(3))
    assert stored(units.run(macro())) == f32(expected)


def test_a_scheduled_swap_takes_its_other_operand_from_the_template():
    units = prepared(op("SWAP", 12, 9, vc=2), simple=step(TEMPLATE, 0, AS_VB), store=step(STORE, 2))
    units.lregs[2] = np.arange(32)
    assert units.run(macro()).run(wide("LOAD", 7, INT32)).lregs[7].tolist() == [5] * 5 + [*range(5, 32)]
    assert units.lregs[2].tolist() == [*range(5)] + [5] * 27


def test_a_load_wins_over_the_second_cycle_of_a_swap():
    units = prepared(op("SWAP", 12, 0, vc=2), simple=step(TEMPLATE, 0, AS_VB))
    units.run(*put(2, 8), macro(), SFPNOP, wide("LOADI", 0, 2, 77))
    assert units.lregs[[0, 2], 0].tolist() == [77, 5]


def test_a_load_beside_a_scheduled_comparison_sees_the_old_flags():
    units = prepared(op("SETCC", 12, 6), simple=step(TEMPLATE))
    units.run(macro(), wide("LOADI", 1, 2, 1), wide("LOADI", 2, 2, 1))
    assert units.lregs[1:3, 0].tolist() == [1, 0]


def test_a_delay_in_instructions_waits_for_them():
    units = prepared(ADD_ONE, simple=step(TEMPLATE, 2), misc=COUNT_INSTRUCTIONS)
    units.run(macro(), SFPNOP, *[NOP] * 9)
    assert (units.lregs[0, 0], units.report.vector_is_busy) == (5, True)
    units.run(SFPNOP)
    assert (units.lregs[0, 0], units.report.vector_is_busy) == (6, False)


def test_an_issued_instruction_is_lost_if_its_sub_unit_is_taken():
    units = prepared(ADD_ONE, simple=step(TEMPLATE))
    units.run(macro(), op("MOV", 1, 0, ONE), op("MOV", 2, 0, ONE))
    assert units.lregs[:3, 0].tolist() == [6, 0, f32(1)]


def test_a_later_macro_cancels_what_was_due_at_its_own_delay():
    units = prepared(ADD_ONE, simple=step(TEMPLATE, 3))
    units.run(wide("CONFIG", 5, 1, step(0, 2)), macro(), macro(1, index=1))
    assert units.lregs[0, 0] == 5


def test_the_address_gives_the_registers_top_bit():
    assert prepared().run(macro(5)).lregs[:8, 0].tolist() == [0, 0, 0, 0, 0, 5, 0, 0]


def test_the_configuration_can_be_read_back():
    units = prepared(ADD_ONE, simple=step(TEMPLATE, 1))
    units.run(op("MOV", 1, 8, 0), op("MOV", 2, 8, 4), op("MOV", 3, 8, 8))
    assert units.lregs[1:4, 31].tolist() == [ADD_ONE, step(TEMPLATE, 1), INT32]


@pytest.mark.parametrize(
    ("sequence", "before", "reason"),
    [
        ({"simple": 1}, [], "undefined: SFPLOADMACRO with the reserved instruction"),
        ({"store": TEMPLATE}, [], "undefined: SFPLOADMACRO with another instruction in its store's place"),
        ({"simple": TEMPLATE, "rounding": TEMPLATE + 1}, [], "undefined: SFPIADD and SFPSHFT2 in one cycle"),
        ({}, [op("MOV", 0, 0, LANE_TIMES_TWO), wide("CONFIG", 6, 0)], "limit: .* differ between lanes"),
    ],
)
def test_what_is_undefined_or_not_modelled_is_named(sequence, before, reason):
    units = prepared(ADD_ONE, op("SHFT2", 13, 6), **sequence)
    with pytest.raises(Stopped, match=reason):
        units.run(*before, macro())
