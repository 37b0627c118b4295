"""The NoC and DRAM, driven by a RISC-V through its command buffers."""

import pytest

from sim import machine
from sim.machine import (
    ANSWER,
    ATOMIC,
    BANK,
    BYTE_ENABLES,
    CLOCK,
    HOME,
    INLINE,
    LINKED,
    MULTICAST,
    NEIGHBOUR,
    NOTES,
    READ,
    SOURCE,
    STREAMS,
    TARGET,
    TO_SENDER_TOO,
    WRITE,
    Stopped,
    command,
    constant,
    copy,
    counter,
    interface,
    poke,
    run,
    wait_for,
)

pytestmark = pytest.mark.slow
ACKNOWLEDGED, READS_ANSWERED, WRITES_SENT = map(counter, (1, 2, 10))
INCREMENT = 0x107C
DATA = bytes(range(1, 256)) * 100
POLL = 9
"""The cycles of a round of `wait_for`, by which a time can be late."""


@pytest.mark.parametrize("noc", [0, 1])
@pytest.mark.parametrize("peer", [NEIGHBOUR, BANK])
def test_a_long_transfer_goes_there_and_back_in_two_packets(peer, noc):
    there = command(WRITE | ANSWER, peer, len(DATA), noc=noc) + wait_for(counter(1, noc), 2)
    back = command(READ, peer, len(DATA), source=TARGET, noc=noc)
    assert run(there + back, {(HOME, SOURCE): DATA}).bytes(TARGET, len(DATA) + 1) == DATA + b"\0"


def test_an_inline_write_changes_only_the_bytes_that_it_enables():
    words = command(WRITE | INLINE, NEIGHBOUR, 0b1011 << 4, source=TARGET + 4, operand=0x44332211)
    after = run(words, {(NEIGHBOUR, TARGET): [0xAAAAAAAA] * 3})
    assert after.words(TARGET, 3, NEIGHBOUR) == [0xAAAAAAAA, 0x44AA2211, 0xAAAAAAAA]


def test_a_write_with_byte_enables_changes_only_those():
    enabled = 2, 3, 17, 40, 63
    words = command(WRITE | BYTE_ENABLES, NEIGHBOUR, sum(1 << index for index in enabled))
    after = run(words, {(HOME, SOURCE): DATA, (NEIGHBOUR, TARGET): b"\xee" * 80})
    assert list(after.bytes(TARGET, 80, NEIGHBOUR)) == [DATA[i] if i in enabled else 0xEE for i in range(80)]


@pytest.mark.parametrize(
    ("operation", "before", "operand", "left"),
    [
        (INCREMENT, 0xFFFFFFFF, 3, 2),
        (0x1000 | 7 << 2, 0x1FF, 3, 0x102),
        (0x3000 | 0b10 << 2, 0x11112222, 0x33334444, 0x33332222),
        (0x4000 | 9 << 6 | 5 << 2, 5, 0, 9),
        (0x4000 | 9 << 6 | 5 << 2, 6, 0, 6),
        (0x7000, 6, 0x12345678, 0x12345678),
    ],
    ids=["increment", "of eight bits", "swap of a half", "compare and swap", "which fails", "swap"],
)
def test_an_atomic_gives_the_old_word_and_leaves_the_new(operation, before, operand, left):
    after = run(
        command(ATOMIC | ANSWER, NEIGHBOUR, operation, operand=operand), {(NEIGHBOUR, SOURCE): [before]}
    )
    assert (after.words(TARGET), after.words(SOURCE, 2, NEIGHBOUR)) == ([before], [left, 0])


@pytest.mark.parametrize("how", [0, INLINE])
def test_another_cores_register_is_written_and_read(how):
    register = STREAMS + 0x20
    addresses = {"source": register, "operand": 77} if how else {"target": register}
    write = command(WRITE | ANSWER | how, NEIGHBOUR, 4, **addresses) + wait_for(ACKNOWLEDGED, 1)
    after = run(
        {
            HOME: write + command(READ, NEIGHBOUR, 4, source=register),
            NEIGHBOUR: wait_for(register, 77) + poke(NOTES, 1),
        },
        {(HOME, SOURCE): [77]},
    )
    assert (after.words(TARGET), after.words(NOTES, 1, NEIGHBOUR)) == ([77], [1])


@pytest.mark.parametrize(("flush", "arrives"), [([], 2), (wait_for(WRITES_SENT, 1), 1)])
def test_a_write_takes_its_data_when_it_is_sent(flush, arrives):
    last = 16384 - 4
    words = (
        poke(SOURCE + last, 1) + command(WRITE | ANSWER, NEIGHBOUR, 16384) + flush + poke(SOURCE + last, 2)
    )
    assert run(words).words(TARGET + last, 1, NEIGHBOUR) == [arrives]


def test_a_signal_does_not_overtake_its_data():
    far, last = (3, 3), 16384 - 4
    programs = {
        NEIGHBOUR: command(WRITE, far, 16384, target=TARGET + 16384, own=NEIGHBOUR),
        HOME: command(WRITE, far, 16384) + command(ATOMIC, far, INCREMENT, operand=1),
        far: wait_for(SOURCE, 1) + copy(TARGET + last, NOTES),
    }
    assert run(programs, {(HOME, SOURCE + last): [7]}, tiles=[far]).words(NOTES, 1, far) == [7]


