"""Transfers between cores' L1, timed in the kernel from the first request to the end of the barrier.

Reads are NCRISC's on NoC 1, and writes BRISC's on NoC 0, as in the published runs.
"""

import ttnn
import zone

from ttprobe import Param, Skip, hookimpl

PATTERNS = {
    "neighbour": "core (0, 0) and core (0, 1)",
    "diagonal": "core (0, 0) and core (1, 1)",
    "inside": "core (0, 0) and the area, which it is part of",
    "outside": "the core after the area's first row (below it, if that is its only one) and the area",
    "all": "each core of the area and the area",
}


@hookimpl
def parameters():
    return {
        "op": Param("write", "linked is a linked multicast", ["read", "write", "multicast", "linked"]),
        "pattern": Param("neighbour", "; ".join(map(": ".join, PATTERNS.items())), list(PATTERNS)),
        "area": Param((1, 1), "columns x rows of peers, from core (0, 0)"),
        "bytes": Param(2048, "of one transfer"),
        "count": Param(16, "transfers for each peer"),
    }


def ends(case):
    """The cores that issue the transfers, and their peers in order."""
    columns, rows = case.area
    area = [(x, y) for y in range(rows) for x in range(columns)]
    return {
        "neighbour": ([(0, 0)], [(0, 1)]),
        "diagonal": ([(0, 0)], [(1, 1)]),
        "inside": ([(0, 0)], area[1:] if case.op in ("read", "write") else area),
        "outside": ([(0, 1) if rows == 1 else (columns, 0)], area),
        "all": (area, area),
    }[case.pattern]


def extent(case):
    issuers, peers = ends(case)
    return tuple(max(axis) + 1 for axis in zip(*issuers, *peers, strict=True))


def rows_of(cores, case):
    columns, _ = extent(case)
    return [y * columns + x for x, y in cores]


@hookimpl
def requires(case, target):
    zone.check_size(case, target)
    if case.pattern in ("inside", "all") and case.area == (1, 1):
        raise Skip("the area holds no other core. Give a larger one, such as area=2x2")
    return {"grid": extent(case)}


@hookimpl
def setup_tensors(device, case):
    packet, grid = zone.packet(case), extent(case)
    source, target = zone.in_l1(packet, device, grid), zone.in_l1(0 * packet, device, grid)
    return zone.Tensors(source, target, zone.clocks(device, grid))


@hookimpl
def build_op(device, case, tensors):
    issuers, peers = ends(case)
    places = [device.worker_core_from_logical_core(ttnn.CoreCoord(*core)) for core in peers]
    words = [place.x << 16 | place.y for place in places]
    if case.op in ("read", "write"):
        kernel, flags = "unicast.cpp", [case.op == "read", case.pattern in ("neighbour", "diagonal")]
    else:
        kernel, flags, words = (
            "multicast.cpp",
            [case.op == "linked", issuers[0] in peers],
            [words[0], words[-1]],
        )
    arguments = {core: [len(peers), *words] for core in issuers}
    return zone.variant(kernel, flags, case, tensors, arguments, noc=int(case.op == "read"))


@hookimpl
def reference(case, tensors):
    issuers, peers = ends(case)
    return zone.delivered(tensors, rows_of(issuers if case.op == "read" else peers, case))


@hookimpl
def metrics(case, tensors):
    issuers, _ = ends(case)
    return zone.zone_cycles(tensors, rows_of(issuers, case))
