"""Each case holds on our matrix unit, and not on wolfpine's own."""

import struct

import numpy as np
import pytest

pytest.importorskip("framework")

from framework.pe.tensix import backend
from framework.pe.tensix.backends.backend_base import DataFormat as Format
from framework.pe.tensix.util import TensixConfigurationConstants as Fields
from framework.pe.tensix.util import TensixCoprocessorDiagnostics

from ttprobe_wolfpine.server.fixes import matrix
from ttprobe_wolfpine.server.fixes.matrix import floats
from ttprobe_wolfpine.server.fixes.matrix.formats import Formats, Style
from ttprobe_wolfpine.server.shortcuts import multiplying

MOVD2B, ZEROACC, ZEROSRC, MOVA2D, SHIFTXB = (code << 24 for code in (0x0A, 0x10, 0x11, 0x12, 0x18))
MVMUL, ELWMUL, ELWADD, DOTPV, ELWSUB = (code << 24 for code in (0x26, 0x27, 0x28, 0x29, 0x30))
GMPOOL, INCRWC, MOVDBGA2D = 0x33080000, 0x38 << 24, 0x09 << 24
FP32_DST, INTEGERS = "ALU_ACC_CTRL_Fp32_enabled", "ALU_ACC_CTRL_INT8_math_enabled"
NO_ZERO_FLAGS = "ALU_ACC_CTRL_Zero_Flag_disabled_src"


def ieee(value):
    return struct.unpack("I", struct.pack("f", value))[0]


def source(value):
    bits = ieee(value)
    return bits >> 31 << 18 | (bits >> 13 & 1023) << 8 | bits >> 23 & 255


def integer(value):
    return (value < 0) << 18 | abs(value) << 8 | 16


def in_dst(bits):
    return bits & 0x8000FFFF | (bits >> 16 & 127) << 24 | (bits >> 23 & 255) << 16


def bf16(value):
    return in_dst(ieee(value)) >> 16


class Core:
    def __init__(self, a=0, b=0, formats=(Format.BF16, Format.BF16), *switches):
        self.backend = backend.TensixBackend(TensixCoprocessorDiagnostics(), 56, 68, blackhole=True)
        self.a, self.b, self.dst = self.backend.srcA[0], self.backend.srcB[0], self.backend.dst
        self.a.data[:], self.b.data[:] = a, b
        self.a.dataFormat, self.b.dataFormat = formats
        for name in switches:
            self.backend.config_unit.config[0][Fields.get_addr32(name)] |= Fields.get_mask(name)

    def set(self, name, value):
        self.backend.config_unit.threadConfig[1][Fields.get_addr32(name)] |= value << Fields.get_shamt(name)
        return self

    def run(self, *words):
        for word in words:
            self.backend.matrix_unit.next_instruction.append((word, 1))
            self.backend.matrix_unit.clock_tick(0)
        return self

    def narrow(self, row=0):
        return self.dst.getDst16b(row, 0)

    def wide(self, row=0):
        return self.dst.getDst32b(row, 0)


def integer_core(a, b):
    return Core(integer(a), integer(b), (Format.INT8, Format.INT8), INTEGERS)


def block_formats_have_eight_bits_of_exponent():
    for kind in (Format.BFP8_b, Format.BFP4_b, Format.BFP2_b):
        assert Core(source(1.5), source(2.0), (kind, kind)).run(ELWADD).narrow() == bf16(3.5)


def each_source_has_its_own_format():
    core = Core(source(1.0), source(1 + 2**-10), (Format.BF16, Format.TF32), FP32_DST)
    assert core.run(ELWADD).wide() == in_dst(ieee(2 + 2**-10))


def a_copy_goes_by_the_format_that_was_unpacked():
    core = Core(source(1 + 2**-10), 0, (Format.TF32, Format.TF32), FP32_DST)
    assert core.run(MOVA2D).wide() == in_dst(ieee(1 + 2**-10))


def a_copy_for_debugging_is_a_copy():
    assert Core(source(3.0)).run(MOVDBGA2D).narrow() == bf16(3.0)


