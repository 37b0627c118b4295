"""A launch that never ends, and is no deadlock."""

import torch
from copying import copy

from ttprobe import hookimpl, tt


@hookimpl
def setup_tensors(device):
    return tt.upload(torch.ones(32, 32), device)


@hookimpl
def build_op(tensors):
    return lambda: copy(tensors, tensors, [0], "COUNT_FOR_EVER")
