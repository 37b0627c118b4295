"""What a core's RISC-Vs compute, worked out from the RISC-V specification, and what it costs."""

import pytest

from sim.machine import (
    CLOCK,
    MASK,
    NOTES,
    OWN_MEMORY,
    SOURCE,
    STREAMS,
    TRISC1,
    Stopped,
    branch,
    constant,
    load,
    poke,
    put,
    registers,
    run,
    save,
    store,
    tensix,
)

pytestmark = pytest.mark.slow
LOWEST = -(2**31)
# Each takes x1 and x2, and has its result in x3.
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
    "auipc": (0xFFFFF197, (0, 0, 16 - 4096)),  # after the four words that set its operands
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


def results(*pieces):
    """What each piece of a program leaves in x3."""
    words = [word for index, piece in enumerate(pieces) for word in (*piece, *save(NOTES + 4 * index))]
    return run(words).words(NOTES, len(pieces))


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation(name):
    word, *cases = OPERATIONS[name]
    found = results(*([*put(1, a), *put(2, b), word] for a, b, _ in cases))
    assert found == [result & MASK for *_, result in cases]


@pytest.mark.parametrize("base", [SOURCE, OWN_MEMORY + 0x100, STREAMS + 0x20], ids=["l1", "own", "register"])
def test_parts_of_a_word_are_stored_alone_and_loaded_with_or_without_their_sign(base):
    stores = put(1, base)
    for width, offset, value in ((2, 0, 0x11223344), (0, 1, 0x7780), (1, 2, 0x77779001)):
        stores += [*put(2, value), store(width, offset)]
    loads = ([load(width, offset)] for width, offset in ((0, 0), (0, 1), (4, 1), (1, 2), (5, 2)))
    assert results([*stores, load(2)], *loads) == [0x90018044, 0x44, 0xFFFFFF80, 0x80, 0xFFFF9001, 0x9001]


@pytest.mark.parametrize(
    ("function", "left"), {0: 3, 1: 5, 4: -5, 8: -1, 12: 4, 16: -2, 20: 5, 24: 5, 28: -2}.items()
)
def test_an_atomic_gives_the_old_word_and_leaves_the_new(function, left):
    atomic = [*poke(SOURCE, -2), *put(1, SOURCE), *put(2, 5), registers(function << 2, 2, 0x2F)]
    assert results(atomic, [load(2)]) == [-2 & MASK, left & MASK]


@pytest.mark.parametrize(
    ("funct3", "taken"),
    {0: "=", 1: "<>", 4: "<", 5: "=>", 6: ">", 7: "<="}.items(),
    ids=["beq", "bne", "blt", "bge", "bltu", "bgeu"],
)
def test_a_branch(funct3, taken):
    pairs = {"<": (-1, 1), "=": (1, 1), ">": (1, -1)}
    pieces = ([*put(1, a), *put(2, b), *put(3, 1), branch(funct3, 12), *put(3, 0)] for a, b in pairs.values())
    assert results(*pieces) == [relation in taken for relation in pairs]


def test_a_call_may_link_into_the_register_that_it_jumps_by():
    assert results([*put(3, 29), constant(0, -8, 0x67, rs1=3), *put(3, 0)]) == [12]


def test_register_zero_stays_zero():
    assert results([*put(1, 1), constant(0, 5, rd=0), constant(0, 7, rs1=0)]) == [7]


def cycles(*words):
    """Of one round of a loop, once it is cached and its branch is predicted."""

    def rounds(count):
        body = [*words, constant(0, -1, rd=5, rs1=5), branch(1, -4 * len(words) - 4, rs1=5, rs2=0)]
        start = [*put(1, SOURCE), *put(2, 3), *put(4, OWN_MEMORY), *put(5, count), *put(6, CLOCK)]
        return results([*start, *body, load(2, rs1=6)])[0]

    return (rounds(30) - rounds(20)) / 10 - 2


@pytest.mark.parametrize(
    ("word", "cost"),
    [(registers(0, 0), 1), (registers(1, 0), 2), (load(2, rs1=4), 2), (registers(1, 5), 21)],
    ids=["add", "mul", "a load of its own memory", "a division of 18 bits"],
)
def test_the_cycles_until_a_result_can_be_used(word, cost):
    assert cycles(word, constant(0, 0, rd=7, rs1=3)) - 1 == cost


def test_a_load_from_l1_takes_eight_cycles_with_the_data_cache_off_and_two_from_it():
    use, fence = constant(0, 0, rd=7, rs1=3), 0x0F
    assert (cycles(load(2), use) - 1, cycles(fence, load(2), use) - 2) == (2, 8)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([0x00100073], "program: it ran ebreak, as a failed ASSERT does"),
        ([*put(1, 0x400000), load(2)], "program: a load from 0x400000 finds no memory there"),
        (poke(0x180000, 1), "program: a store to 0x180000 finds no memory there"),
        ([*put(1, 0x180000), constant(0, 0, 0x67)], "program: it jumped to 0x180000, which is outside L1"),
        ([0x808B], "undefined: the RISC-V instruction 0x0000808b"),
        ([constant(2, 0x123, 0x73)], "limit: this use of the CSR 0x123"),
        ([tensix(0x22 << 24)], "limit: .*CONV3S1"),
    ],
)
def test_a_stop_says_whose_fault_it_is(words, said):
    with pytest.raises(Stopped, match=said):
        run(words, processor=TRISC1)
