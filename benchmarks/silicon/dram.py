"""Core (0, 0) reads or writes DRAM, timed in the kernel from the first request to the end of the barrier."""

import ttnn
import zone

from ttprobe import Param, hookimpl, tt

CORE = (1, 1)
BANKS = 7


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
def requires(case):
    zone.check_size(case)
    return {"grid": CORE}


@hookimpl
def setup_tensors(device, case):
    packet = zone.packet(case)
    local = zone.in_l1(packet, device, CORE)
    pages = tt.upload(packet.repeat(device.dram_grid_size().x, 1), device, **zone.WORDS)
    source, target = (pages, local) if case.op == "read" else (local, pages)
    return zone.Tensors(source, target, zone.clocks(device, CORE))


@hookimpl
def build_op(case, tensors):
    pages = ttnn.TensorAccessorArgs(tensors.source if case.op == "read" else tensors.target)
    flags = [case.op == "read", case.banks == "all", *pages.get_compile_time_args()]
    return zone.variant("dram.cpp", flags, case, tensors, {(0, 0): [0]}, noc=case.noc)


@hookimpl
def reference(case, tensors):
    is_spread = case.op == "write" and case.banks == "all"
    return zone.delivered(tensors, range(min(case.count, BANKS) if is_spread else 1))


@hookimpl
def metrics(tensors):
    return zone.zone_cycles(tensors, [0])