def bfloat8_moves_from_dst_whole():
    core = Core(0, 0, (Format.BFP8_b, Format.BFP8_b))
    core.dst.setDst16b(0, 0, bf16(-2.5))
    assert core.run(MOVD2B).b[0, 0] == source(-2.5)


def the_maximum_of_bfloat8_compares_whole_exponents():
    core = Core(source(1.0), source(1.0), (Format.BFP8_b, Format.BF16))
    core.a[5, 0] = source(2.0)
    assert core.run(ZEROACC | 3 << 19, GMPOOL).narrow() == bf16(2.0)


def the_maximum_of_integers():
    core = integer_core(-9, 1)
    core.a[5, 0] = integer(-4)
    assert core.run(ZEROACC | 3 << 19, GMPOOL).wide() == 1 << 31 | 4


def integers_are_a_sign_and_a_magnitude():
    assert integer_core(3, 500).run(ELWSUB).wide() == 1 << 31 | 497


def four_phases_make_an_exact_product_of_integers():
    for word, terms in ((ELWMUL, 1), (MVMUL, 16)):
        core = integer_core(-201, 99).set("ADDR_MOD_DST_SEC0_FidelityIncr", 1)
        assert core.run(*[word] * 4).wide() == in_dst(1 << 31 | terms * 201 * 99)


def integers_saturate():
    core = integer_core(5, 5)
    core.dst.setDst32b(0, 0, in_dst(2**31 - 3))
    assert core.run(ELWADD | 1 << 21).wide() == 2**31 - 1


def float16_rounds_ties_up_and_saturates():
    formats = (Format.FP16, Format.FP16)
    assert Core(15, 4, formats).run(ELWADD).narrow() == 1 << 5 | 15  # 1 + 2**-11 gives 1 + 2**-10
    assert Core(30, 30, formats).run(ELWMUL).narrow() == 0x7FFF


def a_later_phase_scales_a_sum():
    core = Core(source(1.0), source(3.0)).set("FIDELITY_BASE_Phase", 1)
    assert core.run(ELWADD).narrow() == bf16(4 / 32)


def without_zero_flags_the_lowest_exponent_of_srcb_counts():
    core = Core(source(2.0**100), 0, (Format.BF16, Format.BF16), NO_ZERO_FLAGS)
    assert core.run(ELWMUL).narrow() == bf16(2.0**-27)


def dotpv_fills_eight_rows():
    assert Core(source(1.0), source(2.0)).run(DOTPV).narrow(7) == bf16(32.0)


def a_product_starts_at_a_face_of_srca():
    core = Core(source(1.0), source(1.0))
    core.a.data[16:] = 0
    assert core.run(INCRWC | 8 << 6, MVMUL).narrow() == bf16(16.0)


def one_row_of_srcb_gives_every_other_row():
    core = Core(source(1.0), source(2.0)).run(MVMUL | 1 << 19)
    assert [core.narrow(row) for row in range(8)] == [bf16(32.0), 0] * 4


def counters_wrap():
    core = Core().set("ADDR_MOD_DST_SEC0_DestIncr", 1024 - 8).set("ADDR_MOD_AB_SEC0_SrcBIncr", 60)
    counters = core.run(INCRWC | 8 << 14, MOVA2D, INCRWC | 8 << 10).backend.rwc[1]
    assert (counters.Dst, counters.SrcB) == (0, 4)


def clearing_dst_only_flags_it():
    core = Core()
    core.dst.setDst32b(0, 0, 77)
    face = ZEROACC | 1 << 19 | 1 << 18
    assert core.run(face).wide() == 0
    assert core.run(face | 1 << 17).wide() == 77


def srca_clears_to_the_lowest_value():
    assert (Core().run(ZEROSRC | 1 << 4 | 1 << 3 | 1).a.data == 0x7FFFF).all()


def a_row_of_srcb_rotates():
    assert list(Core(0, np.arange(16)).run(SHIFTXB | 3).b.data[3]) == [*range(1, 16), 0]


def what_is_not_modelled_is_named():
    for switch, words in (("ALU_ROUNDING_MODE_Fpu_srnd_en", "stochastic"), (NO_ZERO_FLAGS, "zero flags")):
        with pytest.raises(NotImplementedError, match=f"MVMUL .*{words}"):
            Core(0, 0, (Format.BF16, Format.BF16), switch).run(MVMUL)


