"""A kernel that prints more than DPRINT's buffer holds, and one that prints and then never ends."""

import torch
from copying import copy

from ttprobe import hookimpl, tt


@hookimpl
def parameters():
    return {"define": ["PRINT_MUCH", "PRINT_AND_WAIT"]}


@hookimpl
def setup_tensors(device):
    return tt.upload(torch.ones(32, 32), device)


@hookimpl
def build_op(case, tensors):
    return lambda: copy(tensors, tensors, [0], case.define)
