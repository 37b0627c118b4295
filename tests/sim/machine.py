"""The whole simulator without ttnn, through its own ABI, and just enough of an assembler to program it."""

import ctypes
import functools
import json
import os
import pickle
import signal
import struct
import sys
import tempfile
import traceback
import warnings

from ttprobe_sim import build

HOME, NEIGHBOUR, BANK = (1, 2), (2, 2), (17, 12)
MASK = 2**32 - 1
OWN_MEMORY, SOFT_RESET, CLOCK, STREAMS = 0xFFB00000, 0xFFB121B0, 0xFFB121F0, 0xFFB40000
BRISC, TRISC0, TRISC1, TRISC2 = (0, 11), (0x6000, 12), (0xA000, 13), (0xE000, 14)
"""Where each starts, and its bit of the soft reset."""
SOURCE, TARGET, NOTES = 0x20000, 0x30000, 0x40000
READ, ATOMIC, WRITE, BYTE_ENABLES, INLINE, ANSWER, MULTICAST, LINKED = 0, 1, 2, 4, 8, 16, 32, 64
TO_SENDER_TOO = 1 << 17
STAY = 0x6F
_ALL_HELD, _STOPPED, _SECONDS = 0x47800, 3, 60


def registers(funct7, funct3, opcode=0x33, rd=3, rs1=1, rs2=2):
    return funct7 << 25 | rs2 << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode


def constant(funct3, number, opcode=0x13, rd=3, rs1=1):
    return (number & 0xFFF) << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode


def load(funct3, offset=0, **fields):
    return constant(funct3, offset, 0x03, **fields)


def store(funct3, offset=0, **fields):
    return registers(offset >> 5 & 127, funct3, 0x23, offset & 31, **fields)


def branch(funct3, offset, **fields):
    high, low = (offset >> 12 & 1) << 6 | offset >> 5 & 63, offset & 30 | offset >> 11 & 1
    return registers(high, funct3, 0x63, low, **fields)


def tensix(word):
    return (word << 2 | word >> 30) & MASK


def put(register, value):
    return [
        (value + 0x800) & 0xFFFFF000 | register << 7 | 0x37,
        constant(0, value, rd=register, rs1=register),
    ]


# These use x29 to x31 only.
def save(address, register=3):
    return [*put(30, address), store(2, rs1=30, rs2=register)]


def poke(address, value):
    return [*put(31, value), *save(address, 31)]


def copy(source, target):
    return [*put(30, source), load(2, rd=31, rs1=30), *save(target, 31)]


def wait_for(address, value):
    return [*put(30, address), *put(29, value), load(2, rd=31, rs1=30), branch(1, -4, rs1=31, rs2=29)]


def interface(noc=0):
    return 0xFFB20000 + 0x10000 * noc


def counter(number, noc=0):
    return interface(noc) + 0x200 + 4 * number


def command(
    control,
    peer,
    size=64,
    *,
    source=SOURCE,
    target=TARGET,
    operand=0,
    first=None,
    own=HOME,
    noc=0,
    arch="blackhole",
):
    """`source` is the far address of a read, an atomic or an inline write. `first` begins a rectangle."""
    far = peer[0] | peer[1] << 6 | ((first[0] | first[1] << 6) << 12 if first else 0)
    near = own[0] | own[1] << 6
    places = (near, far) if control & (WRITE | INLINE) == WRITE else (far, near)
    fields = source, 0, places[0], target, 0, places[1], 0, control, size & MASK, size >> 32, operand
    start = interface(noc) + 0x40
    if arch == "wormhole":
        fields = source, places[0] << 4, 0, target, places[1] << 4, 0, 0, control, size & MASK, operand
        start = interface(noc) + 0x28
    words = wait_for(start, 0)
    for index, value in enumerate(fields):
        words += poke(interface(noc) + 4 * index, value)
    return words + poke(start, 1)


class Stopped(Exception):
    """Its text is the blame and the reason, as in "program: it ran ebreak"."""


class Chip:
    def __init__(self, calls, arch="blackhole"):
        """It sets the process's environment, so it belongs in a child."""
        os.environ["TTPROBE_SIM_ARCH"] = arch
        self.calls = calls
        calls.libttsim_init()

    def write(self, tile, address, data):
        data = data if isinstance(data, bytes) else struct.pack(f"<{len(data)}I", *data)
        self.calls.libttsim_tile_wr_bytes(*tile, ctypes.c_uint64(address), data, len(data))

    def read(self, tile, address, size):
        data = ctypes.create_string_buffer(size)
        self.calls.libttsim_tile_rd_bytes(*tile, ctypes.c_uint64(address), data, size)
        return data.raw

    def start(self, core, programs):
        for (address, _), words in programs.items():
            self.write(core, address, [*words, STAY])
        self.write(core, SOFT_RESET, [_ALL_HELD - sum(1 << bit for _, bit in programs)])

    def clock(self):
        self.calls.libttsim_clock(1)


@functools.cache
def library():
    return ctypes.CDLL(str(build.library(build.zig(sys.executable), build.sources())))


def in_child(work):
    """What `work` returns. A stop ends the simulator's process, so it gets one of its own."""
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as log, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the child uses none of pytest's threads
        if (child := os.fork()) == 0:
            try:
                os.dup2(log.fileno(), 2)
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(_SECONDS)
                os.write(answer.fileno(), pickle.dumps(work()))
                os._exit(0)
            except BaseException:
                os.write(2, traceback.format_exc().encode())
            os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        answer.seek(0), log.seek(0)
        said = log.read().decode(errors="replace")
        if status == _STOPPED:
            raise Stopped("{blame}: {text}".format(**json.loads(said.rpartition("[ttprobe sim] ")[2])))
        assert status == 0, f"The simulator ended with status {status}:\n{said}"
        return pickle.load(answer)


class Memories(dict):
    def bytes(self, address, size, tile=HOME):
        return self[tile][address - SOURCE :][:size]

    def words(self, address, count=1, tile=HOME):
        return list(struct.unpack(f"<{count}I", self.bytes(address, 4 * count, tile)))


def run(programs, memory=None, *, tiles=(HOME, NEIGHBOUR), processor=BRISC, arch="blackhole"):
    """Runs HOME's words, or each core's, and returns what those tiles then hold from SOURCE on."""
    calls = library()

    def work():
        chip = Chip(calls, arch)
        for (tile, address), data in (memory or {}).items():
            chip.write(tile, address, data)
        for core, words in (programs if isinstance(programs, dict) else {HOME: programs}).items():
            chip.start(core, {processor: words})
        chip.clock()
        return {tile: chip.read(tile, SOURCE, NOTES + 0x1000 - SOURCE) for tile in tiles}

    return Memories(in_child(work))
