"""1 / a + b in a compute kernel, with one mistake at a time."""

import re
from pathlib import Path

import torch
import ttnn

from ttprobe import Variant, hookimpl, tt

KERNELS = Path(__file__).parent / "kernels/compute"
MISTAKES = re.findall(
    r"\w+", re.search(r"enum \{(.*?)\}", (KERNELS / "math.cpp").read_text(), re.S)[1].lower()
)
HANGS = ["no_commit", "no_regs_wait", "no_release", "other_init", "other_bcast"]


@hookimpl
def parameters():
    """A right kernel comes last too, to show that no mistake outlives its case."""
    return {"mistake": [*HANGS, *(each for each in MISTAKES if each not in HANGS), "none_again"]}


@hookimpl
def setup_tensors(device):
    a, b = torch.rand(2, 128, 32)
    return tt.upload(a + 0.5, device), tt.upload(b, device, dtype=ttnn.bfloat8_b), tt.upload(0 * a, device)


@hookimpl
def build_op(case, tensors):
    a, b, out = tensors
    program = tt.Program(tt.cores(1))
    program.buffer(0, 2)
    program.buffer(1, 2, ttnn.bfloat8_b)
    program.buffer(16, 1)
    program.reader(KERNELS / "feed.cpp", compile_args=[a, b], common_args=[a, b])
    program.compute(KERNELS / "math.cpp", common_args=[MISTAKES.index(case.mistake.removesuffix("_again"))])
    program.writer(KERNELS / "drain.cpp", compile_args=[out], common_args=[out])
    return Variant(lambda: program.run(a, b, out), reset=lambda: tt.poison(out))


@hookimpl
def reference(tensors):
    a, b = (ttnn.to_torch(each).double() for each in tensors[:2])
    return 1 / a + b


@hookimpl
def metrics(output):
    return {"row": " ".join(map(str, output[0, :16].tolist()))}
