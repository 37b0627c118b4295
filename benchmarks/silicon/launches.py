"""Programs that do nothing, or only wait, back to back in a trace. What is timed is their dispatch."""

import itertools

import torch
import ttnn

from ttprobe import Param, hookimpl, tt

KERNEL = """
#include <cstdint>
void kernel_main() {
    if constexpr (CYCLES != 0) {
        const auto clock = reinterpret_cast<volatile uint32_t*>(0xFFB121F0);
        for (const uint32_t start = *clock; *clock - start < CYCLES;) {}
    }
}
"""
KERNELS = {"all": ("writer", "reader", "compute"), "writer": ("writer",)}


@hookimpl
def parameters():
    return {
        "kernels": Param("all", "on each core", list(KERNELS)),
        "cores": Param("all", "of the grid", ["one", "all"]),
        "args": Param(0, "runtime arguments of each kernel on each core"),
        "common": Param(0, "common runtime arguments of each kernel"),
        "buffers": Param(0, "circular buffers"),
        "semaphores": 0,
        "groups": Param(1, "sets of cores with kernels of their own"),
        "buffer_groups": Param(1, "sets of cores with buffers of their own"),
        "cycles": Param(0, "for which each kernel waits"),
    }


def columns(width, height, count):
    """The first set is wide, and each other is one column."""
    edges = [0, *range(width - count + 1, width + 1)]
    corners = [
        (ttnn.CoreCoord(a, 0), ttnn.CoreCoord(b - 1, height - 1)) for a, b in itertools.pairwise(edges)
    ]
    return [ttnn.CoreRangeSet([ttnn.CoreRange(*each)]) for each in corners]


@hookimpl
def setup_tensors(device):
    return tt.upload(torch.zeros(32, 32), device)


@hookimpl
def build_op(device, case, tensors):
    size = device.compute_with_storage_grid_size()
    grid = (size.x, size.y) if case.cores == "all" else (1, 1)
    program = tt.Program(tt.cores(*grid), defines={"CYCLES": case.cycles})
    for _ in range(case.semaphores):
        program.semaphore(3)
    for cores in columns(*grid, case.buffer_groups):
        for index in range(case.buffers):
            program.buffer(index, 1, page_bytes=16, cores=cores)
    for number, cores in enumerate(columns(*grid, case.groups)):
        own = {(core.x, core.y): [0] * case.args for core in ttnn.corerange_to_cores(cores) if case.args}
        for kernel in KERNELS[case.kernels]:
            getattr(program, kernel)(
                KERNEL, compile_args=[number], common_args=[0] * case.common, core_args=own, cores=cores
            )
    return lambda: program.run(tensors)
