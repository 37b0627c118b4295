"""Each path through the card's trace timer. It needs fast dispatch, so it is run by hand:

probe run tests/device/probes/tracing.py --device ttsim-trace

Every case passes, but for `raises`, which is an error, and `host_state`, which fails on the trace replay.
"""

import itertools

import torch
import ttnn
from copying import copy

from ttprobe import Variant, hookimpl, tt


@hookimpl
def parameters():
    paths = ["plain", "in_place", "fills_l1", "untraceable", "raises", "host_state", "small_region"]
    return {"path": [*paths, "own_trace"]}


@hookimpl
def requires(case):
    return {"trace_region_size": 8192} if case.path == "small_region" else {}


@hookimpl
def setup_tensors(device):
    host = torch.randn(32, 64).bfloat16()
    return host, tt.upload(host, device), tt.upload(host, device), tt.upload(2 * host, device)


@hookimpl
def build_op(device, case, tensors):
    host, x, out, doubled = tensors
    calls = itertools.count()
    free = tt.free_l1_bytes(device) * device.core_grid.num_cores

    def add():
        return ttnn.add(x, x)

    def fills_l1():
        shape = ttnn.Shape([32, 32 * int(0.7 * free / 2048)])
        return ttnn.allocate_tensor_on_device(
            shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device, ttnn.L1_MEMORY_CONFIG
        ), add()

    def raises():
        if ttnn.is_trace_capture_active(device):
            raise ValueError("on purpose")
        return add()

    def host_state():
        return copy(doubled, out, [0, 1] if next(calls) < 2 else [0, 0])

    def own_trace():
        """It writes to `out`, which no op names, and to a tensor that is freed."""
        ttnn.execute_trace(device, trace, cq_id=0, blocking=True)
        return add()

    if case.path == "own_trace":
        add(), copy(doubled, out, [0, 1]), tt.poison(out)
        trace = ttnn.begin_trace_capture(device, cq_id=0)
        held = [add(), add()]
        copy(held.pop(), out, [0, 1])
        ttnn.end_trace_capture(device, trace, cq_id=0)
        held.clear()

    special = {
        "own_trace": Variant(own_trace, writes=[out]),
        "in_place": Variant(lambda: ttnn.add(out, x, output_tensor=out), reset=lambda: tt.refill(out, host)),
        "fills_l1": Variant(fills_l1, readback=lambda result: result[1]),
        "untraceable": lambda: tt.upload(ttnn.to_torch(add()), device),
        "raises": raises,
        "host_state": Variant(host_state, reset=lambda: tt.poison(out)),
    }
    return {"special": special.get(case.path, add), "add": Variant(add, baseline=True)}


@hookimpl
def reference(tensors):
    return 2 * tensors[0].double()
