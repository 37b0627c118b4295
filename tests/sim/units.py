"""The simulator's Tensix units alone: run instructions, and see their state as arrays."""

import ctypes
import functools
import importlib.util
import re
import sys
import weakref
from enum import IntEnum
from pathlib import Path

import numpy as np

from ttprobe_sim import build

CONFIG, DST, REGISTERS = 0xFFEF0000, 0xFFBD8000, 0xFFB00000
BANK_BYTES = 224 * 4
NOP = 0x02 << 24
BLAMES = ("program", "misaligned", "undefined", "limit", "simulator")


class Format(IntEnum):
    FP32, FP16, BFP8_A, BFP4_A, TF32, BF16, BFP8_B, BFP4_B, INT32, INT16, FP8, BFP2_A = range(12)
    INT8, BFP2_B = 14, 15

    @property
    def size(self):
        """The bytes of a value, as addresses count them."""
        return (4, 2, 1, 1)[self & 3]


class Stopped(Exception):
    """Its text is the blame and the reason, as in "limit: PACR with downsampling"."""


class _Stop(ctypes.Structure):
    _fields_ = (("blame", ctypes.c_uint8), ("text", ctypes.c_char * 256))


class _Report(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_uint32)
        for name in (
            *("waits", "bytes_packed", "read_32_bits", "accumulated"),
            *("bytes_unpacked", "value_bits", "throttle", "loaded", "accesses", "vector_is_busy"),
        )
    )


def files():
    return [*build.sources("base", "tensix"), Path(__file__).with_suffix(".cpp")]


@functools.cache
def library():
    loaded = ctypes.CDLL(str(build.library(build.zig(sys.executable), files())))
    pointer, number, stop = ctypes.c_void_p, ctypes.c_uint32, ctypes.POINTER(_Stop)
    for function, result, arguments in (
        (loaded.rig_new, pointer, (ctypes.c_bool,)),
        (loaded.rig_delete, None, (pointer,)),
        (loaded.rig_view, pointer, (pointer, ctypes.c_char_p, number)),
        (loaded.rig_run, stop, (pointer, number, pointer, number)),
        (loaded.rig_access, stop, (pointer, number, number, number, ctypes.c_bool, number)),
    ):
        function.restype, function.argtypes = result, arguments
    return loaded


@functools.cache
def fields(arch="blackhole"):
    """By name: whether it is a thread's, its word, its first bit and its mask, as kernels have them."""
    ttnn = Path(importlib.util.find_spec("ttnn").origin).parent
    text = next((ttnn / "tt_metal/hw/inc/internal/tt-1xx" / arch).rglob("cfg_defines.h")).read_text()
    found = {}
    for section in text.split("// Registers for ")[1:]:
        numbers = dict(re.findall(r"#define\s+(\w+)\s+(\w+)", section))
        for name in (key.removesuffix("_SHAMT") for key in numbers if key.endswith("_SHAMT")):
            place = (int(numbers[f"{name}_{part}"], 0) for part in ("ADDR32", "SHAMT", "MASK"))
            found[name] = (section.startswith("THREAD"), *place)
    return found


class Units:
    """Instructions are issued one a cycle, by `thread`. The arrays are the units' own memory."""

    def __init__(self, thread=1, arch="blackhole"):
        self._library, self.thread, self.arch = library(), thread, arch
        self._rig = self._library.rig_new(arch == "wormhole")
        weakref.finalize(self, self._library.rig_delete, self._rig)
        self.l1 = self.view("l1", "u1", 1536 << 10)
        self.registers = self.view("registers", "u4", 1 << 18)
        """The words from REGISTERS on."""
        self.config = self.view("config", "u4", (2, 224))
        self.thread_config = self.view("thread_config", "u2", (3, 68))
        self.gprs = self.view("gprs", "u4", (3, 64))
        self.adcs = self.view("adcs", "u4", (3, 3, 2, 2, 4))
        """By thread, unit (the unpackers, the packer), channel, counter or mark, and axis."""
        self.rwcs = self.view("rwcs", "u4", (3, 9))
        """By thread: SrcA, SrcB and Dst, each with its mark; the phase; the stack's top; the bias."""
        self.dst = self.view("dst", "u2", (1024, 16))
        self.dst_is_valid = self.view("dst_is_valid", "?", 1024)
        self.lregs = self.view("lregs", "u4", (17, 32))
        self.report = _Report.from_address(self._library.rig_view(self._rig, b"report", 0))

    def view(self, name, kind, shape=1, index=0):
        """One of those that `rig_view` names. It is good while these units are."""
        memory = ctypes.c_char * (int(np.prod(shape)) * np.dtype(kind).itemsize)
        address = self._library.rig_view(self._rig, name.encode(), index)
        return np.frombuffer(memory.from_address(address), kind).reshape(shape)

    @property
    def cycles(self):
        return int(self.view("now", "i8")[0])

    def accesses(self, writes):
        """The address and the size of each write to L1 so far, or of each read."""
        made = self.view("accesses", "u4", (4096, 3))[: self.report.accesses].tolist()
        return [(address, size) for is_write, address, size in made if is_write == writes]

    def run(self, *words):
        program = np.array(words, np.uint32)
        _check(self._library.rig_run(self._rig, self.thread, program.ctypes.data, len(words)))
        return self

    def load(self, address, size=4):
        _check(self._library.rig_access(self._rig, self.thread, address, size, False, 0))
        return self.report.loaded

    def store(self, address, value, size=4):
        _check(self._library.rig_access(self._rig, self.thread, address, size, True, value))

    def configure(self, **values):
        """Sets fields of the first bank, or of the thread, by their names."""
        for name, value in values.items():
            is_threads, word, first, mask = fields(self.arch)[name]
            words = self.thread_config[self.thread] if is_threads else self.config[0]
            new = int(words[word]) & ~mask | int(value) << first & mask
            if is_threads:
                words[word] = new
            else:
                self.store(CONFIG + 4 * word, new)
        return self


def _check(stop):
    if stop:
        raise Stopped(f"{BLAMES[stop.contents.blame]}: {stop.contents.text.decode()}")
