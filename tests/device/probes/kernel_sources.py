"""Kernels given as strings, and a last one that only a dying case launches."""

import os
from pathlib import Path

import torch
import ttnn

from ttprobe import hookimpl, tt

GOOD = """
#include "kernels/tile.hpp"
void kernel_main() { static_assert(TILE_BYTES == 2048); }
"""
BAD = """
void kernel_main() {
    undeclared();
}
"""
SOURCES = {"good": GOOD, "edited": GOOD.replace("2048", "1"), "bad": BAD, "mistyped": "kernels/{name}.cpp"}


@hookimpl
def parameters():
    return {"launch": ["strings", "file"]}


@hookimpl
def setup_tensors(device):
    return tt.upload(torch.ones(32, 32), device)


@hookimpl
def build_op(case, tensors):
    def from_string(source):
        program = tt.Program(tt.cores(1))
        program.reader(source)
        return program.run(tensors)

    def launch_and_die():
        path = str(Path(__file__).parent / "kernels/copy.cpp")
        kernel = ttnn.KernelDescriptor(path, core_ranges=tt.cores(1), config=ttnn.ReaderConfigDescriptor())
        try:
            ttnn.generic_op([tensors, tensors], ttnn.ProgramDescriptor([kernel], [], []))
        finally:
            os._exit(1)

    if case.launch == "file":
        return launch_and_die
    return {name: lambda source=source: from_string(source) for name, source in SOURCES.items()}
