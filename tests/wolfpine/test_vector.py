"""The vector unit gives Blackhole's values. Each fault is also shown on wolfpine's own unit."""

import numpy as np
import pytest
from framework.pe.tensix import backend as tensix
from framework.pe.tensix.backends.config import TensixBackendConfigurationUnit
from framework.pe.tensix.backends.vector import VectorUnit
from framework.pe.tensix.util import (
    TensixConfigurationConstants,
    TensixCoprocessorDiagnostics,
    TensixInstructionDecoder,
)

from ttprobe_wolfpine.server.fixes import vector
from ttprobe_wolfpine.server.fixes.vector.fma import multiply_add

ZERO, ONE, LANE_TIMES_TWO = 9, 10, 15
SIGN, INF, NAN, TRUE = 0x8000_0000, 0x7F80_0000, 0x7FC0_0000, 0xFFFF_FFFF


def f32(value):
    return int(np.float32(value).view(np.uint32))


def encode(name, operands):
    TensixInstructionDecoder.init()
    return TensixInstructionDecoder.tensix_instructions[f"SFP{name}"]["op_binary"] << 24 | operands


def op(name, vd=0, mode=0, vc=0, vb=0, va=0, imm=0):
    return encode(name, va << 16 | (vb | imm & 0xFFF) << 12 | vc << 8 | vd << 4 | mode)


def wide(name, vd, mode, imm=0):
    """Instructions with a 16-bit immediate or an address."""
    if name in ("CONFIG", "ADDI", "MULI"):
        return encode(name, imm << 8 | vd << 4 | mode)
    return encode(name, vd << 20 | mode << 16 | imm)


def lane_config(bits):
    return wide("CONFIG", 15, 1, bits)


def put(register, word):
    return [wide("LOADI", register, 8, word >> 16 & 0xFFFF), wide("LOADI", register, 10, word & 0xFFFF)]


ALL_ON = op("ENCC", mode=10, imm=3)
ALL_OFF = op("ENCC", mode=10, imm=1)
SHOW_ENABLED = [op("MOV", 0, 2, ZERO), wide("LOADI", 0, 2, 1)]
"""Register 0 becomes 1 in the enabled lanes and 0 in the others."""


class Core:
    def __init__(self):
        self.backend = tensix.TensixBackend(TensixCoprocessorDiagnostics(), 56, 68, blackhole=True)
        self.unit, self.dst = self.backend.vector_unit, self.backend.dst
        self.run(ALL_ON)

    def run(self, *program, **registers):
        for name, word in registers.items():
            self.run(*put(int(name[1]), word))
        for word in program:
            self.unit.next_instruction.append((word, 1))
            self.unit.clock_tick(0)
        return self

    def configure(self, key, value):
        fields = TensixConfigurationConstants
        self.backend.config_unit.setConfig(0, fields.get_addr32(key), value << fields.get_shamt(key))

    def __getitem__(self, register):
        if type(self.unit) is VectorUnit:
            return [self.unit.lregs[register][lane] for lane in range(32)]
        return self.unit.lanes.registers[register].ravel().tolist()


@pytest.fixture
def fix(monkeypatch):
    """`vector.apply`, undone after the test."""
    monkeypatch.setattr(tensix, "VectorUnit", VectorUnit)
    monkeypatch.setattr(TensixBackendConfigurationUnit, "setConfig", TensixBackendConfigurationUnit.setConfig)
    return vector.apply


@pytest.fixture
def core(fix):
    fix()
    return Core()


def computes(expected, *program, **registers):
    def check(core):
        assert core.run(*program, **registers)[0] == np.broadcast_to(expected, 32).tolist()

    return check


def loads(mode, held, expected, source_format=0, address=0):
    def check(core):
        core.configure("ALU_FORMAT_SPEC_REG1_SrcB", source_format)
        core.dst.dstBits[:4], core.dst.dstBits[8:12] = held >> 16 or held, held & 0xFFFF
        core.backend.getRWC(1).Dst = address
        assert core.run(wide("LOAD", 0, mode))[0] == [expected] * 32

    return check


def stores(mode, word, high, low=0, config=0, column=0):
    def check(core):
        expected = np.zeros((1024, 16))
        expected[:4, column::2], expected[8:12, column::2] = high, low
        core.run(lane_config(config), wide("STORE", 0, mode), r0=word)
        assert (core.dst.dstBits == expected).all()

    return check


def sorts(mode, config, first, second, swapped):
    def check(core):
        core.run(lane_config(config), op("SWAP", 0, mode, 1), r0=f32(first), r1=f32(second), r4=40, r5=50)
        expected = [f32(second), f32(first), 50, 40] if swapped else [f32(first), f32(second), 40, 50]
        assert [core[register][0] for register in (0, 1, 4, 5)] == expected

    return check


def draws_from_the_seed(core):
    # From zero, the feedback starts 1, 0, 1, 0: each new bit is the opposite of the last.
    assert core.run(op("MOV", 0, 8, 9), op("MOV", 0, 8, 9))[0] == [SIGN] * 32
    assert core.run(op("_STOCH_RND", 1, 1), op("MOV", 0, 8, 9))[0] == [0xA000_0000] * 32
    draws = []
    for seed in (7, 8, 7, 7):
        core.configure("PRNG_SEED_Seed_Val", seed)
        draws.append(core.run(op("MOV", 0, 8, 9))[0])
    assert draws[1] != draws[0] == draws[2] == draws[3]
    assert len(set(draws[0])) == 32


