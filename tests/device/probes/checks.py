"""Right and wrong uses of a device, each of which the core must tell apart."""

import itertools

import torch
import ttnn
from copying import copy

from ttprobe import Variant, hookimpl, tt

TILES = 8
EVERY_TILE = range(TILES)
kept = []


@hookimpl
def parameters():
    return {"use": ["copies", "in_place", "counts", "integers", "refused", "leaks", "after_leak"]}


@hookimpl
def requires():
    return {"l1_small_size": 16384}


@hookimpl
def setup_tensors(device, case):
    held = ttnn.get_memory_view(device, ttnn.BufferType.DRAM).total_bytes_allocated_per_bank
    host = torch.randn(64, 128).bfloat16()
    x = tt.upload(host, device)
    if case.use == "leaks":
        kept.append(x)
    return {"host": host, "x": x, "out": tt.upload(host, device), "held": held, "device": device}


def copies(device, host, x, out):
    def fresh():
        return ttnn.allocate_tensor_on_device(x.spec, device)

    def first_call_only():
        calls = itertools.count()
        return lambda: copy(x, fresh(), () if next(calls) else EVERY_TILE)

    def poison():
        tt.poison(out)

    return {
        # The same kernel with few arguments and then with many is the trap in generic_op's program cache.
        "one_tile": Variant(lambda: copy(x, out, [0]), reset=poison),
        "right": Variant(lambda: copy(x, out, EVERY_TILE), reset=poison, tolerance="exact"),
        "fresh": lambda: copy(x, fresh(), EVERY_TILE),
        "fresh_unwritten": lambda: copy(x, fresh(), ()),
        "first_call_only": first_call_only(),
    }


def in_place(device, host, x, out):
    def add():
        return ttnn.add(out, x, output_tensor=out)

    def restore():
        tt.refill(out, host)

    return {"without_reset": add, "with_reset": Variant(add, reset=restore)}


def counts(device, host, x, out):
    def once():
        return copy(x, out, EVERY_TILE)

    return {
        "once": Variant(once, baseline=True),
        "twice": lambda: [once(), once()][1],
        "with_helpers": Variant(once, reset=once, readback=lambda result: once()),
    }


def integers(device, host, x, out):
    large = ttnn.from_torch(torch.full((32, 32), 2**32 - 2), dtype=ttnn.uint32, device=device)
    return lambda: large


@hookimpl
def build_op(device, case, tensors):
    host, x, out = (tensors[name] for name in ("host", "x", "out"))
    if case.use == "refused":
        return {"misshapen": lambda: ttnn.matmul(x, x), "next": lambda: copy(x, out, EVERY_TILE)}
    if case.use in ("leaks", "after_leak"):
        return lambda: x
    return globals()[case.use](device, host, x, out)


@hookimpl
def reference(case, tensors):
    if case.use == "integers":
        return torch.full((32, 32), 2**32 - 2)
    return tensors["host"].double() * (2 if case.use == "in_place" else 1)


@hookimpl
def metrics(tensors):
    small = ttnn.get_memory_view(tensors["device"], ttnn.BufferType.L1_SMALL).total_bytes_per_bank
    return {"held at the start": tensors["held"], "l1_small": small}
