"""One core hands a tile to another, with one mistake in each variant."""

import re
from functools import partial
from pathlib import Path

import torch
import ttnn

from ttprobe import Variant, hookimpl, tt

KERNEL = Path(__file__).parent / "kernels/handing_over.cpp"
MISTAKES = re.findall(r"\w+", re.search(r"enum \{(.*?)\}", KERNEL.read_text(), re.DOTALL)[1].lower())


@hookimpl
def requires():
    return {"grid": (2, 1)}


@hookimpl
def setup_tensors(device):
    x = torch.randn(32, 32).bfloat16()
    return {"x": x, "in": tt.upload(x, device), "bystander": tt.upload(-x, device)}


@hookimpl
def build_op(device, tensors):
    source, receiver = tensors["in"], device.worker_core_from_logical_core(ttnn.CoreCoord(1, 0))

    def call(mistake):
        out = ttnn.allocate_tensor_on_device(source.spec, device)
        program = tt.Program(tt.cores(2, 1))
        program.buffer(0, 2)
        program.buffer(1, 1)
        program.semaphore()
        arguments = [MISTAKES.index(mistake), source, out, receiver.x, receiver.y]
        program.reader(KERNEL, compile_args=[source], common_args=arguments)
        return program.run(source, out)

    variants = {mistake: partial(call, mistake) for mistake in MISTAKES}
    return variants | {"meant": Variant(partial(call, "write_input"), writes=[source])}


@hookimpl
def reference(tensors):
    return tensors["x"]
