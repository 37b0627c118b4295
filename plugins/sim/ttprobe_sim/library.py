"""The simulator that ttnn has loaded into this process, asked for times and findings."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ttprobe_sim.findings import Access, Launch


class CheckOrder(ctypes.Structure):
    """As in native/observe/sanitizer/findings.hpp."""

    _fields_ = (
        ("floor", ctypes.c_uint32),
        ("poison", ctypes.c_uint32),
        ("zero_unwritten", ctypes.c_uint64),
        ("zero_stale", ctypes.c_uint64),
        ("slow", 3 * ctypes.c_uint32),
    )


class GivenArguments(NamedTuple):
    """As in the same header."""

    x: int
    y: int
    processor: int
    own: int
    common: int


class Library:
    def __init__(self) -> None:
        self._calls = ctypes.CDLL(os.environ["TT_METAL_SIMULATOR"], os.RTLD_NOLOAD)
        self._calls.ttprobe_take_launches.restype = ctypes.c_char_p
        self._calls.ttprobe_accesses_by_core.restype = ctypes.c_char_p
        self._calls.ttprobe_timeline.restype = ctypes.c_void_p
        self._calls.ttprobe_ring_pages.restype = ctypes.c_uint64

    def set_l1_base(self, address: int) -> None:
        self._calls.ttprobe_set_l1_base(address)

    def check(self, orders: Sequence[CheckOrder]) -> None:
        """One for each launch from now on, and the last for all after it. With none, the checks are off."""
        self._calls.ttprobe_check((CheckOrder * len(orders))(*orders), len(orders))

    def give_arguments(self, kernels: Sequence[GivenArguments]) -> None:
        self._calls.ttprobe_give_arguments(np.array(kernels, np.uint32).tobytes(), len(kernels))

    def run_back_to_back(self, is_on: bool) -> None:
        """Otherwise each launch waits until the chip is quiet. Only then is it checked or profiled."""
        self._calls.ttprobe_run_back_to_back(is_on)

    def ring_pages(self, *, of_go_signals: bool) -> int:
        """How many have gone through one of the dispatcher's two rings."""
        return int(self._calls.ttprobe_ring_pages(of_go_signals))

    def profile(self, is_on: bool) -> None:
        """Either way, the timeline starts afresh."""
        self._calls.ttprobe_profile(is_on)

    def take_launches(self) -> list[Launch]:
        """Those that have ended since the last call."""
        return _decoded(self._calls.ttprobe_take_launches())

    def accesses_by_core(self, launch: int, access: int) -> list[Access]:
        """Of one of the accesses of one of the launches that were last taken."""
        return _decoded(self._calls.ttprobe_accesses_by_core(launch, access))

    def timeline(self) -> Any:
        """The lists of numbers that the launches' `sampled` name, in one flat array."""
        words = ctypes.c_uint64()
        first = self._calls.ttprobe_timeline(ctypes.byref(words))
        return np.frombuffer(ctypes.string_at(first, 4 * words.value), np.int32)


def _decoded(text: bytes) -> list[Any]:
    return list(json.loads(os.fsdecode(text)))
