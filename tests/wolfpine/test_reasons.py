"""What wolfpine's own errors become. Each is raised by the real code, so a change of its wording shows."""

import re

import pytest

pytest.importorskip("framework")

from framework.arch.blackhole import BLACKHOLE_PROFILE
from framework.device.tiles import TensixTile
from framework.network.tt_noc import NUI
from framework.pe.tensix.backends.mover import MoverUnit

from ttprobe_wolfpine.server import refusals
from ttprobe_wolfpine.server.fixes.vector.unit import BlackholeVectorUnit
from ttprobe_wolfpine.server.reasons import reason
from ttprobe_wolfpine.server.riscv.processor import Processor

HERE, ELSEWHERE = 1 | 2 << 6, 11
READ, ATOMIC, WRITE, INLINE, MULTICAST, INCREMENT = 0, 1, 2, 8, 32, 0x107C


@pytest.fixture(scope="module")
def tile():
    with pytest.MonkeyPatch.context() as undo:
        undo.setattr(NUI.RequestInitiator, "initiate", NUI.RequestInitiator.initiate)
        undo.setattr(MoverUnit, "handle_xmov", MoverUnit.handle_xmov)
        undo.setenv("TT_SIM_STRICT_PERF_COUNTERS", "")
        refusals.apply()
        tile = TensixTile(18, 18, 1, 2, profile=BLACKHOLE_PROFILE)
        backend = tile.tensix_coprocessor.getBackend()
        backend.backend_units["SFPU"] = BlackholeVectorUnit(backend)
        yield tile


def tensix(tile, unit, word):
    unit = tile.tensix_coprocessor.getBackend().backend_units[unit]
    unit.next_instruction.append((word, 1))
    unit.clock_tick(0)


def riscv(tile, word, x1=0):
    processor = Processor(tile.brisc, tile.L1_mem)
    tile.brisc.rv_cost = tile.brisc.rv_cost or type("Free", (), {"load_latency": [0] * 64})
    tile.L1_mem.write(0x100, word.to_bytes(4, "little"))
    processor.pc, processor.x[1] = 0x100, x1
    processor.tick(0)
    processor.tick(100)


def noc(tile, control, source=0x1000, to=0x2000, length=32, place=HERE):
    router = tile.noc0_router
    router.noc_directory = {(1, 2): router}
    request = router.request_initiators[0]
    request.ctrl, request.target_addr_low, request.ret_addr_low = control, source, to
    request.target_addr_hi = request.ret_addr_hi = place
    request.at_len_be, request.cmd_ctrl = length, 1
    request.initiate()
    for cycle in range(300):
        router.clock_tick(cycle)


LOAD, JUMP, EBREAK = 0x0000A103, 0x00008067, 0x00100073
CASES = [
    (
        tensix,
        ("SFPU", 0x93 << 24),
        "model the SFPLOADMACRO instruction (TRISC1 (math)). That is the simulator's",
    ),
    (tensix, ("SFPU", 0x93 << 24), "A card runs it, and ttsim does not"),
    (tensix, ("MATH", 0x22 << 24), "not model the CONV3S1 instruction"),
    (tensix, ("MATH", 0x22 << 24), "A card runs it, and --device ttsim may"),
    (tensix, ("THCON", 0x5B << 24 | 7 << 18), "not model this use of BITWOPDMAREG"),
    (tensix, ("XMOV", 0x40 << 24), "not model the XMOV instruction"),
    (
        tensix,
        ("SYNC", 0xA5 << 24 | 4),
        "(SEMGET, TRISC1 (math)): it took from Tensix semaphore 0, which was at 0",
    ),
    (
        tensix,
        ("CFG", 0xB2FF0000),
        "fault of its own while it ran SETC16 (TRISC1 (math)). That says nothing about",
    ),
    (riscv, (LOAD, 0x400000), "program (BRISC at pc 0x100): a load at 0x400000 finds no memory there"),
    (riscv, (LOAD, 0xFFA00000), "not model the unknown register at 0xffa00000"),
    (riscv, (LOAD, 0xFFB1205C), "not model the debug register at offset 0x05c"),
    (riscv, (LOAD, 0xFFB11000), "not model a load at 0xffb11000"),
    (riscv, (JUMP, 0x400000), "it jumped to 0x400000, which is outside L1"),
    (riscv, (EBREAK,), "(BRISC at pc 0x100): it ran ebreak"),
    (riscv, (0x53,), "the instruction 0x53 of RISC-V's F extension"),
    (riscv, (0x12302173,), "the unknown CSR 0x123"),
    (noc, (WRITE, 0x1004), "from 0x1004 to 0x2000 is misaligned: the addresses must be equal modulo 16"),
    (noc, (WRITE | INLINE,), "not model an inline NoC write"),
    (noc, (ATOMIC, 0, 0, 0x307C), "not model a NoC atomic other than a 32-bit increment"),
    (noc, (ATOMIC | MULTICAST, 0, 0, INCREMENT), "not model a multicast NoC atomic"),
    (noc, (READ, 0, 0, 32, ELSEWHERE), "a NoC transfer with (11, 0), where it has no tile"),
    (
        noc,
        (WRITE, 0, 0x400000),
        "a NoC write of 32 bytes from tile (1, 2) runs past the end of a memory",
    ),
]


@pytest.mark.parametrize(("do", "arguments", "said"), CASES)
def test_an_error_becomes_a_plain_sentence(tile, do, arguments, said):
    with pytest.raises(Exception) as raised:
        do(tile, *arguments)
    tile.noc0_router.noc_requests_to_handle = []
    assert said in reason(raised.value)
    assert not re.search(r"Error|\.py|\(\)|TT_SIM", reason(raised.value))


def test_an_increment_is_not_refused(tile):
    noc(tile, ATOMIC, 0x3000, length=INCREMENT)
    tile.noc0_router.request_initiators[0].at_data = 5
    noc(tile, ATOMIC, 0x3000, length=INCREMENT)
    assert tile.L1_mem.read(0x3000, 1) == b"\5"
