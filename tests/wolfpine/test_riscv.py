"""The values that our RISC-V interpreter computes. Each is worked out from the RISC-V specification."""

import itertools

import pytest

pytest.importorskip("framework")

from framework.arch.blackhole import BLACKHOLE_PROFILE
from framework.device.tiles import TensixTile

from ttprobe_wolfpine.server.riscv.decoding import MASK, TENSIX, decode, signed
from ttprobe_wolfpine.server.riscv.processor import LOCAL_RAM, Processor

START, DATA, CONFIG = 0x100000 - 0x100, 0x2000, 0xFFEF0000
LOWEST = -(2**31)


# Each instruction below takes x1 and x2, and has its result in x3 unless it says otherwise.
def registers(funct7, funct3, opcode=0x33):
    return funct7 << 25 | 2 << 20 | 1 << 15 | funct3 << 12 | 3 << 7 | opcode


def constant(funct3, number, opcode=0x13, rd=3):
    return (number & 0xFFF) << 20 | 1 << 15 | funct3 << 12 | rd << 7 | opcode


def store(funct3, offset):
    return (offset >> 5 & 127) << 25 | 2 << 20 | 1 << 15 | funct3 << 12 | (offset & 31) << 7 | 0x23


def branch(funct3, offset):
    high, low = (offset >> 12 & 1) << 6 | offset >> 5 & 63, offset & 30 | offset >> 11 & 1
    return high << 25 | 2 << 20 | 1 << 15 | funct3 << 12 | low << 7 | 0x63


def jump(offset):
    fields = (
        (offset >> 20 & 1) << 19 | (offset >> 1 & 1023) << 9 | (offset >> 11 & 1) << 8 | offset >> 12 & 255
    )
    return fields << 12 | 3 << 7 | 0x6F


class Core:
    def __init__(self):
        tile = TensixTile(18, 18, 1, 2, profile=BLACKHOLE_PROFILE)
        self.processor, self.cycles = Processor(tile.trisc1, tile.L1_mem), itertools.count()

    def run(self, word, a=0, b=0):
        """Runs one instruction, and gives x3."""
        processor = self.processor
        processor.l1[START : START + 4] = word.to_bytes(4, "little")
        processor.pc, processor.x[1:4] = START, (a & MASK, b & MASK, 0xBAD)
        for cycle in itertools.islice(self.cycles, 100):
            processor.tick(cycle)
            if processor.pc != START:
                assert all(0 <= value <= MASK for value in processor.x)
                return processor.x[3]
        raise AssertionError("it never finished")


@pytest.fixture(scope="module")
def core():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TT_SIM_COST_MODEL", "1")
        return Core()


