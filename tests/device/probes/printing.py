"""A kernel that prints more than DPRINT's buffer holds, and ones that print and then go wrong."""

import torch
from copying import copy

from ttprobe import hookimpl, tt


@hookimpl
def parameters():
    return {"define": ["PRINT_MUCH", "PRINT_AND_WAIT", "PRINT_AND_STRAY", "PRINT_AND_LEAVE"]}


@hookimpl
def setup_tensors(device):
    return tt.upload(torch.ones(32, 32), device)


@hookimpl
def build_op(case, tensors):
    return lambda: copy(tensors, tensors, [0], case.define)
