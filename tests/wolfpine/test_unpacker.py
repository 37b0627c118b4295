"""The unpackers and their counters, against values worked out from the ISA documentation."""

import numpy as np
import pytest
from framework.pe.tensix.backend import TensixBackend
from framework.pe.tensix.backends.backend_base import DataFormat
from framework.pe.tensix.util import TensixConfigurationConstants as Fields
from framework.pe.tensix.util import TensixCoprocessorDiagnostics

from ttprobe_wolfpine.server.fixes.counters import CountingUnit
from ttprobe_wolfpine.server.fixes.unpacker.unit import Unpacker

FP32, FP16, BFP8_A, TF32, BF16, BFP8, BFP4, INT32, UINT16, FP8, INT8, BFP2 = (
    0,
    1,
    2,
    4,
    5,
    6,
    7,
    8,
    9,
    10,
    14,
    15,
)
A, B = 0, 1
TILE = 0x1000
UNPACR, NOP = 0x42 << 24 | 1 << 7, 0x43 << 24
HAND_OVER, NEXT_FACE = 1 << 6, 0b00010001 << 15
CLEAR, MINUS_INFINITY, BOTH_BANKS, OWN_BANK, NOP_HAND_OVER = 1, 1 << 2, 1 << 4, 1 << 5, 1 << 8


class Core:
    """A backend, configured as a compute kernel's start leaves it, and its L1."""

    def __init__(self, fixed=True):
        self.backend = backend = TensixBackend(TensixCoprocessorDiagnostics(), 56, 68, blackhole=True)
        if fixed:
            backend.unpacker_units = [Unpacker(backend, A), Unpacker(backend, B)]
            backend.misc_unit = backend.backend_units["TDMA"] = CountingUnit(backend)
        backend.setAddressableMemory(self)
        self.l1, self.reads, self.cycle = bytearray(1 << 14), [], 0
        self.set(THCON_SEC0_REG5_Dest_cntx0_address=64)
        self.set_thread(SRCA_SET_SetOvrdWithAddr=1)

    def read(self, address, size):
        self.reads.append((address - TILE, size))
        return bytes(self.l1[address : address + size])

    def set(self, words=None, **fields):
        words = words or self.backend.config_unit.config[0]
        for name, value in fields.items():
            word = Fields.get_addr32(name)
            words[word] = words[word] & ~Fields.get_mask(name) | value << Fields.get_shamt(name)

    def set_thread(self, **fields):
        self.set(self.backend.config_unit.threadConfig[0], **fields)

    def load(self, data, source, target=None, unpacker=A, face=16, faces=1, values=None):
        data = bytes(data)
        self.l1[TILE : TILE + len(data)] = data
        section = f"THCON_SEC{unpacker}_"
        descriptor = Fields.get_addr32(section + "REG0_TileDescriptor")
        self.backend.config_unit.config[0][descriptor : descriptor + 2] = face << 16 | source, faces << 16 | 1
        self.set(
            **{
                section + "REG2_Out_data_format": source if target is None else target,
                section + "REG2_Disable_zero_compress_cntx0": 1,
                section + "REG3_Base_address": TILE // 16 - 1,
                section + "REG5_Tile_x_dim_cntx0": face,
            }
        )
        self.counters(unpacker)[1].X = (values or face) - 1

    def aim_at_dst(self, row=0):
        self.set(THCON_SEC0_REG2_Unpack_if_sel_cntx0=1, THCON_SEC0_REG5_Dest_cntx0_address=64 + 16 * row)
        self.set_thread(SRCA_SET_SetOvrdWithAddr=0)

    def counters(self, unpacker=A):
        return self.backend.adc[0].Unpacker[unpacker].Channel

    def run(self, *instructions):
        for instruction in instructions:
            assert self.backend.issueInstruction(instruction, 0)
            self.wait()

    def wait(self):
        for _ in range(40):
            self.cycle += 1
            for unit in (self.backend.misc_unit, *self.backend.unpacker_units):
                unit.clock_tick(self.cycle)

    def src(self, unpacker=A, bank=0):
        return (self.backend.srcB if unpacker else self.backend.srcA)[bank]

    def floats(self, unpacker=A):
        """A Src bank's cells hold a sign, ten bits of fraction and eight of exponent."""
        cells = self.src(unpacker).data
        return (cells >> 18 << 31 | (cells & 255) << 23 | (cells >> 8 & 1023) << 13).view(np.float32)