def rounds_stochastically(core):
    core.configure("PRNG_SEED_Seed_Val", 12345)
    core.run(r1=f32(2.25))
    results = [core.run(op("_STOCH_RND", 0, 2, 1) | 1 << 21)[0] for _ in range(64)]
    assert np.mean(results) == pytest.approx(2.25, abs=0.1)


LANES = np.arange(32)
FAULTS = {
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
    "toward zero, with silicon's flaw": computes(2, op("_STOCH_RND", 0, 2, 1) | 2 << 21, r1=f32(2) - 1),
    "register 11 starts as -1": computes(f32(-1), op("MOV", 0, 0, 11)),
    "register 12's default": computes(f32(1 / 512), wide("CONFIG", 12, 1), op("MOV", 0, 0, 12)),
    "configuration read back": computes(0x104, lane_config(0x104), op("MOV", 0, 8, 15)),
    "a template is not carried out": computes(3, op("SWAP", 12, 15, 0), r0=3),
    "random numbers": draws_from_the_seed,
    "stochastic rounding": rounds_stochastically,
}  # fmt: skip


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_wolfpine_is_fixed(fault, fix):
    unfixed = Core()
    with pytest.raises(Exception):  # noqa: B017 (it fails in many ways)
        FAULTS[fault](unfixed)
    fix()
    FAULTS[fault](Core())


KEPT = {
    "load fp32": loads(3, 0x407F_0001, f32(1.5) + 1),
    "load fp16": loads(1, 0x8000 | 512 << 5 | 15, f32(-1.5)),
    "store bf16 truncates": stores(2, f32(1.5) + 0xFFFF, 0x407F),
    "store fp16 saturates": stores(1, f32(1e9), 0x7FFF),
    "store int32 keeps small values": stores(4, 5, 0, 5),
    "swap in order": sorts(1, 0x4, -3, 2, swapped=False),
    "rows of a swap": computes(np.where(LANES // 8 == 1, 1, 2), op("SWAP", 0, 6, 1), r0=1, r1=2),
    "transpose": computes(LANES // 8 + 1, op("TRANSP"), r0=1, r1=2, r2=3, r3=4),
    "rotate": computes(2 * np.roll(LANES.reshape(4, 8), 1, 1).ravel(), op("SHFT2", 0, 3, LANE_TIMES_TWO)),
    "else": computes(LANES != 0, op("PUSHC"), op("SETCC", 0, 6, LANE_TIMES_TWO), op("COMPC"), *SHOW_ENABLED),
    "disabled lanes": computes(3, ALL_OFF, op("NOT", 0, 0, 0), r0=3),
    "masked rows": computes(LANES >= 8, lane_config(1 << 12), *SHOW_ENABLED),
    "arithmetic shift": computes(TRUE - 1, op("SHFT", 0, 7, 1, imm=-2), r1=-8),
    "bf16 ties go away from zero": computes(0x3F81_0000, op("_STOCH_RND", 0, 1, 1), r1=0x3F80_8000),
    "int8 saturates": computes(SIGN | 127, op("_STOCH_RND", 0, 3, 1), r1=f32(-300)),
    "cast ties go to even": computes(f32(-(2**24)), op("CAST", 0, 0, 1), r1=SIGN | 2**24 + 1),
    "table": computes(f32(-7), op("LUTFP32", 0, 4), r1=f32(4), r5=f32(1), r3=f32(-1.5)),
}


@pytest.mark.parametrize("case", KEPT)
def test_what_wolfpine_had_right_is_kept(case, fix):
    KEPT[case](Core())
    fix()
    KEPT[case](Core())


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ([wide("LOADMACRO", 0, 0)], "SFPLOADMACRO"),
        ([wide("LOAD", 0, 10)], "SFPLOAD with mode 10"),
        ([op("ARECIP", 0, 2)], "SFPARECIP with mode 2"),
        ([op("MUL24", vc=ONE)], "third operand"),
        ([op("POPC")], "empty stack"),
        ([op("PUSHC")] * 9, "more than 8 deep"),
        ([lane_config(4), op("MOV", 4)], "SFPMOV with a result in register 4"),
    ],
)
def test_what_is_undefined_or_not_modelled_is_named(program, reason, core):
    with pytest.raises(NotImplementedError, match=reason):
        core.run(*program)


def test_the_matrix_unit_sees_the_lane_configuration(core):
    assert core.run(lane_config(2 << 9)).unit.laneConfigValue(3, VectorUnit.BLOCK_DEST_MOV) == 2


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
    ],
)
def test_multiply_add_at_its_edges(a, b, c, expected):
    assert multiply_add(*np.array([[a], [b], [c]], np.uint32)).tolist() == [expected]


def test_a_lone_multiply_or_add_is_ieee():
    a, b = np.random.default_rng(0).normal(size=(2, 4096)).astype(np.float32)
    words = np.array([a, b, np.zeros_like(a), np.ones_like(a)]).view(np.uint32)
    assert (multiply_add(words[0], words[1], words[2]).view(np.float32) == a * b).all()
    assert (multiply_add(words[0], words[3], words[1]).view(np.float32) == a + b).all()
