"""What Wormhole's NoC, DRAM and RISC-Vs do differently."""

import functools

import pytest

from sim import machine
from sim.machine import (
    ANSWER,
    CLOCK,
    NOTES,
    READ,
    SOFT_RESET,
    SOURCE,
    STAY,
    TARGET,
    WRITE,
    Stopped,
    branch,
    constant,
    copy,
    counter,
    poke,
    put,
    registers,
    store,
    wait_for,
)

pytestmark = pytest.mark.slow
HOME, NEIGHBOUR, ETHERNET, BANKS = (18, 18), (19, 18), (18, 16), (0, 11)
DATA = bytes(range(1, 256)) * 8
MOVER, CONFIG, INSTRUCTION_RAM = 0xFFB11000, 0xFFEF0000, 0xFFC00000
run = functools.partial(machine.run, arch="wormhole", tiles=(HOME, NEIGHBOUR))
command = functools.partial(machine.command, arch="wormhole", own=HOME)


@pytest.mark.parametrize(("noc", "peer"), [(0, NEIGHBOUR), (1, NEIGHBOUR), (0, (2, 1)), (1, (7, 10))])
def test_a_core_is_reached_by_its_name_or_by_that_nocs_own_coordinates(noc, peer):
    after = run({HOME: command(WRITE, peer, len(DATA), noc=noc)}, {(HOME, SOURCE): DATA})
    assert after.bytes(TARGET, len(DATA), NEIGHBOUR) == DATA


def test_two_banks_lie_behind_each_of_three_ports():
    upper = 1 << 30 | SOURCE
    words = command(WRITE | ANSWER, BANKS, target=upper) + wait_for(counter(1), 1)
    words += command(READ, (0, 1), source=upper) + command(READ, (0, 0), target=TARGET + 64)
    assert run({HOME: words}, {(HOME, SOURCE): DATA}).bytes(TARGET, 128, HOME) == DATA[:64] + bytes(64)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (command(WRITE, NEIGHBOUR, 8208), "program: .* at most 8192"),
        (command(READ, BANKS, source=SOURCE + 16), "misaligned: .* modulo 32"),
        (command(READ, BANKS, source=2 << 30), "program: .* past the end of DRAM bank 1"),
        (command(READ, (26, 18)), "program: .* no core and no DRAM"),
        ([registers(0x10, 2)], "undefined: the RISC-V instruction"),  # Blackhole's sh1add
        (poke(0xFFB01000, 1), "program: .* no memory"),
        ([*put(1, INSTRUCTION_RAM), constant(0, 0, 0x67)], "program: it jumped"),
        (
            poke(MOVER + 4, 0x4400) + poke(MOVER + 8, 1) + poke(MOVER + 12, 1) + poke(MOVER + 16, 0x40),
            "limit",
        ),
    ],
)
def test_what_the_chip_lacks_stops_the_program(words, said):
    with pytest.raises(Stopped, match=said):
        run({HOME: words})


def test_ncrisc_runs_what_the_mover_put_in_its_instruction_ram():
    move = [
        word
        for at, value in enumerate((SOURCE // 16, 0x4000, 2, 1, 0x40))
        for word in poke(MOVER + 4 * at, value)
    ]
    start = poke(CONFIG + 4 * 162, INSTRUCTION_RAM) + poke(CONFIG + 4 * 163, 1) + poke(SOFT_RESET, 0x7000)
    words = move + wait_for(MOVER + 20, 0x428) + poke(SOURCE, 0) + start
    assert run({HOME: words}, {(HOME, SOURCE): [*poke(NOTES, 7), STAY]}).words(NOTES, 1, HOME) == [7]


def cycles(*words):
    def rounds(count):
        body = [*words, constant(0, -1, rd=5, rs1=5), branch(1, -4 * len(words) - 4, rs1=5, rs2=0)]
        return run({HOME: [*put(1, SOURCE), *put(5, count), *body, *copy(CLOCK, NOTES)]}).words(
            NOTES, 1, HOME
        )[0]

    return (rounds(30) - rounds(20)) / 10 / len(words)


@pytest.mark.parametrize(
    ("words", "measured"),
    [
        ([registers(1, 0)] * 64, 2.03),
        ([store(2, 4 * (index % 4)) for index in range(64)], 5.2),
        ([branch(0, 8, rs1=0, rs2=0), 0] * 64, 3.06 / 2),
        ([constant(0, 0)] * 1024, 1.41),
    ],
    ids=["mul", "stores to one line", "taken branches", "more code than the cache holds"],
)
def test_an_instruction_costs_what_mesham_measured_on_an_n300(words, measured):
    assert cycles(*words[:1022]) == pytest.approx(measured, rel=0.05)


def test_an_ethernet_core_that_only_counts_its_heartbeats_is_parked_until_it_is_signalled():
    beat = [constant(0, 1, rd=6, rs1=6), store(2, 0x1C, rs1=0, rs2=6), machine.load(2, rd=7, rs1=1)]
    clear_of_it = put(1, TARGET) * 4
    waiting = [*clear_of_it, *beat, branch(0, -12, rs1=7, rs2=0), *machine.save(TARGET + 64, 6)]
    late = [*put(5, 20_000), constant(0, -1, rd=5, rs1=5), branch(1, -4, rs1=5, rs2=0)]
    ask = command(WRITE | ANSWER, ETHERNET, 16) + wait_for(counter(1), 1)
    ask += command(READ, ETHERNET, source=TARGET + 64)
    beats = run({ETHERNET: waiting, HOME: late + ask}, {(HOME, SOURCE): DATA}).words(TARGET, 1, HOME)[0]
    assert 0 < beats < 10
