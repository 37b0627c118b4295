"""Mistakes that ttnn's watcher sees. CI runs two variants, and this runs all:

probe run tests/device/probes/watched.py --sanitize --device ttsim --timeout 15

`right` passes, `semaphore` and `starves` hang and say for what, and each of the others fails with a hazard.
"""

from pathlib import Path

import torch

from ttprobe import Variant, hookimpl, tt

MISTAKES = ["right", "asserts", "overflows", "no_core", "argument", "linked", "semaphore", "starves"]


@hookimpl
def setup_tensors(device):
    host = torch.randn(32, 32).bfloat16()
    return host, tt.upload(host, device), tt.upload(0 * host, device)


@hookimpl
def build_op(tensors):
    _, x, out = tensors

    def variant(mistake):
        program = tt.Program(tt.cores(2))
        program.buffer(0, 1)
        kernel = Path(__file__).with_name("kernels") / "watched.cpp"
        program.reader(kernel, compile_args=[x], common_args=[x, out, mistake])
        return Variant(lambda: program.run(x, out), reset=lambda: tt.poison(out))

    return {name: variant(number) for number, name in enumerate(MISTAKES)}


@hookimpl
def reference(tensors):
    return tensors[0]
