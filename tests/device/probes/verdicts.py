"""Small errors, ties and padding, with real ttnn. A variant named bad_* is wrong, and the rest are right."""

from functools import partial

import torch
import torch.nn.functional as F
import ttnn

from ttprobe import Tolerance, Variant, hookimpl, tt


def linear(device, a, w, fidelity="HiFi4", fp32=True, **options):
    a, w = tt.upload(a, device), tt.upload(w, device)
    config = tt.compute_config(device, fidelity, fp32=fp32, **options)
    return partial(ttnn.linear, a, w, compute_kernel_config=config)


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


def long_sums(device):
    """The op's own gain and noise are about 5% each."""
    a, w = torch.randn(32, 4096).bfloat16(), (torch.randn(4096, 32) / 64).bfloat16()
    true, noise = a.double() @ w.double(), torch.randn(32, 32)
    call = linear(device, a, w, "HiFi2", fp32=False, l1_acc=False)
    return true, {
        "long_sums": call,
        "bad_gain_and_noise": Variant(call, readback=lambda: 1.07 * true + 0.07 * noise),
    }


def cancelling_bias(device):
    x, w = (8 + torch.randn(32, 64)).bfloat16(), (torch.randn(64, 32) / 8).bfloat16()
    b = (-8 * w.float().sum(0, keepdim=True)).bfloat16()
    bias = tt.upload(b, device)
    return x.double() @ w.double() + b, {
        "cancelled": partial(linear(device, x, w), bias=bias),
        "bad_lofi": partial(linear(device, x, w, "LoFi"), bias=bias),
    }


def float32(device):
    x = torch.randn(32, 32)
    whole, cut = (tt.upload(each, device, dtype=ttnn.float32) for each in (x, x.half().float()))
    return x * x, {"float32": lambda: whole * whole, "bad_float32": lambda: whole * cut}


def pads(device):
    """ttnn 0.81.1 fills wrongly in both."""
    x, n = torch.randn(1, 2, 30, 26), torch.randint(1000, (1, 1, 30, 26), dtype=torch.int32)
    floats, integers = (
        tt.upload(values, device, dtype=dtype, layout=ttnn.ROW_MAJOR_LAYOUT)
        for values, dtype in ((x, ttnn.float32), (n, ttnn.uint32))
    )
    right = {
        "bad_pad_value": F.pad(x, (0, 6, 0, 2, 0, 1), value=3.0),
        "bad_pad_fill": F.pad(n, (0, 6, 0, 2), value=7),
    }
    return right, {
        "bad_pad_value": lambda: ttnn.pad(floats, [(0, 0), (0, 1), (0, 2), (0, 6)], 3.0),
        "bad_pad_fill": lambda: ttnn.pad(
            integers, [(0, 0), (0, 0), (0, 2), (0, 6)], 7.0, use_multicore=False
        ),
    }


def zeros(device):
    x = torch.randn(32, 32).bfloat16()
    whole, half = (tt.upload(each, device) for each in (x, x * (torch.arange(32) < 16)[:, None]))
    return x, {"copy": lambda: ttnn.clone(whole), "bad_zeros": lambda: ttnn.clone(half)}


def around_the_call(device):
    """The hooks and the readback compute too."""
    a, w = torch.rand(32, 128).bfloat16(), torch.rand(128, 32).bfloat16()
    product = linear(device, a, w, "LoFi")
    made, read = product(), product()
    right = dict.fromkeys(("after_setup", "before_a_readback"), a.double() @ w.double())
    return {**right, "bad_copy_of_what_was_read": 0.99 * ttnn.to_torch(read)}, {
        "after_setup": lambda: ttnn.clone(made),
        "before_a_readback": Variant(lambda: ttnn.clone(product.args[1]), readback=lambda _: product()),
        "bad_copy_of_what_was_read": lambda: ttnn.clone(read),
    }


def four_bits(device):
    a, w = torch.randn(32, 128).bfloat16(), torch.randn(128, 32)
    x, unread, read = tt.upload(a, device), *(tt.upload(w, device, dtype=ttnn.bfloat4_b) for _ in range(2))
    rounded = a.double() @ ttnn.to_torch(read).double()
    right = {"unrounded": a.float() @ w, "rounded": rounded, "bad_noise": rounded + 0.6 * torch.randn(32, 32)}
    return right, {name: partial(ttnn.matmul, x, unread if name == "unrounded" else read) for name in right}


KINDS = {
    kind.__name__: kind
    for kind in (
        *(matmul, mask, padding, ties, long_sums, cancelling_bias, float32, pads, zeros),
        *(around_the_call, four_bits),
    )
}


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
