"""The NoC and DRAM, driven through real command buffers. Figures from silicon are in benchmarks/silicon."""

import re
from types import SimpleNamespace

import pytest

pytest.importorskip("framework")

from framework.arch.blackhole import BLACKHOLE_PROFILE
from framework.memory.memory import DRAM
from framework.network.tt_noc import NUI

from ttprobe_wolfpine.server.noc import routes
from ttprobe_wolfpine.server.noc.interface import Interface
from ttprobe_wolfpine.server.noc.network import Network
from ttprobe_wolfpine.server.reasons import reason

READ, ATOMIC, WRITE, INLINE, ANSWER, MULTICAST, LINKED, TO_SELF = 0, 1, 2, 8, 16, 32, 64, 1 << 17
INCREMENT, ACKS, SENT, OUTSTANDING = 0x107C, 1, 10, 16
BANK, SOURCE, TARGET = (0, 11), 0x0, 0x8000


class Chip:
    def __init__(self, noc=0):
        self.network, self.pump = Network(), SimpleNamespace(current_cycle=0)
        self.network.clock = SimpleNamespace(pump=self.pump, wake=lambda: None)
        self.tiles = {}
        for place in [BANK, *((x, y) for x in (1, 2, 3, 7, 10) for y in (2, 3))]:
            kind = "D" if place == BANK else "T"
            nui = NUI(noc, *place, DRAM(0x10000), tile_kind=kind, **BLACKHOLE_PROFILE.noc_kwargs)
            nui.interface, nui.noc_directory = Interface(nui, self.network), self.tiles
            self.tiles[place] = nui

    def send(self, start, control, end, size=64, *, first=None, source=SOURCE, target=TARGET, operand=0):
        buffer = NUI.RequestInitiator(self.tiles[start])
        corner = (first[0] | first[1] << 6) << 12 if first else 0
        buffer.target_addr_hi = buffer.ret_addr_hi = end[0] | end[1] << 6 | corner
        if control == READ:
            buffer.ret_addr_hi = start[0] | start[1] << 6
        buffer.ctrl, buffer.at_len_be, buffer.at_data, buffer.cmd_ctrl = control, size, operand, 1
        buffer.target_addr_low, buffer.ret_addr_low = source, target
        self.tiles[start].interface.submit(buffer)
        return buffer

    def run(self, until=lambda: False):
        began = self.pump.current_cycle
        while not (self.network.is_idle or until()):
            self.pump.current_cycle += 1
            self.network.clock_tick(self.pump.current_cycle)
        return self.pump.current_cycle - began

    def memory(self, place):
        return self.tiles[place].attached_memory

    def count(self, place, counter):
        return self.tiles[place].interface.counters[counter]


def cycles(*transfers, noc=0, **options):
    chip = Chip(noc)
    for transfer in transfers:
        chip.send(*transfer, **options)
    return chip.run()


def test_noc_1_goes_along_its_column_first():
    ways = [[hop.way for hop in routes.unicast(noc, (16, 3), (1, 4))[1:-1]] for noc in (0, 1)]
    assert ways == [[routes.X, routes.X, routes.Y], [routes.Y, routes.X, routes.X]]


def test_a_round_trip_costs_nine_cycles_a_hop():
    column, diagonal = (cycles(((1, 2), WRITE | ANSWER, end)) for end in ((1, 3), (2, 3)))
    assert diagonal - column == 17 * 9


def test_a_long_transfer_arrives_whole_in_packets():
    chip, data = Chip(), bytes(range(256)) * 100
    chip.memory((2, 3)).write(SOURCE, data)
    chip.send((1, 2), READ, (2, 3), len(data))
    assert chip.count((1, 2), OUTSTANDING) == 2
    chip.run()
    assert (chip.memory((1, 2)).read(TARGET, len(data)), chip.count((1, 2), OUTSTANDING)) == (data, 0)


def test_transfers_that_share_a_link_take_turns():
    alone = cycles(((1, 2), WRITE, (3, 2), 16384))
    apart = cycles(((1, 2), WRITE, (3, 2), 16384), ((1, 3), WRITE, (3, 3), 16384))
    into_one = cycles(((1, 2), WRITE, (3, 2), 16384), ((3, 3), WRITE, (3, 2), 16384))
    assert (apart, into_one) == (alone, alone + 265)


