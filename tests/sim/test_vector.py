"""What each vector instruction computes, and when its result can be read."""

import numpy as np
import pytest

from sim.units import NOP, Stopped, Units
from sim.vector_words import INF, LANE_TIMES_TWO, LANES, NAN, ONE, SIGN, TRUE, ZERO, f32, holding, op, wide

ALL_OFF = op("ENCC", mode=10, imm=1)
SHOW_ENABLED = [op("MOV", 0, 2, ZERO), wide("LOADI", 0, 2, 1)]
"""Register 0 becomes 1 in the enabled lanes and 0 in the others."""
DRAW = op("MOV", 0, 8, 9)


def lane_config(bits):
    return wide("CONFIG", 15, 1, bits)


def computes(expected, *program, **registers):
    def check():
        assert holding(**registers).run(*program).lregs[0].tolist() == np.broadcast_to(expected, 32).tolist()

    return check


def loads(mode, held, expected, source_format=0, address=0):
    def check():
        units = Units().configure(ALU_FORMAT_SPEC_REG1_SrcB=source_format, DEST_REGW_BASE_Base=address)
        units.dst[:4], units.dst[8:12], units.dst_is_valid[:] = held >> 16 or held, held & 0xFFFF, True
        assert units.run(wide("LOAD", 0, mode)).lregs[0].tolist() == [expected] * 32

    return check


def stores(mode, word, high, low=0, config=0, column=0):
    def check():
        expected = np.zeros((1024, 16))
        expected[:4, column::2], expected[8:12, column::2] = high, low
        units = holding(r0=word).run(lane_config(config), wide("STORE", 0, mode))
        assert (units.dst == expected).all()

    return check


def sorts(mode, config, first, second, swapped):
    def check():
        units = holding(r0=f32(first), r1=f32(second), r4=40, r5=50)
        units.run(lane_config(config), op("SWAP", 0, mode, 1))
        expected = [f32(second), f32(first), 50, 40] if swapped else [f32(first), f32(second), 40, 50]
        assert units.lregs[[0, 1, 4, 5], 0].tolist() == expected

    return check


