"""A copy whose three kernels each waste time, one of them much. A variant removes one kernel's waste."""

from functools import partial
from pathlib import Path

import torch

from ttprobe import Variant, hookimpl, tt

KERNELS = Path(__file__).parent / "kernels/bounds"
ROLES = ("reader", "compute", "writer")
TILES = 4


@hookimpl
def parameters():
    return {"slow": [*ROLES, "launch"]}


@hookimpl
def requires():
    return {"grid": (1, 1)}


@hookimpl
def setup_tensors(device):
    x = torch.randn(32, 32 * TILES).bfloat16()
    return x, tt.upload(x, device), tt.upload(0 * x, device)


@hookimpl
def build_op(case, tensors):
    _, source, out = tensors

    def call(waste, tiles):
        for first in range(0, TILES, tiles):
            program = tt.Program(tt.cores(1))
            program.buffer(0, 2)
            program.buffer(16, 2)
            for role, tensor in zip(ROLES, (source, source, out), strict=True):
                arguments = [first, tiles, waste[role], tensor]
                getattr(program, role)(KERNELS / f"{role}.cpp", compile_args=[tensor], common_args=arguments)
            program.run(source, out)
        return out

    if case.slow == "launch":
        least = dict.fromkeys(ROLES, 1)
        calls = {"as_is": partial(call, least, 1), "launch": partial(call, least, TILES)}
    else:
        waste = dict.fromkeys(ROLES, 2) | {case.slow: 4}
        calls = {"as_is": partial(call, waste, TILES)}
        calls |= {role: partial(call, waste | {role: 1}, TILES) for role in ROLES}
    return {
        name: Variant(each, reset=partial(tt.poison, out), baseline=name == "as_is")
        for name, each in calls.items()
    }


@hookimpl
def reference(tensors):
    return tensors[0]
