"""The stalls of the Tensix units and of the RISC-Vs."""

import pytest

pytest.importorskip("framework")

from framework.arch.blackhole import BLACKHOLE_PROFILE
from framework.device.tiles import TensixTile

from ttprobe_wolfpine.server import costs
from ttprobe_wolfpine.server.costs import packer
from ttprobe_wolfpine.server.fixes.matrix.unit import Matrix
from ttprobe_wolfpine.server.fixes.packer.unit import Packed, Packer
from ttprobe_wolfpine.server.fixes.vector.unit import BlackholeVectorUnit
from ttprobe_wolfpine.server.riscv.processor import Processor
from ttprobe_wolfpine.server.riscv.stores import StoreQueue
from ttprobe_wolfpine.server.shortcuts import polling

ELWMUL, ELWADD, SFPNOP, SFPSWAP = 0x27 << 24, 0x28 << 24, 0x8F << 24, 0x92 << 24 | 0x120


def sfpmad(to, a):
    return 0x84 << 24 | a << 16 | 0xA9 << 8 | to << 4


@pytest.fixture(scope="module")
def tile():
    with pytest.MonkeyPatch.context() as undo:
        for unit in Matrix, Packer, BlackholeVectorUnit:
            for name in {"__init__", "issueInstruction", "handle_pacr"} & set(dir(unit)):
                undo.setattr(unit, name, getattr(unit, name))
        for apply in costs.COSTS:
            apply()
        yield TensixTile(18, 18, 1, 2, profile=BLACKHOLE_PROFILE)


def issue_cycles(tile, kind, words):
    backend, cycle, cycles = tile.tensix_coprocessor.getBackend(), 0, []
    backend.now = lambda: cycle
    unit = kind(backend)
    for word in words:
        while not unit.issueInstruction(word, 1):
            cycle += 1
        unit.next_instruction.clear()
        cycles.append(cycle)
        cycle += 1
    return cycles


@pytest.mark.parametrize(
    ("kind", "words", "cycles"),
    [
        (Matrix, [ELWMUL, ELWMUL | 8, ELWMUL], [0, 1, 5]),
        (Matrix, [ELWADD, ELWADD, ELWADD | 1 << 21], [0, 1, 6]),
        (BlackholeVectorUnit, [sfpmad(0, 1), sfpmad(2, 0), sfpmad(3, 0)], [0, 2, 3]),
        (BlackholeVectorUnit, [SFPSWAP, SFPNOP, SFPSWAP, sfpmad(5, 6)], [0, 1, 2, 4]),
    ],
)
def test_an_instruction_waits_for_a_result_that_it_needs(tile, kind, words, cycles):
    assert issue_cycles(tile, kind, words) == cycles


def test_wide_and_accumulating_packs_take_longer():
    packs = [(False, 128, False), (True, 128, False), (False, 128, True), (True, 256, True)]
    assert [packer.cycles(Packed(4, *pack, False)) for pack in packs] == [1, 2, 2, 4]


@pytest.mark.parametrize(("stride", "each"), [(4, 1), (16, 5)])
def test_stores_to_l1_are_fast_only_if_they_fill_whole_blocks(stride, each):
    queue, cycle, ends = StoreQueue(), 0, []
    for index in range(41):
        while (room_at := queue.add(index * stride, 4, cycle)) > cycle:
            cycle = room_at
        ends.append(cycle := cycle + 1)
    assert ends[40] - ends[20] == 20 * each


def cycles_to_leave_a_wait(tile, flag_set_at):
    """`lw x2, 0x400(x0); beq x2, x0, -4; addi x3, x0, 1`, with the data cache off."""
    for index, word in enumerate((0x40002103, 0xFE010EE3, 0x00100193)):
        tile.L1_mem.write(0x100 + 4 * index, word.to_bytes(4, "little"))
    processor, ticks = Processor(tile.brisc, tile.L1_mem), 0
    processor.pc, processor.next_issue, processor.caches_data = 0x100, 0, False
    for cycle in range(1000):
        tile.L1_mem.write(0x400, bytes([cycle >= flag_set_at]))
        if processor.sleep and processor.sleep.is_over():
            processor.sleep.end(cycle)
        if cycle >= processor.next_issue:
            processor.tick(cycle)
            ticks += 1
        if processor.x[3]:
            return cycle, ticks
    raise AssertionError("it never left")


def test_the_shortcut_through_a_wait_changes_no_cycle(tile, monkeypatch):
    plain = [cycles_to_leave_a_wait(tile, cycle) for cycle in range(200, 212)]
    monkeypatch.setattr(Processor, "_load", Processor._load)
    polling.apply()
    quick = [cycles_to_leave_a_wait(tile, cycle) for cycle in range(200, 212)]
    assert [cycle for cycle, _ in quick] == [cycle for cycle, _ in plain]
    assert len({cycle for cycle, _ in plain}) > 1
    assert quick[0][1] < plain[0][1] / 2
