"""Random programs may stop the simulator, but never crash it: `python -m sim.fuzz LIBRARY ARCH SEED ROUNDS`.

Most random words stop a program at once. So a piece that ran to its end is kept for the next to follow.
"""

import ctypes
import functools
import itertools
import os
import random
import re
import sys
from collections import Counter

from sim import machine
from sim.machine import BANK, BRISC, HOME, NEIGHBOUR, NOTES, SOURCE, TRISC1, poke, put, tensix
from ttprobe_sim import build

OPCODES = [int(n, 16) for n in re.findall(r'Row\{(0x\w\w), \{"', (build.NATIVE / "core/isa.cpp").read_text())]
PACR, UNPACR = 0x41, 0x42
HARVESTING = {"blackhole": "0x3FF8", "wormhole": "0x1ED"}
"""Three columns or rows are quicker to fork."""
SETTINGS = {
    "blackhole": {18: 1, 24: 0xFF, 70: 1, 64: 0x15, 72: 5, 49: 128, 112: 0x15, 120: 5},
    "wormhole": {
        14: 1,
        20: 0xFF,
        58: 1,
        86: 1,
        98: 1,
        126: 1,
        52: 0x15,
        60: 5,
        40: 128 << 16,
        92: 0x15,
        100: 5,
    },
}
"""By word of the configuration: just enough for the packers and the unpackers to do any work."""
ALL_OF_SRCA = {"blackhole": 0xB2050004, "wormhole": 0xB2030004}
REGIONS = {
    0: 0x1000,  # the mailboxes, which the observers read
    SOURCE: 0x1000,
    0x16E000 - 64: 128,  # the ends of L1
    0x180000 - 64: 128,
    0xFFB00000: 0x2040,
    0xFFB11000: 0x100,
    0xFFB12000: 0x300,
    0xFFB14000: 0xA040,
    0xFFB20000: 0x20000,
    0xFFB40000: 0x40040,
    0xFFBD8000: 0x8040,
    0xFFE00000: 0x400,
    0xFFE40000: 0x30000,
    0xFFE80000: 0x80,
    0xFFEC0000: 0x4000,
    0xFFEF0000: 0x1000,
}
GO_SIGNAL, KERNEL, KEPT_WORDS = 0xFF0, 0x12000, 1500
DISPATCHER, CLOCKS_OF_A_DEADLOCK = (3, 11), 1001
SET_VALID, SET_X_ENDS, SYNC = 0x57000003, 0x5EE03C00, 0xFFE80004


def number(rng):
    """Zero fields are the legal ones, and full ones the dangerous."""
    bits = [rng.getrandbits(32) for _ in range(3)]
    return rng.choice(
        [bits[0], bits[0] & bits[1] & bits[2], bits[0] % 70, 1 << bits[0] % 32, ~(bits[0] % 70)]
    )


def address(rng):
    start, size = rng.choice(list(REGIONS.items()))
    return (start + rng.randrange(size)) & -rng.choice([1, 4, 4, 64])


def riscv(rng, arch):
    opcode = rng.choice([0x03, 0x23, 0x13, 0x33, 0x2F, 0x63, 0x67, 0x73, rng.getrandbits(7)])
    funct7 = rng.choice([0, 0, 1, rng.getrandbits(7)])
    return [*put(1, address(rng)), *put(2, number(rng)), machine.registers(funct7, rng.randrange(8), opcode)]


def instruction(rng, arch):
    opcode = rng.choice([PACR, UNPACR, *[rng.choice(OPCODES)] * 8])
    return [tensix(rng.choice([SET_VALID, *[opcode << 24 | number(rng) & 0xFFFFFF] * 9]))]


def setting(rng, arch):
    """Of the configuration, or of a register that Tensix instructions take addresses from."""
    start, words = rng.choice([(0xFFEF0000, 224), (0xFFE00000, 64)])
    return poke(start + 4 * rng.randrange(words), number(rng))


