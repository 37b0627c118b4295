"""A sender and two receivers that run one kernel, which has zones."""

from functools import partial
from pathlib import Path

import torch
import ttnn

from ttprobe import Variant, hookimpl, tt


@hookimpl
def requires():
    return {"grid": (3, 1)}


@hookimpl
def setup_tensors(device):
    x = torch.randn(96, 32).bfloat16()
    return x, tt.upload(x, device), tt.upload(torch.zeros(192, 32), device)


@hookimpl
def build_op(device, tensors):
    _, source, out = tensors
    places = [device.worker_core_from_logical_core(ttnn.CoreCoord(x, 0)) for x in range(3)]
    program = tt.Program(tt.cores(3), defines={"SET": 1})
    program.buffer(0, 1)
    for value in (0, 0, 1):
        program.semaphore(value)
    program.reader(
        Path(__file__).parent / "kernels/jobs.cpp",
        compile_args=[source, out],
        common_args=[source, out, *(place.x for place in places), places[0].y],
        core_args={(x, 0): [x] for x in range(3)},
    )
    return Variant(partial(program.run, source, out), reset=partial(tt.poison, out), tolerance="exact")


@hookimpl
def reference(tensors):
    return tensors[0].repeat(2, 1)
