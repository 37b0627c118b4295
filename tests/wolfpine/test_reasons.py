"""What wolfpine's own errors become. Each is raised by the real code, so a change of its wording shows."""

import re

import pytest

pytest.importorskip("framework")

from framework.arch.blackhole import BLACKHOLE_PROFILE
from framework.device.tiles import TensixTile
from framework.pe.tensix.backends.mover import MoverUnit

from ttprobe_wolfpine.server import refusals
from ttprobe_wolfpine.server.fixes.vector.unit import BlackholeVectorUnit
from ttprobe_wolfpine.server.reasons import reason
from ttprobe_wolfpine.server.riscv.processor import Processor


@pytest.fixture(scope="module")
def tile():
    with pytest.MonkeyPatch.context() as undo:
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
]


@pytest.mark.parametrize(("do", "arguments", "said"), CASES)
def test_an_error_becomes_a_plain_sentence(tile, do, arguments, said):
    with pytest.raises(Exception) as raised:
        do(tile, *arguments)
    assert said in reason(raised.value)
    assert not re.search(r"Error|\.py|\(\)|TT_SIM", reason(raised.value))
