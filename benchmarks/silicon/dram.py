"""Core (0, 0) reads or writes DRAM, timed in the kernel from the first request to the end of the barrier."""

import ttnn
import zone

from ttprobe import Param, hookimpl

CORE = (1, 1)


def banks(device):
    """Of the cards on which the published runs were made."""
    return 7 if device.arch() == ttnn.Arch.BLACKHOLE else 12


@hookimpl
def parameters():
    return {
        "op": Param("read", "by NCRISC and by BRISC", ["read", "write"]),
        "banks": Param("all", "one page of bank 0 again and again, or of each bank in turn", ["one", "all"]),
        "noc": Param([0, 1], choices=[0, 1]),
        "bytes": Param(2048, "of one transfer"),
        "count": Param(16, "transfers"),
    }


@hookimpl
def requires(case, target):
    zone.check_size(case, target)
    return {"grid": CORE}


@hookimpl
def setup_tensors(device, case):
    return zone.with_dram(case, device, CORE)


@hookimpl
def build_op(device, case, tensors):
    pages = ttnn.TensorAccessorArgs(tensors.source if case.op == "read" else tensors.target)
    flags = [case.op == "read", case.banks == "all", banks(device), *pages.get_compile_time_args()]
    return zone.variant("dram.cpp", flags, case, tensors, {(0, 0): [0]}, noc=case.noc)


@hookimpl
def reference(case, tensors):
    is_spread = case.op == "write" and case.banks == "all"
    return zone.delivered(tensors, range(min(case.count, banks(tensors.source.device())) if is_spread else 1))


@hookimpl
def metrics(tensors):
    return zone.zone_cycles(tensors, [0])