@pytest.mark.parametrize(("flags", "reached"), [(0, [(10, 2)]), (TO_SENDER_TOO, [(7, 2), (10, 2)])])
def test_a_multicast_reaches_tensix_cores_and_its_sender_on_request(flags, reached):
    sender, cores = (7, 2), [(6, 2), (7, 2), (10, 2), (11, 2), (10, 3)]
    words = command(WRITE | ANSWER | MULTICAST | flags, (10, 2), first=sender, own=sender)
    words += wait_for(ACKNOWLEDGED, len(reached)) + poke(NOTES, 1)
    after = run({sender: words}, {(sender, SOURCE): [5]}, tiles=cores)
    assert [core for core in cores if after.words(TARGET, 1, core) == [5]] == reached
    assert after.words(NOTES, 1, sender) == [1]


def cycles(words, answers=1, of=ACKNOWLEDGED, others=None):
    return run({**(others or {}), HOME: words + wait_for(of, answers) + copy(CLOCK, NOTES)}).words(NOTES)[0]


def test_a_round_trip_costs_nine_cycles_a_hop():
    column, diagonal = (cycles(command(WRITE | ANSWER, peer)) for peer in ((1, 3), (2, 3)))
    assert diagonal - column == pytest.approx(17 * 9, abs=POLL)


def test_reads_that_wait_for_a_busy_bank_hold_up_another_cores_on_their_way():
    def beside(count):
        flood = (
            command(READ, BANK, 16384)
            + (wait_for(interface() + 0x40, 0) + poke(interface() + 0x40, 1)) * count
        )
        late = [constant(0, 0)] * 8000 + command(READ, (17, 15), own=NEIGHBOUR) + wait_for(READS_ANSWERED, 1)
        return run({HOME: flood, NEIGHBOUR: late + copy(CLOCK, NOTES)}).words(NOTES, 1, NEIGHBOUR)[0]

    assert beside(20) == beside(0)
    assert beside(400) > beside(0) + 5000


def test_transfers_that_share_a_link_take_turns():
    def beside(core, peer):
        other = {core: command(WRITE, peer, 16384, own=core)}
        return cycles(command(WRITE | ANSWER, (3, 2), 16384), others=other)

    alone = cycles(command(WRITE | ANSWER, (3, 2), 16384))
    assert beside((1, 3), (3, 3)) == alone
    assert beside(NEIGHBOUR, (3, 2)) == pytest.approx(alone + 265, abs=2 * POLL)


@pytest.mark.parametrize(("kind", "answers"), [(READ, READS_ANSWERED), (WRITE | ANSWER, ACKNOWLEDGED)])
@pytest.mark.parametrize(("stride", "rows_opened"), [(8192, 0), (0, 4)])
def test_a_bank_is_slower_than_a_link_and_slower_still_out_of_sequence(kind, answers, stride, rows_opened):
    def transfers(count):
        far = "source" if kind == READ else "target"
        return [word for n in range(count) for word in command(kind, BANK, 8192, **{far: n * stride})]

    few, many = (cycles(transfers(count), count, answers) for count in (10, 20))
    assert many - few == pytest.approx(10 * (8192 / 47.15 + 3.6 * rows_opened), abs=POLL)


def test_only_an_unlinked_multicast_reserves_its_path_again():
    def second(flags):
        multicast = command(WRITE | ANSWER | MULTICAST | flags, (7, 5), 16384, first=(7, 5))
        return cycles(multicast * 2, 2) - cycles(multicast)

    assert (second(LINKED), second(0)) == pytest.approx((265, 265 + 5 + 9 * 16), abs=POLL)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (command(WRITE, NEIGHBOUR, source=4), "misaligned: .* from 0x4 to 0x30000 .* equal modulo 16"),
        (command(READ, BANK, source=32), "misaligned: .*DRAM -> L1 read.* equal modulo 64"),
        (command(READ, (40, 40)), r"program: a transfer names \(40,40\), where the NoC has no core"),
        (command(WRITE, NEIGHBOUR, target=0x400000), r"program: .* runs past the L1 of core \(1,0\)"),
        (command(WRITE, BANK, target=0xFF000000), "program: .* runs past the end of DRAM bank 0"),
        (command(ATOMIC, BANK, INCREMENT), "program: an atomic or an inline write names .* DRAM bank 0"),
        (command(WRITE, NEIGHBOUR, target=STREAMS), "undefined: a NoC transfer of 64 bytes with a register"),
        (command(READ, NEIGHBOUR, own=(3, 3)), "limit: a NoC read whose data goes to another core"),
    ],
)
def test_a_stop_says_whose_fault_it_is(words, said):
    with pytest.raises(Stopped, match=said):
        run(words)


def test_cores_that_are_given_the_same_long_write_keep_their_own_copies():
    data, cores, calls = bytes(range(251)) * 1000, [(x, 3) for x in range(1, 5)], machine.library()

    def work():
        chip = machine.Chip(calls)
        for core in cores:
            chip.write(core, SOURCE + 4, data)
        chip.write(cores[2], TARGET, b"mine")
        return [chip.read(core, SOURCE, len(data) + 8) for core in cores]

    whole, at = bytes(4) + data + bytes(4), TARGET - SOURCE
    assert machine.in_child(work) == [whole, whole, whole[:at] + b"mine" + whole[at + 4 :], whole]
