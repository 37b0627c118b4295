"""`--device sanitized:2x2` is sim, built by g++ with the address and undefined-behaviour sanitizers."""

import os
import subprocess
import sys
from pathlib import Path

from ttprobe import hookimpl
from ttprobe_sim import build
from ttprobe_sim.device import Sim

GXX = "g++", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
# It checks an index into an array that is a member, which the address sanitizer cannot.
COMPILER = build.Compiler((*GXX, "-O0", "-D_GLIBCXX_ASSERTIONS"), GXX)


def library(progress=None):
    return build.library(COMPILER, build.sources(), progress)


def preloading():
    """The sanitizer must be a process's first library, and must find C++'s when it starts."""
    asan = subprocess.check_output(["g++", "-print-file-name=libasan.so"], text=True).strip()
    newer = Path(sys.prefix, "lib/libstdc++.so.6")  # a conda environment's, which its torch needs
    return {
        "LD_PRELOAD": f"{asan} {newer if newer.exists() else newer.name}",
        "ASAN_OPTIONS": "detect_leaks=0",
    }


class Sanitized(Sim):
    name = "sanitized"
    stands_in_for_a_card = False

    def compile(self, python, progress):
        return library(progress)

    def environment(self, setup, scratch):
        return {**super().environment(setup, scratch), **preloading()}

    def open(self, setup, scratch):
        del os.environ["LD_PRELOAD"]  # not into the kernels' compiler
        return super().open(setup, scratch)


@hookimpl
def devices():
    return [Sanitized]
