"""(a + b) / 2 on one core, with one classic mistake at a time."""

from pathlib import Path

import torch

from ttprobe import Variant, hookimpl, tt

KERNELS = Path(__file__).parent / "kernels/mistakes"
MISTAKES = [
    "none",
    "no_push",
    "overrun",
    "no_read_barrier",
    "no_write_barrier",
    "unfilled",
    "unaligned",
    "assumed_zero",
    "pop_first",
]
TILES = 8


@hookimpl
def parameters():
    return {"mistake": MISTAKES}


@hookimpl
def requires():
    return {"grid": (1, 1)}


@hookimpl
def setup_tensors(device, case):
    a, b = torch.randn(2, 32, 32 * TILES).bfloat16()
    b *= case.mistake != "assumed_zero"
    # The last one lies just after the output, and no kernel is meant to touch it.
    return (a, b), [tt.upload(x, device) for x in (a, b, 0 * a, torch.ones_like(a))]


@hookimpl
def build_op(case, tensors):
    a, b, out, _ = tensors[1]
    mistake = MISTAKES.index(case.mistake)
    program = tt.Program(tt.cores(1), constants={"tiles": TILES})
    for index in (0, 1, 16):
        program.buffer(index, 2)
    program.reader(KERNELS / "reader.cpp", compile_args=[a, b], common_args=[a, b, mistake])
    program.compute(KERNELS / "compute.cpp")
    program.writer(KERNELS / "writer.cpp", compile_args=[out], common_args=[out, mistake])
    return Variant(lambda: program.run(a, b, out), reset=lambda: tt.poison(out))


@hookimpl
def reference(tensors):
    a, b = tensors[0]
    return (a.double() + b.double()) / 2