CASES = {
    "load uint16": loads(6, 0x8001, 0x8001),
    "load low 16": loads(9, 0x8001, 0x8001),
    "load high 16": loads(7, 0x8001, 0x8001_0000),
    "load int16": loads(8, 0x8005, SIGN | 5),
    "load int8 up to 255": loads(5, 200 << 5, 200),
    "load mode 13 unconverted": loads(13, 0x8000 | 300 << 5, SIGN | 300),
    "load mode 12 unconverted": loads(12, SIGN | 5, SIGN | 5),
    "load after bfloat8_b": loads(0, 0x407F, f32(1.5), source_format=6),
    "load after bfloat4_b": loads(0, 0x407F, f32(1.5), source_format=7),
    "address wraps": loads(2, 0x407F, f32(1.5), address=1024),
    "store mode 12 unconverted": stores(12, TRUE - 1, 0xFFFF, 0xFFFE),
    "store mode 13 unconverted": stores(13, SIGN | 5, 0x8000 | 5 << 5 | 16),
    "store halves swapped": stores(9, 0x1234_5678, 0x5678, 0x1234),
    "store fp32 flushes denormals": stores(3, SIGN | 5, 0x8000),
    "store blocked": stores(6, 5, 0, config=1 << 4),
    "store to odd columns": stores(6, 5, 5, config=1 << 7, column=1),
    "swap takes indices along": sorts(1, 0x4, 2, -3, swapped=True),
    "swap reversed": sorts(1, 0x104, -3, 2, swapped=True),
    "swap of a tie": sorts(9, 0x4, 2, 2, swapped=True),
    "leading zeros": computes(27, op("LZ", 0, 4, 1), r1=SIGN | 16),
    "leading zeros set flags": computes(LANES != 0, op("LZ", 1, 2, LANE_TIMES_TWO), *SHOW_ENABLED),
    "high half of a product": computes(15 << 17, op("MUL24", 0, 1, ZERO, 1, 2), r1=3 << 20, r2=5 << 20),
    "add with the one second": computes(f32(5), op("ADD", 0, 0, 2, ONE, 1), r1=f32(2), r2=f32(3)),
    "add immediate negated": computes(f32(-2), wide("ADDI", 0, 2, 0x3F80), r0=f32(3)),
    "each lane's own target": computes(
        np.where(LANES % 8 == 0, f32(1), 0), op("MOV", 7, 0, LANE_TIMES_TWO), op("MAD", 1, 8, ZERO, ONE, ONE)
    ),
    "and with register 0": computes(8, op("AND", 2, 1, 1, 0), op("MOV", 0, 0, 2), r0=12, r1=10, r2=3),
    "integer add only inverts flags": computes(0, op("IADD", 1, 12, ZERO), *SHOW_ENABLED),
    "compare to register and flags": computes(TRUE, op("GT", 0, 9, 1), r0=f32(-1), r1=f32(-2)),
    "compare into the stack": computes(
        LANES == 0, op("PUSHC"), op("MOV", 1, 0, LANE_TIMES_TWO), op("LE", 1, 2, ZERO),
        op("POPC"), *SHOW_ENABLED,
    ),
    "push replaces the top": computes(
        0, op("PUSHC"), op("PUSHC"), op("PUSHC", mode=15), op("POPC"), *SHOW_ENABLED
    ),
    "shift by an immediate": computes(0x30, op("SHFT2", 0, 6, imm=4), r4=3),
    "registers move down": computes(7, op("SHFT2", 0, 0), r1=7),
    "rows move up": computes(
        np.where(LANES < 24, 2 * LANES + 16, 0), op("MOV", 0, 0, LANE_TIMES_TWO), op("SHFT2", 0, 1),
        op("MOV", 0, 0, 3),
    ),
    "conditional reciprocal": computes(f32(0.99609375), op("ARECIP", 0, 1, 1, 1), r1=f32(-1)),
    "cast mode 2 is the absolute value": computes(5, op("CAST", 0, 2, 1), r1=-5),
    "toward zero, with silicon's flaw": computes(2, op("STOCHRND", 0, 2, 1) | 2 << 21, r1=f32(2) - 1),
    "register 11 starts as -1": computes(f32(-1), op("MOV", 0, 0, 11)),
    "register 12's default": computes(f32(1 / 512), wide("CONFIG", 12, 1), op("MOV", 0, 0, 12)),
    "configuration read back": computes(0x104, lane_config(0x104), op("MOV", 0, 8, 15)),
    "a template is not carried out": computes(3, op("SWAP", 12, 15, 0), r0=3),
    "load fp32": loads(3, 0x407F_0001, f32(1.5) + 1),
    "load fp16": loads(1, 0x8000 | 512 << 5 | 15, f32(-1.5)),
    "store bf16 truncates": stores(2, f32(1.5) + 0xFFFF, 0x407F),
    "store fp16 saturates": stores(1, f32(1e9), 0x7FFF),
    "store int32 keeps small values": stores(4, 5, 0, 5),
    "swap in mode 15, as typecast has it": sorts(15, 0x4, -3, 2, swapped=True),
    "swap in order": sorts(1, 0x4, -3, 2, swapped=False),
    "rows of a swap": computes(np.where(LANES // 8 == 1, 1, 2), op("SWAP", 0, 6, 1), r0=1, r1=2),
    "transpose": computes(LANES // 8 + 1, op("TRANSP"), r0=1, r1=2, r2=3, r3=4),
    "rotate": computes(2 * np.roll(LANES.reshape(4, 8), 1, 1).ravel(), op("SHFT2", 0, 3, LANE_TIMES_TWO)),
    "else": computes(LANES != 0, op("PUSHC"), op("SETCC", 0, 6, LANE_TIMES_TWO), op("COMPC"), *SHOW_ENABLED),
    "disabled lanes": computes(3, ALL_OFF, op("NOT", 0, 0, 0), r0=3),
    "masked rows": computes(LANES >= 8, lane_config(1 << 12), *SHOW_ENABLED),
    "arithmetic shift": computes(TRUE - 1, op("SHFT", 0, 7, 1, imm=-2), r1=-8),
    "bf16 ties go away from zero": computes(0x3F81_0000, op("STOCHRND", 0, 1, 1), r1=0x3F80_8000),
    "int8 saturates": computes(SIGN | 127, op("STOCHRND", 0, 3, 1), r1=f32(-300)),
    "cast ties go to even": computes(f32(-(2**24)), op("CAST", 0, 0, 1), r1=SIGN | 2**24 + 1),
    "table": computes(f32(-7), op("LUTFP32", 0, 4), r1=f32(4), r5=f32(1), r3=f32(-1.5)),
    "table of six": computes(
        f32(13), op("LUTFP32", 0, 2), r2=0x4400_3C00, r6=0x3C00_4000, r3=f32(3)
    ),
    "exponential": computes(f32(-2.703125), op("ARECIP", 0, 2, 1), r1=f32(-1)),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_values(case):
    CASES[case]()


def test_approximations_are_as_close_as_documented():
    inputs = (np.arange(0x3C00, 0x4000, dtype=np.uint32) << 16 | 0x8000).reshape(-1, 32)
    units, results = Units(), []
    for units.lregs[0] in inputs:
        results.append(units.run(op("ARECIP", 1, 0, 0), op("ARECIP", 2, 2, 0)).lregs[1:3].copy())
    (reciprocals, powers), x = np.array(results).view(np.float32).swapaxes(0, 1), inputs.view(np.float32)
    assert 0.9944 < (reciprocals * x).min() < (reciprocals * x).max() < 1.0054
    assert 0.9922 < (powers / np.exp(x)).min() < (powers / np.exp(x)).max() < 1.016


def test_mode_10_is_a_stack_that_heeds_no_flags():
    units = holding(r0=LANES, r1=SIGN | 7).configure(SFPU_STACK_Incr=2, DEST_SP_BASE_Base=64)
    units.run(ALL_OFF, wide("STORE", 0, 10), wide("STORE", 1, 10), wide("LOAD", 2, 10), wide("LOAD", 3, 10))
    assert units.lregs[2:4].tolist() == [[SIGN | 7] * 32, LANES.tolist()]
    assert np.flatnonzero(units.dst_is_valid).tolist() == [128, 129, 130, 131]


def test_a_cleared_row_loads_as_zero():
    units = holding(r0=5)
    units.dst[:4], units.dst_is_valid[:4] = 9, [True, False, True, False]
    assert units.run(wide("LOAD", 0, 6)).lregs[0, ::8].tolist() == [9, 0, 9, 0]


def test_random_numbers_follow_from_the_seed():
    units = Units()
    # From zero, the feedback starts 1, 0, 1, 0: each new bit is the opposite of the last.
    assert units.run(DRAW, DRAW).lregs[0].tolist() == [SIGN] * 32
    assert units.run(op("STOCHRND", 1, 1), DRAW).lregs[0].tolist() == [0xA000_0000] * 32
    draws = [units.configure(PRNG_SEED_Seed_Val=seed).run(DRAW).lregs[0].tolist() for seed in (7, 8, 7, 7)]
    assert draws[1] != draws[0] == draws[2] == draws[3]
    assert len(set(draws[0])) == 32


def test_stochastic_rounding_keeps_the_mean():
    units = holding(r1=f32(2.25)).configure(PRNG_SEED_Seed_Val=12345)
    results = [units.run(op("STOCHRND", 0, 2, 1) | 1 << 21).lregs[0].copy() for _ in range(64)]
    assert np.mean(results) == pytest.approx(2.25, abs=0.1)


def multiply_add(a, b, c):
    return holding(r0=a, r1=b, r2=c).run(op("MAD", 3, va=0, vb=1, vc=2)).lregs[3].copy()


@pytest.mark.parametrize(
    ("a", "b", "c", "expected"),
    [
        (f32(2), f32(3), f32(-6), 0),
        (SIGN, f32(3), SIGN, SIGN),
        (5, f32(2.0**127), f32(2.0**-100), f32(2.0**-100)),  # a denormal is zero
        (f32(-(2.0**-100)), f32(2.0**-27), 0, SIGN),
        (INF, 0, f32(1), NAN),
        (INF, f32(1), SIGN | INF, NAN),
        (f32(2.0**127), f32(2), f32(-(2.0**127)), INF),  # the product overflows by itself
        # (1 + 2^-23)^2 - (1 + 2^-22) is 2^-46, which survives only as the product's last bit.
        (f32(1) + 1, f32(1) + 1, SIGN | f32(1) + 2, f32(2.0**-26)),
        (f32(2.0**-63), f32(2.0**-63) - 1, 0, f32(2.0**-126)),  # all ones round up to the least normal
    ],
)
def test_multiply_add_at_its_edges(a, b, c, expected):
    assert multiply_add(a, b, c).tolist() == [expected] * 32


def test_a_lone_multiply_or_add_is_ieee():
    for a, b in np.random.default_rng(0).normal(size=(32, 2, 32)).astype(np.float32):
        x, y = a.view(np.uint32), b.view(np.uint32)
        assert (multiply_add(x, y, 0).view(np.float32) == a * b).all()
        assert (multiply_add(x, f32(1), y).view(np.float32) == a + b).all()


ONE_TO_R1 = op("MAD", 1, va=ONE, vb=ONE, vc=ZERO)


@pytest.mark.parametrize(
    ("program", "cycles"),
    [
        ([ONE_TO_R1, op("MOV", 0, 0, 1)], 3),
        ([ONE_TO_R1, op("MOV", 0, 0, 2)], 2),
        ([ONE_TO_R1, NOP, op("MOV", 0, 0, 1)], 3),
        ([ONE_TO_R1, wide("STORE", 1, 2)], 3),
        ([op("SWAP", 0, 1, 1), wide("LOADI", 5, 0)], 3),
        ([op("SWAP", 0, 1, 1), op("NOP")], 2),
        ([op("SHFT2", 0, 3, 1), wide("LOADI", 5, 0)], 3),
    ],
)
def test_an_instruction_waits_for_a_result_that_takes_two_cycles(program, cycles):
    assert Units().run(*program).cycles == cycles


@pytest.mark.parametrize(
    ("reader", "new", "old"),
    [
        (op("AND", 0, 1, vc=ONE, vb=1), f32(1), 0),
        (op("SHFT2", 0, 3, 1), f32(1), 7),
        (op("SHFT2", 0, 5, vc=ZERO, vb=1), f32(1), 7),
    ],
)
def test_a_read_that_silicon_does_not_wait_for_needs_its_nop(reader, new, old):
    assert holding(r1=7).run(ONE_TO_R1, op("NOP"), reader).lregs[0, 0] == new
    assert holding(r1=7).run(ONE_TO_R1, reader).lregs[0, 0] == old


def test_a_swap_right_after_a_multiply_compares_the_old_value_and_moves_the_new():
    units = holding(r0=f32(2), r1=f32(3)).run(ONE_TO_R1, op("SWAP", 1, 1, 0))
    assert units.lregs[:2, 0].tolist() == [f32(1), f32(2)]


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ([op("MUL24", vc=ONE)], "limit: SFPMUL24 with a third operand"),
        ([op("CAST", mode=4)], "limit: SFPCAST with mode 4"),
        ([op("POPC")], "undefined: SFPPOPC with an empty stack"),
        ([op("PUSHC")] * 9, "undefined: .* more than 8 deep"),
        ([lane_config(4), op("MOV", 4)], "limit: SFPMOV with a result in register 4"),
    ],
)
def test_what_is_undefined_or_not_modelled_is_named(program, reason):
    with pytest.raises(Stopped, match=reason):
        Units().run(*program)