def transfer(rng, arch):
    def tile():
        others = [BANK, (19, 24)] if arch == "blackhole" else [(0, 0), (0, 3), (1, 0)]  # DRAM, PCIe, Ethernet
        return rng.choice([HOME, NEIGHBOUR, (3, 5), *others, (rng.randrange(64), rng.randrange(64))])

    control = rng.choice([rng.getrandbits(7), rng.getrandbits(5), rng.getrandbits(18)])
    return machine.command(
        control,
        tile(),
        rng.choice([4, 64, 0x107C, rng.getrandbits(16), rng.getrandbits(64)]),
        source=rng.choice([SOURCE, address(rng)]),
        target=rng.choice([SOURCE, address(rng)]),
        operand=number(rng),
        first=tile(),
        noc=rng.randrange(2),
        arch=arch,
    )


def start_up(arch):
    settings = (poke(0xFFEF0000 + 4 * word, value) for word, value in SETTINGS[arch].items())
    return [*itertools.chain(*settings), tensix(ALL_OF_SRCA[arch]), tensix(SET_X_ENDS)]


def launch(chip, arch, words):
    """Calls the words as a kernel, with the sanitizer and the profiler on. Did they run to their end?"""
    ending = [*machine.copy(SYNC, NOTES + 4), *poke(NOTES, 1), machine.constant(0, 0, 0x67, rd=0, rs1=28)]
    waiting = [*put(30, GO_SIGNAL), machine.load(4, 3, rd=31, rs1=30), machine.branch(0, -4, rs1=31, rs2=0)]
    chip.write(HOME, KERNEL, waiting + start_up(arch) + words + ending)
    call = [*put(1, KERNEL), machine.constant(0, 0, 0x67, rd=28), *poke(GO_SIGNAL, 0)]
    chip.start(HOME, {BRISC: [], TRISC1: call})
    chip.write(DISPATCHER, SOURCE, [0x80 << 24])
    go = machine.command(
        machine.WRITE | machine.MULTICAST, HOME, 4, target=GO_SIGNAL, first=HOME, own=DISPATCHER, arch=arch
    )
    chip.start(DISPATCHER, {BRISC: go})
    for _ in range(7):
        chip.clock()
    now = chip.read(HOME, machine.CLOCK, 4)
    chip.clock()
    if chip.read(HOME, machine.CLOCK, 4) == now and chip.read(HOME, GO_SIGNAL, 4) != bytes(4):
        for _ in range(CLOCKS_OF_A_DEADLOCK):
            chip.clock()
    chip.calls.ttprobe_take_launches()
    return chip.read(HOME, NOTES, 1) == b"\1"


def main(library, arch, seed, rounds):
    os.environ["TT_METAL_WATCHER"] = "1"  # the host then gets its turn, even if a launch never ends
    os.environ["TTPROBE_SIM_HARVESTING"] = HARVESTING[arch]
    chip, rng, endings, kept = machine.Chip(ctypes.CDLL(library), arch), random.Random(seed), Counter(), []
    chip.calls.ttprobe_set_l1_base(SOURCE)
    chip.calls.ttprobe_check(bytes(24), 1)
    chip.calls.ttprobe_profile(True)
    chip.write(HOME, SOURCE, rng.randbytes(0x1000))
    for index in range(rounds):
        piece = rng.choices([riscv, instruction, setting, transfer], [3, 8, 2, 2])[0](rng, arch)
        try:
            ending = (
                "ended"
                if machine.in_child(functools.partial(launch, chip, arch, kept + piece))
                else "waiting"
            )
        except machine.Stopped as stopped:
            ending = str(stopped).partition(":")[0]
            assert ending != "simulator", f"Round {index}: {stopped}"
        except AssertionError as error:
            sys.exit(f"Round {index} of seed {seed}, after {[f'{word:#x}' for word in piece]}: {error}")
        endings[ending] += 1
        if ending == "ended":
            kept = kept + piece if len(kept) < KEPT_WORDS else []
    assert endings["ended"] > rounds / 4 and {"program", "undefined", "limit"} <= endings.keys(), endings
    print(dict(endings))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