def test_a_command_waits_for_the_one_before_it():
    chip = Chip()
    first, second = (chip.send((1, 2), WRITE | ANSWER, (2, 2), 8192) for _ in range(2))
    assert (first.cmd_ctrl, second.cmd_ctrl, chip.count((1, 2), SENT)) == (0, 1, 0)
    assert chip.run(until=lambda: not second.cmd_ctrl) == 133
    assert (chip.count((1, 2), SENT), chip.count((1, 2), ACKS)) == (1, 0)


def test_a_signal_does_not_overtake_its_data():
    chip = Chip()
    chip.memory((1, 2)).write(SOURCE + 16383, b"\7")
    chip.send((2, 2), WRITE, (3, 3), 16384, target=0xC000)
    chip.send((1, 2), WRITE, (3, 3), 16384)
    chip.send((1, 2), ATOMIC, (3, 3), INCREMENT, operand=1)
    chip.run(until=lambda: chip.memory((3, 3)).read(SOURCE, 1) == b"\1")
    assert chip.memory((3, 3)).read(TARGET + 16383, 1) == b"\7"


@pytest.mark.parametrize(("kind", "each"), [(READ, 189), (WRITE | ANSWER, 189)])
def test_a_bank_is_slower_than_a_link(kind, each):
    few, many = (cycles(*[((1, 2), kind, BANK, 8192)] * count) for count in (10, 20))
    assert many - few == 10 * each


@pytest.mark.parametrize(("flags", "reached"), [(0, [(10, 2)]), (TO_SELF, [(7, 2), (10, 2)])])
def test_a_multicast_reaches_tensix_cores_and_its_sender_on_request(flags, reached):
    chip = Chip()
    chip.memory((7, 2)).write(SOURCE, b"\5")
    chip.send((7, 2), WRITE | ANSWER | MULTICAST | flags, (10, 2), first=(7, 2))
    chip.run()
    assert [place for place in chip.tiles if chip.memory(place).read(TARGET, 1) == b"\5"] == reached
    assert chip.count((7, 2), ACKS) == len(reached)


def test_only_an_unlinked_multicast_reserves_its_path_again():
    def second(flags):
        one, two = (
            cycles(*[((3, 2), WRITE | MULTICAST | flags, (2, 3))] * count, first=(1, 2)) for count in (1, 2)
        )
        return two - one

    assert (second(LINKED), second(0)) == (2, 5 + 17 * 16 + 2)


def test_multicasts_over_the_same_links_go_one_after_the_other():
    one, other = ((start, WRITE | MULTICAST, (3, 2), 8192) for start in ((1, 2), (2, 2)))
    assert cycles(one, other, first=(1, 2)) > cycles(other, first=(1, 2)) + 133


def test_an_increment_wraps_at_its_width_and_gives_the_old_value():
    chip = Chip()
    for place in (2, 2), (3, 2):
        chip.memory(place).write(SOURCE, b"\xff\1")
    chip.send((1, 2), ATOMIC | ANSWER | MULTICAST, (3, 2), 0x1000 | 7 << 2, first=(2, 2), operand=3)
    chip.run()
    assert [chip.memory(place).read(SOURCE, 2) for place in ((2, 2), (3, 2))] == [b"\2\1"] * 2
    assert chip.memory((1, 2)).read(TARGET, 2) == b"\xff\1"


@pytest.mark.parametrize(
    ("control", "options", "said"),
    [
        (WRITE, {"source": 4}, "from 0x4 to 0x8000 is misaligned: the addresses must be equal modulo 16"),
        (WRITE | INLINE, {}, "not model an inline NoC write (NoC 0 of tile (1, 2))"),
        (ATOMIC, {"size": 0x307C}, "not model a NoC atomic other than an increment"),
        (WRITE, {"target": 0xFFB40000}, "not model a NoC transfer to or from the register at 0xffb40000"),
        (READ, {"end": (11, 0)}, "a NoC transfer with (11, 0), where it has no tile"),
        (WRITE, {"target": 0x400000}, "tile (1, 2)): a NoC write of 64 bytes runs past the end of a memory"),
    ],
)
def test_what_cannot_be_done_is_named(control, options, said):
    chip = Chip()
    with pytest.raises(Exception) as raised:
        chip.send((1, 2), control, **{"end": (2, 2), **options})
        chip.run()
    assert said in reason(raised.value)
    assert not re.search(r"Error|\.py|\(\)|TT_SIM", reason(raised.value))