CASES = [
    block_formats_have_eight_bits_of_exponent,
    each_source_has_its_own_format,
    a_copy_goes_by_the_format_that_was_unpacked,
    a_copy_for_debugging_is_a_copy,
    bfloat8_moves_from_dst_whole,
    the_maximum_of_bfloat8_compares_whole_exponents,
    the_maximum_of_integers,
    integers_are_a_sign_and_a_magnitude,
    four_phases_make_an_exact_product_of_integers,
    integers_saturate,
    float16_rounds_ties_up_and_saturates,
    a_later_phase_scales_a_sum,
    without_zero_flags_the_lowest_exponent_of_srcb_counts,
    dotpv_fills_eight_rows,
    a_product_starts_at_a_face_of_srca,
    one_row_of_srcb_gives_every_other_row,
    counters_wrap,
    clearing_dst_only_flags_it,
    srca_clears_to_the_lowest_value,
    a_row_of_srcb_rotates,
    what_is_not_modelled_is_named,
]


def install(monkeypatch):
    for name in ("MatrixUnit", "RWC"):
        monkeypatch.setattr(backend, name, getattr(backend, name))
    matrix.apply()


@pytest.mark.filterwarnings("ignore:NumPy will stop")  # wolfpine's own ZEROSRC
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_a_case_holds_only_with_the_fix(case, monkeypatch):
    with pytest.raises((Exception, pytest.fail.Exception)):
        case()
    install(monkeypatch)
    case()


def random_source(rng, rows, lowest, highest):
    exponents = rng.integers(lowest, highest, (rows, 16)) * (rng.random((rows, 16)) < 0.9)
    return (rng.integers(0, 2048, (rows, 16)) << 8 | exponents).astype(np.uint32)


@pytest.mark.parametrize("switches", [(), (FP32_DST,)])
@pytest.mark.parametrize("exponents", [(120, 132), (58, 68), (1, 256)])
def test_arithmetic_that_wolfpine_has_right_keeps_its_bits(switches, exponents, monkeypatch):
    def results():
        rng = np.random.default_rng(0)
        a, b = (random_source(rng, 64, *exponents) for _ in range(2))
        core = Core(a, b, (Format.TF32, Format.TF32), *switches).set("ADDR_MOD_DST_SEC0_FidelityIncr", 1)
        core.run(*[MVMUL] * 4, *[ELWMUL | 8] * 4, ELWSUB | 1 << 21 | 1 << 14, ELWADD | 3 << 19 | 16)
        return core.dst.dstBits

    theirs = results()
    install(monkeypatch)
    assert theirs.any()
    assert np.array_equal(results(), theirs)


@pytest.mark.slow
def test_the_compiled_arithmetic_takes_over_with_the_same_bits(monkeypatch):
    pytest.importorskip("numba")
    plain = floats.dot, floats.accumulate
    for name in ("dot", "accumulate"):
        monkeypatch.setattr(floats, name, getattr(floats, name))
    monkeypatch.setattr(multiplying, "_INSTRUCTIONS_BEFORE_LOADING", 1)
    multiplying.apply()
    rng = np.random.default_rng(0)
    for index in range(240):
        style, wide, phase = list(Style)[index % 3], index // 3 % 2 == 1, index // 6 % 4
        kind = Formats(style, style, style, wide, integer=False, flush=True, stochastic=False, dst_base=0)
        exponents = (1, 32) if style == Style.FP16 else (120, 132) if index < 120 else (1, 256)
        a, b = random_source(rng, 16, *exponents), random_source(rng, 8, *exponents)
        ours = theirs = np.zeros((8, 16), np.uint32)
        for _ in range(2):
            theirs = plain[1](plain[0](a, b, kind, phase), theirs, kind).astype(np.uint32)
            ours = floats.accumulate(floats.dot(a, b, kind, phase), ours, kind).astype(np.uint32)
        assert np.array_equal(ours, theirs)
    assert floats.dot is not plain[0]