def bf16(values):
    return (np.array(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)


def half(sign, exponent, fraction):
    return sign << 18 | fraction << 8 | exponent


FAULTS = []


def fault(check):
    FAULTS.append(check)
    return check


@fault
def bfloat8_b_of_a_tiny_tile_from_the_middle_of_a_group(core):
    core.load(
        [0, 0, 127, 130, *[0] * 12, *[0] * 32, *[0x60] * 16, *[0xC0] * 16], BFP8, face=32, faces=2, values=24
    )
    core.counters()[0].Z, core.counters()[0].X = 1, 8
    core.run(UNPACR | HAND_OVER)
    assert core.floats()[0].tolist() == [1.5] * 8 + [-8.0] * 8
    assert core.src().dataFormat is DataFormat.BFP8_b
    assert sorted(core.reads) == [(2, 2), (56, 16)]


@fault
def bfloat8_b_has_minus_infinity_and_an_exponent_that_wraps(core):
    core.load([1, *[0] * 15, 0x80, 0x01, 0x00], BFP8)
    core.run(UNPACR)
    assert core.floats()[0, :3].tolist() == [-np.inf, 2.0 ** (256 + 1 - 6 - 127), 0]


@fault
def bfloat4_b_has_its_first_value_in_the_low_bits(core):
    core.load([128, *[0] * 15, 0xF4, 0x01], BFP4, unpacker=B)
    core.run(UNPACR | B << 23)
    assert core.floats(B)[0, :4].tolist() == [2, -3.5, 0.5, 0]


@fault
def bfloat2_b_in_a_context_with_its_own_format(core):
    core.load([126, *[0] * 15, 0b01001101], BF16)
    core.set(
        THCON_SEC0_REG2_Ovrd_data_format=1,
        THCON_SEC0_REG2_Disable_zero_compress_cntx2=1,
        THCON_SEC0_REG3_Base_cntx2_address=TILE // 16 - 1,
        THCON_SEC0_REG5_Dest_cntx2_address=64,
        THCON_SEC0_REG5_Tile_x_dim_cntx2=16,
        THCON_SEC0_REG7_Unpack_data_format_cntx2=BFP2,
        THCON_SEC0_REG7_Unpack_out_data_format_cntx2=BFP2,
    )
    core.run(UNPACR | 2 << 10)
    assert core.floats()[0, :4].tolist() == [0.5, -0.5, 0, 0.5]


@fault
def a_forced_exponent_has_no_section(core):
    core.load([3, 0x85], BFP8)
    core.set(THCON_SEC0_REG2_Force_shared_exp=1, UNP0_FORCED_SHARED_EXP_shared_exp=127 + 6)
    core.run(UNPACR)
    assert core.floats()[0, :2].tolist() == [3, -5]


@fault
def bfloat8_a_becomes_float16(core):
    core.load([15, *[0] * 15, 0x30, 0x80], BFP8_A)
    core.run(UNPACR)
    assert core.src().data[0, :2].tolist() == [half(0, 14, 0x200), half(1, 31, 0)]


@fault
def float8_becomes_float16(core):
    core.load([0x3E, 0xFF], FP8)
    core.run(UNPACR)
    assert core.src().data[0, :2].tolist() == [half(0, 15, 0x200), half(1, 31, 0x3FF)]
    core.set(THCON_SEC0_REG1_Unp_LF8_4b_exp=1)
    core.run(UNPACR | HAND_OVER)
    assert core.src().data[0, :2].tolist() == [half(0, 15, 0x300), half(1, 23, 0x3FF)]
    assert core.src().dataFormat is DataFormat.FP16


@fault
def uint16_keeps_its_high_byte(core):
    core.load(np.uint16([0xABCD]), UINT16)
    core.run(UNPACR)
    assert core.src().data[0, 0] == 0xAB << 11 | 0xCD


@fault
def uint16_reaches_dst_unchanged(core):
    core.load(np.uint16([0xABCD]), UINT16)
    core.aim_at_dst()
    core.run(UNPACR)
    assert core.backend.dst.getDst16b(0, 0) == 0xABCD


@fault
def float32_keeps_its_fraction_at_the_lowest_exponent_of_float16(core):
    core.load(np.float32([1.5 * 2**-15, -(2**-16), 1e9]), FP32, FP16)
    core.run(UNPACR)
    assert core.src().data[0, :3].tolist() == [half(0, 0, 0x200), half(1, 0, 0), half(0, 31, 0x3FF)]


@fault
def a_row_can_be_partial(core):
    core.load(bf16(range(1, 33)), BF16, values=18)
    core.run(UNPACR)
    assert core.floats()[1, :3].tolist() == [17, 18, 0]


@fault
def a_row_of_dst_can_be_partial(core):
    core.load(np.arange(32, dtype=np.uint32), INT32, values=18)
    core.aim_at_dst(row=64)
    core.run(UNPACR)
    assert core.backend.dst.getDst32bRows([64, 65]).ravel().tolist() == [*range(18), *[0] * 14]


@fault
def faces_of_srcb_follow_one_another(core):
    core.load(bf16([1] * 256 + [2] * 256), BF16, unpacker=B, face=256, faces=2)
    core.set(UNP1_ADDR_CTRL_ZW_REG_1_Zstride=512)
    core.run(*[UNPACR | B << 23 | NEXT_FACE] * 2)
    assert core.floats(B)[:, 0].tolist() == [1] * 16 + [2] * 16 + [0] * 32


@fault
def tilizing_reads_only_its_rows(core):
    core.load(bf16(range(256)), BF16, values=64)
    core.set(THCON_SEC0_REG2_Tileize_mode=1, THCON_SEC0_REG2_Shift_amount_cntx1=1)
    core.run(UNPACR)
    assert core.floats()[:4, 0].tolist() == [0, 16, 128, 144]
    assert core.reads == [(0, 64), (256, 64)]


@fault
def the_input_sees_eight_bits_of_z(core):
    core.load(bf16([1] * 16 + [2] * 16), BF16)
    core.counters()[0].Z = 257
    core.run(UNPACR)
    assert core.floats()[0, 0] == 2


@fault
def a_waiting_unpack_keeps_the_configuration_that_it_was_issued_with(core):
    core.load([0x85], INT8)
    core.src().flipAllowedClient()
    core.run(UNPACR)
    core.set(ALU_FORMAT_SPEC_REG0_SrcAUnsigned=1)
    core.src().flipAllowedClient()
    core.wait()
    assert core.src().data[0, 0] == half(1, 16, 5)
    core.run(UNPACR)
    assert core.src().data[0, 0] == half(0, 16, 0x85)


@fault
def a_fill_with_minus_infinity_sets_every_bit(core):
    core.load([], BFP4, unpacker=B)
    core.run(NOP | CLEAR | MINUS_INFINITY, NOP | B << 23 | CLEAR | MINUS_INFINITY | OWN_BANK | NOP_HAND_OVER)
    assert (core.src(A).data == 0x7FFFF).all() and (core.src(B).data == 0x7FFFF).all()
    assert core.src(B).dataFormat is DataFormat.BFP4_b
    assert [unit.srcBank for unit in core.backend.unpacker_units] == [0, 1]


@fault
def a_fill_of_both_banks_waits_for_both(core):
    core.src(A, 0).data[:] = core.src(A, 1).data[:] = 1
    core.src(A, 1).flipAllowedClient()
    core.run(NOP | CLEAR | BOTH_BANKS)
    assert core.src(A, 0).data.all()
    core.src(A, 1).flipAllowedClient()
    core.wait()
    assert not core.src(A, 0).data.any() and not core.src(A, 1).data.any()


@fault
def a_delay_changes_nothing(core):
    core.src().data[:] = 1
    core.run(NOP | 2)
    assert core.src().data.all()


@fault
def setadczw_sets_z_and_w_and_their_marks(core):
    core.run(0x54 << 24 | 1 << 21 | 4 << 15 | 3 << 12 | 2 << 9 | 1 << 6 | 0b1111)
    assert [(c.Z, c.Z_Cr, c.W, c.W_Cr) for c in core.counters()] == [(1, 1, 2, 2), (3, 3, 4, 4)]


@fault
def counters_wrap(core):
    set_y, add_3_to_y, move_mark_of_y_by_2 = (
        0x50 << 24 | 1 << 18,
        0x52 << 24 | 3 << 9,
        0x53 << 24 | 2 << 9 | 2,
    )
    core.run(set_y | 1 << 21 | 8191, add_3_to_y | 1 << 21)
    assert core.counters()[0].Y == 2
    core.run(move_mark_of_y_by_2 | 1 << 21)
    assert core.counters()[0].Y == 1


@fault
def setadc_leaves_the_thread_out_of_the_value(core):
    core.run(0x50 << 24 | 4 << 21 | 3 << 18 | 3 << 16 | 5)
    assert core.backend.adc[2].Packers.Channel[0].W == 5


@pytest.mark.parametrize("check", FAULTS, ids=lambda check: check.__name__)
def test_fault_is_fixed(check):
    check(Core())
    with pytest.raises((AssertionError, NotImplementedError, ValueError)):
        check(Core(fixed=False))


def test_a_face_is_transposed_and_tf32_truncates():
    core = Core()
    face = np.arange(1, 257, dtype=np.float32).reshape(16, 16)
    core.load(face * np.float32(1 + 2**-11), FP32, TF32, face=256)
    core.set(THCON_SEC0_REG2_Haloize_mode=1)
    core.run(UNPACR)
    assert (core.floats()[:16] == face.T).all()


@pytest.mark.parametrize(
    ("fields", "instruction", "words"),
    [
        ({"THCON_SEC0_REG2_Out_data_format": FP16}, UNPACR, "bfloat16 unpacked as float16"),
        (
            {"THCON_SEC0_REG0_TileDescriptor": INT32, "THCON_SEC0_REG2_Out_data_format": INT32},
            UNPACR,
            "into SrcA",
        ),
        ({"THCON_SEC0_REG2_Disable_zero_compress_cntx0": 0}, UNPACR, "zero-compressed"),
        ({"THCON_SEC0_REG2_Unpack_fifo_size": 4}, UNPACR, "FIFO"),
        ({"THCON_SEC0_REG3_Base_address": 1 << 17}, UNPACR, "past the end of L1"),
        ({"THCON_SEC0_REG5_Dest_cntx0_address": 0}, UNPACR, "compute_kernel_hw_startup"),
        ({"THCON_SEC0_REG5_Dest_cntx0_address": 64 + 15 * 16}, UNPACR, "across two faces"),
        ({}, UNPACR | 1 << 2, "search for rows"),
        ({}, NOP | CLEAR | 2 << 2, "UNPACR_NOP with a fill other than"),
    ],
)
def test_what_is_not_modelled_is_named(fields, instruction, words):
    core = Core()
    core.load([], BF16, values=32)
    core.set(**fields)
    with pytest.raises(NotImplementedError, match=words):
        core.run(instruction)
