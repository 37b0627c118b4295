"""Small errors, ties and padding, with real ttnn. A variant named bad_* is wrong, and the rest are right."""

import torch
import ttnn

from ttprobe import Tolerance, Variant, hookimpl, tt


def linear(device, a, w, fidelity="HiFi4"):
    a, w = tt.upload(a, device), tt.upload(w, device)
    config = tt.compute_config(device, fidelity, fp32=True)
    return lambda: ttnn.linear(a, w, compute_kernel_config=config)


def matmul(device):
    a, w = torch.rand(32, 128).bfloat16(), torch.rand(128, 32).bfloat16()
    short = a * (torch.arange(128) < 125)
    return a.double() @ w.double(), {
        "hifi4": Variant(linear(device, a, w), dtype=ttnn.bfloat16),
        "lofi": linear(device, a, w, "LoFi"),
        "bad_short": linear(device, short, w),
        "short_allowed": Variant(linear(device, short, w), tolerance="4%"),
    }


def mask(device):
    x, m = torch.randn(32, 32).bfloat16(), torch.full((32, 32), -1e9).triu(1).bfloat16()
    scores, zeros, masks = (tt.upload(each, device) for each in (x, 0 * x, m))
    return x.double() + m, {"add": lambda: scores + masks, "bad_scores_lost": lambda: zeros + masks}


def padding(device):
    x = torch.randn(32, 40).bfloat16()
    clean, dirty = (
        ttnn.from_torch(x, layout=ttnn.TILE_LAYOUT, device=device, pad_value=v) for v in (0.0, 1e3)
    )
    return x, {
        "clean": lambda: ttnn.typecast(clean, ttnn.bfloat8_b),
        "bad_padding": lambda: ttnn.typecast(dirty, ttnn.bfloat8_b),
        "bad_dtype": Variant(lambda: ttnn.typecast(clean, ttnn.bfloat8_b), dtype=torch.bfloat16),
    }


def ties(device):
    x = torch.randint(8, (32, 64)).bfloat16()
    on_device = tt.upload(x, device)
    return torch.sort(x, dim=-1), {
        "bad_without_ties": lambda: ttnn.sort(on_device, dim=-1),
        "sort": Variant(lambda: ttnn.sort(on_device, dim=-1), tolerance=Tolerance(indices_into=on_device)),
    }


KINDS = {kind.__name__: kind for kind in (matmul, mask, padding, ties)}


@hookimpl
def parameters():
    return {"kind": list(KINDS)}


@hookimpl
def requires():
    return {"grid": (1, 1)}


@hookimpl
def setup_tensors(device, case):
    return KINDS[case.kind](device)


@hookimpl
def build_op(tensors):
    return tensors[1]


@hookimpl
def reference(tensors):
    return tensors[0]
