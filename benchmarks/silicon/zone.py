"""What the probes of timed transfers share. kernels/zone.h is its other half."""

import statistics
from pathlib import Path
from typing import NamedTuple

import torch
import ttnn

from ttprobe import Skip, Variant, tt

PACKET_BYTES = {"blackhole": 16384, "wormhole": 8192}
ALIGNMENT = 64
WORDS = {"dtype": ttnn.int32, "layout": ttnn.ROW_MAJOR_LAYOUT}
ARGUMENTS = 128
"""Every kernel gets this many, since the program cache ignores their number."""


class Tensors(NamedTuple):
    source: ttnn.Tensor
    """Each of its rows, a core's shard or a bank's page, holds the same packet."""
    target: ttnn.Tensor
    clocks: ttnn.Tensor


def check_size(case, target):
    most = PACKET_BYTES[target.arch]
    if case.count < 1 or case.bytes % ALIGNMENT or not 0 < case.bytes <= most:
        raise Skip(f"count must be 1 or more, and bytes a multiple of {ALIGNMENT} up to {most}")


def packet(case):
    return torch.randint(1, 2**30, (case.bytes // 4,), dtype=torch.int32)


def in_l1(row, device, grid):
    """A copy of the row on each core of the grid."""
    shard = ttnn.ShardSpec(tt.cores(*grid), [1, len(row)], ttnn.ShardOrientation.ROW_MAJOR)
    memory = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shard)
    return tt.upload(row.repeat(grid[0] * grid[1], 1), device, memory=memory, **WORDS)


def clocks(device, grid):
    return in_l1(torch.zeros(ALIGNMENT // 4, dtype=torch.int32), device, grid)


def with_dram(case, device, grid):
    """The packet on each core of the grid, and in a page of each bank."""
    row = packet(case)
    local = in_l1(row, device, grid)
    pages = tt.upload(row.repeat(device.dram_grid_size().x, 1), device, **WORDS)
    source, target = (pages, local) if case.op == "read" else (local, pages)
    return Tensors(source, target, clocks(device, grid))


def core_ranges(cores):
    """Whole rows of a rectangle, and perhaps a last one that is shorter."""
    short = [core for core in cores if core[1] > max(cores)[1]]
    parts = filter(None, [[core for core in cores if core not in short], short])
    return ttnn.CoreRangeSet(
        [ttnn.CoreRange(ttnn.CoreCoord(*min(part)), ttnn.CoreCoord(*max(part))) for part in parts]
    )


def variant(kernel, flags, case, tensors, own_arguments, *, noc):
    """The kernel on each core of `own_arguments`: on NCRISC if it reads, else on BRISC.

    tt.Program ties each RISC-V to one NoC, and the published runs pair them both ways.
    """
    source, target, ticks = (tensor.buffer_address() for tensor in tensors)
    arguments = ttnn.RuntimeArgs()
    for (x, y), own in own_arguments.items():
        words = [source, target, case.bytes, case.count, ticks, *own]
        if len(words) > ARGUMENTS:
            raise Skip(f"it takes {len(words)} runtime arguments, over {ARGUMENTS}. Use a smaller area")
        arguments[x][y] = words + [0] * (ARGUMENTS - len(words))
    processor = getattr(ttnn.DataMovementProcessor, "RISCV_1" if case.op == "read" else "RISCV_0")
    descriptor = ttnn.KernelDescriptor(
        kernel_source=str(Path(__file__).parent / "kernels" / kernel),
        core_ranges=core_ranges(own_arguments),
        compile_time_args=[int(flag) for flag in flags],
        # Whether the program cache tells NoCs apart by the config is not documented. It does by a define.
        defines=[("ZONE_NOC", str(noc))],
        runtime_args=arguments,
        config=ttnn.DataMovementConfigDescriptor(processor, getattr(ttnn.NOC, f"NOC_{noc}")),
    )
    program = ttnn.ProgramDescriptor(kernels=[descriptor], semaphores=[], cbs=[])

    def call():
        ttnn.generic_op([tensors.source, tensors.clocks, tensors.target], program)
        return tensors.target

    def reset():
        for tensor in tensors.target, tensors.clocks:
            tt.refill(tensor, torch.zeros(tuple(tensor.shape), dtype=torch.int32))

    return Variant(call, reset=reset, writes=[tensors.clocks])


def delivered(tensors, rows):
    """The target, with the packet in those rows and zeros in the others."""
    expected = torch.zeros(tuple(tensors.target.shape), dtype=torch.int32)
    expected[list(rows)] = ttnn.to_torch(tensors.source)[0]
    return expected


def zone_cycles(tensors, rows):
    """The metric: the median count of the cores that hold those rows."""
    return {"zone_cycles": statistics.median(ttnn.to_torch(tensors.clocks)[list(rows), 0].tolist())}