OPERATIONS = {
    "add": (registers(0, 0), (-1, 2, 1), (2**31 - 1, 1, LOWEST)),
    "sub": (registers(0x20, 0), (1, 2, -1)),
    "sll": (registers(0, 1), (3, 31, LOWEST), (1, 33, 2)),
    "slt": (registers(0, 2), (-1, 0, 1), (0, -1, 0), (5, 5, 0)),
    "sltu": (registers(0, 3), (-1, 0, 0), (0, -1, 1)),
    "xor": (registers(0, 4), (12, 10, 6)),
    "srl": (registers(0, 5), (LOWEST, 63, 1)),
    "sra": (registers(0x20, 5), (-7, 33, -4)),
    "or": (registers(0, 6), (12, 10, 14)),
    "and": (registers(0, 7), (12, 10, 8)),
    "addi": (constant(0, -2048), (1, 0, -2047)),
    "slti": (constant(2, -1), (-2, 0, 1), (0, 0, 0)),
    "sltiu": (constant(3, -1), (5, 0, 1), (-1, 0, 0)),
    "xori": (constant(4, -1), (5, 0, -6)),
    "ori": (constant(6, 0x400), (1, 0, 0x401)),
    "andi": (constant(7, -16), (-1, 0, -16)),
    "slli": (constant(1, 4), (-1, 0, -16)),
    "srli": (constant(5, 28), (-1, 0, 15)),
    "srai": (constant(5, 0x400 | 28), (LOWEST, 0, -8)),
    "lui": (0xFFFFF1B7, (0, 0, -4096)),
    "auipc": (0xFFFFF197, (0, 0, START - 4096)),
    "mul": (registers(1, 0), (-3, 5, -15), (2**16, 2**16, 0)),
    "mulh": (registers(1, 1), (-1, -1, 0), (LOWEST, 4, -2)),
    "mulhsu": (registers(1, 2), (-1, -1, -1), (2, -1, 1)),
    "mulhu": (registers(1, 3), (-1, -1, -2)),
    # Division goes towards zero, and neither zero nor overflow traps.
    "div": (registers(1, 4), (-7, 2, -3), (7, -2, -3), (-7, 0, -1), (LOWEST, -1, LOWEST)),
    "divu": (registers(1, 5), (-7, 2, 2**31 - 4), (-7, 0, -1)),
    "rem": (registers(1, 6), (-7, 2, -1), (7, -2, 1), (7, 2, 1), (-7, 0, -7), (LOWEST, -1, 0)),
    "remu": (registers(1, 7), (-7, 2, 1), (-7, 0, -7)),
    "sh1add": (registers(0x10, 2), (-1, 5, 3)),
    "sh2add": (registers(0x10, 4), (-1, 5, 1)),
    "sh3add": (registers(0x10, 6), (-1, 5, -3)),
    "xnor": (registers(0x20, 4), (12, 10, ~6)),
    "orn": (registers(0x20, 6), (12, 10, ~2)),
    "andn": (registers(0x20, 7), (12, 10, 4)),
    "min": (registers(5, 4), (-1, 1, -1)),
    "minu": (registers(5, 5), (-1, 1, 1)),
    "max": (registers(5, 6), (-1, 1, 1)),
    "maxu": (registers(5, 7), (-1, 1, -1)),
    "pack": (registers(4, 4), (0x11112222, 0x33334444, 0x44442222)),
    "brev8": (constant(5, 0x687), (0x80010FC0, 0, 0x0180F003)),
    "clz": (constant(1, 0x600), (1, 0, 31), (0, 0, 32), (-1, 0, 0)),
    "ctz": (constant(1, 0x601), (8, 0, 3), (0, 0, 32)),
    "cpop": (constant(1, 0x602), (-2, 0, 31)),
    "sext.b": (constant(1, 0x604), (0x180, 0, -128)),
    "sext.h": (constant(1, 0x605), (0x18000, 0, -32768)),
    "rol": (registers(0x30, 1), (0x80000001, 33, 3), (5, 0, 5)),
    "ror": (registers(0x30, 5), (3, 1, 0x80000001)),
    "rori": (constant(5, 0x604), (0x12345678, 0, 0x81234567)),
    "orc.b": (constant(5, 0x287), (0x01008000, 0, 0xFF00FF00)),
    "rev8": (constant(5, 0x698), (0x12345678, 0, 0x78563412)),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation(core, name):
    word, *cases = OPERATIONS[name]
    assert [core.run(word, a, b) for a, b, _ in cases] == [result & MASK for *_, result in cases]


@pytest.mark.parametrize("base", [DATA, LOCAL_RAM + 0x100, CONFIG + 0x40], ids=["l1", "local", "device"])
def test_a_word_is_stored_and_loaded(core, base):
    core.run(store(2, -36), base + 36, 0x8182F3F4)
    assert core.run(constant(2, -4, 0x03), base + 4) == 0x8182F3F4


@pytest.mark.parametrize("base", [DATA, LOCAL_RAM + 0x100], ids=["l1", "local"])
def test_parts_of_a_word_are_stored_alone_and_loaded_with_or_without_their_sign(core, base):
    for width, offset, value in ((2, 0, 0x11223344), (0, 1, 0x7780), (1, 2, 0x77779001)):
        core.run(store(width, offset), base, value)
    loads = ((2, 0), (0, 0), (0, 1), (4, 1), (1, 2), (5, 2))
    loaded = [signed(core.run(constant(width, offset, 0x03), base)) for width, offset in loads]
    assert loaded == [signed(0x90018044), 0x44, -128, 128, 0x9001 - 0x10000, 0x9001]


def test_an_atomic_add_gives_the_old_word_and_leaves_the_sum(core):
    core.run(store(2, 0), DATA, -2)
    assert core.run(registers(0, 2, 0x2F), DATA, 5) == -2 & MASK
    assert core.run(constant(2, 0, 0x03), DATA) == 3


@pytest.mark.parametrize(
    ("funct3", "taken"),
    {0: "=", 1: "<>", 4: "<", 5: "=>", 6: ">", 7: "<="}.items(),
    ids=["beq", "bne", "blt", "bge", "bltu", "bgeu"],
)
def test_a_branch(core, funct3, taken):
    for relation, pair in {"<": (-1, 1), "=": (1, 1), ">": (1, -1)}.items():
        for offset in (-4096, 4092, 0x554):
            assert core.run(branch(funct3, offset), *pair) == 0xBAD
            assert core.processor.pc == START + (offset if relation in taken else 4)


@pytest.mark.parametrize("offset", [-8, 0x800, 0x55554, -0xAAAAC])
def test_a_jump_links(core, offset):
    assert (core.run(jump(offset)), core.processor.pc) == (START + 4, START + offset)


def test_a_far_call_may_link_into_the_register_that_it_jumps_by(core):
    core.run(constant(0, -8, 0x67, rd=1), 0x2009)
    assert (core.processor.x[1], core.processor.pc) == (START + 4, 0x2000)


def test_register_zero_stays_zero(core):
    for word in (constant(0, 5, rd=0), constant(1, 0x600, rd=0)):
        core.run(word, 1)
        assert core.processor.x[0] == 0


def test_a_tensix_instruction_is_rotated_back():
    decoded = decode(0xC8048D02)
    assert (decoded.kind, decoded.detail) == (TENSIX, 0xB2012340)


def test_an_unknown_instruction_is_named(core):
    with pytest.raises(NotImplementedError, match="RISC-V instruction 0x0000808b"):
        core.run(0x808B)
