"""Many cores each read or write 1 MiB of a DRAM bank on NoC 0, so that they contend for its links."""

import ttnn
import zone

from ttprobe import Param, Skip, hookimpl

BANKS = {8: range(8), 12: (1, 2, 3, 0, 4, 6, 9, 10, 11, 8, 7, 5)}
"""By their coordinates, as the published runs deal them out."""


@hookimpl
def parameters():
    return {
        "op": Param("read", choices=["read", "write"]),
        "cores": Param(8, "row by row; each takes the next bank"),
        "bytes": Param(4096, "of one transfer"),
        "count": Param(256, "transfers of each core"),
    }


@hookimpl
def requires(case, target):
    zone.check_size(case, target)
    if target.dram_banks not in BANKS:
        raise Skip("it needs a chip with all its DRAM banks")
    return {}


def banks_of(device):
    return BANKS[device.dram_grid_size().x]


def grid_of(device, case):
    columns = min(case.cores, device.compute_with_storage_grid_size().x)
    return columns, -(-case.cores // columns)


@hookimpl
def setup_tensors(device, case):
    return zone.with_dram(case, device, grid_of(device, case))


@hookimpl
def build_op(device, case, tensors):
    pages = ttnn.TensorAccessorArgs(tensors.source if case.op == "read" else tensors.target)
    banks, (columns, _) = banks_of(device), grid_of(device, case)
    flags = [case.op == "read", False, len(banks), *pages.get_compile_time_args()]
    own = {(index % columns, index // columns): [banks[index % len(banks)]] for index in range(case.cores)}
    return zone.variant("dram.cpp", flags, case, tensors, own, noc=0)


@hookimpl
def reference(case, tensors):
    written = banks_of(tensors.target.device())[: case.cores]
    return zone.delivered(tensors, range(case.cores) if case.op == "read" else written)


@hookimpl
def metrics(case, tensors):
    return {"zone_cycles": ttnn.to_torch(tensors.clocks)[: case.cores, 0].max().item()}
