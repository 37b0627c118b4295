"""A stream between two cores, paced by credits, with one mistake at a time."""

import re
from pathlib import Path

import torch
import ttnn

from ttprobe import Variant, hookimpl, tt

KERNEL = Path(__file__).parent / "kernels/credits.cpp"
MISTAKES = re.findall(r"\w+", re.search(r"enum \{(.*?)\}", KERNEL.read_text())[1].lower())


@hookimpl
def parameters():
    return {"mistake": MISTAKES}


@hookimpl
def setup_tensors(device):
    x = torch.randn(128, 32).bfloat16()
    return x, tt.upload(x, device), tt.upload(0 * x, device)


@hookimpl
def build_op(device, case, tensors):
    _, x, out = tensors
    first = device.worker_core_from_logical_core(ttnn.CoreCoord(0, 0))
    program = tt.Program(tt.cores(2))
    program.buffer(0, 2)
    program.buffer(1, 2, page_bytes=64)
    for _ in range(3):
        program.semaphore()
    arguments = [x, out, first.x, first.y, MISTAKES.index(case.mistake)]
    program.reader(KERNEL, compile_args=[x], common_args=arguments, core_args={(0, 0): [1], (1, 0): [0]})
    return Variant(lambda: program.run(x, out), reset=lambda: tt.poison(out), tolerance="exact")


@hookimpl
def reference(tensors):
    return tensors[0]
