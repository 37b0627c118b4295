"""Every way for a case to go wrong, with a good case after each."""

import ctypes
import os
import signal

import torch
from copying import copy

from ttprobe import hookimpl, tt

FAULTS = (
    "raise",
    "segfault",
    "exit",
    "host_loop",
    "kernel_hang",
    "unmodelled",
    "syntax_error",
    "l1_overflow",
)
DEFINES = {"kernel_hang": "WAIT_FOR_EVER", "syntax_error": "SYNTAX_ERROR", "unmodelled": "UNMODELLED"}


@hookimpl
def cases():
    for index, fault in enumerate(FAULTS):
        yield {"fault": fault}
        yield {"fault": f"none{index}"}


@hookimpl
def setup_tensors(device):
    host = torch.randn(32, 32).bfloat16()
    return host, tt.upload(host, device), tt.upload(0 * host, device)


@hookimpl
def build_op(case, tensors):
    _, x, out = tensors

    def call():
        if case.fault == "raise":
            raise ValueError("on purpose")
        if case.fault == "segfault":
            ctypes.string_at(0)
        if case.fault == "exit":
            os._exit(7)
        if case.fault == "host_loop":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            while True:
                signal.pause()
        define = DEFINES.get(case.fault)
        return copy(x, out, [0], define, buffer_tiles=1000 if case.fault == "l1_overflow" else 1)

    return call


@hookimpl
def reference(tensors):
    return tensors[0]
