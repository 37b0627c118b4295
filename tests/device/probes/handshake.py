"""A multicast with the usual ready and valid flags, with one style or one mistake at a time."""

import re
from pathlib import Path

import torch
import ttnn

from ttprobe import Variant, hookimpl, tt

KERNEL = Path(__file__).parent / "kernels/handshake.cpp"
MISTAKES = re.findall(r"\w+", re.search(r"enum \{(.*?)\}", KERNEL.read_text(), re.DOTALL)[1].lower())


@hookimpl
def parameters():
    return {"mistake": MISTAKES}


@hookimpl
def setup_tensors(device):
    x = torch.randn(96, 32).bfloat16()
    return x, tt.upload(x, device), tt.upload(torch.zeros(192, 32), device)


@hookimpl
def build_op(device, case, tensors):
    _, x, out = tensors
    first = device.worker_core_from_logical_core(ttnn.CoreCoord(0, 0))
    program = tt.Program(tt.cores(2, 2))
    program.buffer(0, 1)
    for initial in (0, 0, 1):
        program.semaphore(initial)
    program.reader(
        KERNEL,
        compile_args=[x],
        common_args=[x, out, first.x, first.y, MISTAKES.index(case.mistake)],
        core_args={(0, 0): [0], (0, 1): [1], (1, 1): [2], (1, 0): [3]},
    )
    return Variant(lambda: program.run(x, out), reset=lambda: tt.poison(out), tolerance="exact")


@hookimpl
def reference(tensors):
    return tensors[0].repeat(2, 1)
