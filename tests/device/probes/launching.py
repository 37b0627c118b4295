"""One small kernel, launched again and again: eagerly, or by a trace of the probe's own."""

import torch
import ttnn
from copying import copy

from ttprobe import Variant, hookimpl, tt


@hookimpl
def parameters():
    return {"launches": 1, "own_trace": False, "carried": False}


@hookimpl
def setup_tensors(device):
    return tt.upload(torch.randn(32, 32), device), tt.upload(torch.zeros(32, 32), device)


@hookimpl
def build_op(device, case, tensors):
    def launch():
        return [copy(*tensors, [0]) for _ in range(case.launches)][-1]

    def capture():
        trace = ttnn.begin_trace_capture(device, cq_id=0)
        launch()
        ttnn.end_trace_capture(device, trace, cq_id=0)
        return trace

    def step():
        state.append(copy(state.pop(), ttnn.allocate_tensor_on_device(tensors[0].spec, device), [0]))
        return state[0]

    def restart():
        state[:] = [tt.upload(ttnn.to_torch(tensors[0]), device)]

    state = []
    if case.carried:
        return Variant(step, reset=restart)
    if not case.own_trace:
        return launch
    launch()
    trace = capture()
    return Variant(lambda: ttnn.execute_trace(device, trace, cq_id=0, blocking=False) or tensors[1])


@hookimpl
def reference(tensors):
    return ttnn.to_torch(tensors[0])
