"""How far from float64 are right answers on the device, and does a 5% error in the same ops fail?

    probe run benchmarks/calibration.py

`right` must pass the default tolerance. `scaled` and `offset` are 5% wrong, and declared faults, so each
should be an `xfail`. A matmul makes its error on the device, before its output is rounded.
"""

import functools

import torch
import ttnn

from ttprobe import Variant, hookimpl, tt

ERROR = 0.05
UNARY = {
    "gelu": (ttnn.gelu, torch.nn.functional.gelu),
    "exp": (ttnn.exp, torch.exp),
    "tanh": (ttnn.tanh, torch.tanh),
    "square": (lambda x: ttnn.multiply(x, x), torch.square),
    "softmax": (lambda x: ttnn.softmax(x, dim=-1), lambda x: x.softmax(-1)),
    "mean": (lambda x: ttnn.mean(x, dim=-1, keepdim=True), lambda x: x.mean(-1, keepdim=True)),
}
MATMULS = [
    {"fidelity": "HiFi4", "fp32": True, "weights": "bfloat16", "k": 1024},
    {"fidelity": "HiFi2", "fp32": True, "weights": "bfloat8_b", "k": 5120},
    {"fidelity": "HiFi2", "fp32": False, "weights": "bfloat8_b", "k": 5120},
    {"fidelity": "LoFi", "fp32": False, "weights": "bfloat16", "k": 1024},
    {"fidelity": "LoFi", "fp32": True, "weights": "bfloat8_b", "k": 1024},
]


@hookimpl
def cases():
    for dtype in ("bfloat16", "float32", "bfloat8_b", "bfloat4_b"):
        yield from ({"op": "matmul", "dtype": dtype, **matmul} for matmul in MATMULS)
    for op in UNARY:
        dtypes = ["bfloat16"] if op == "gelu" else ["bfloat16", "float32"]  # ttsim refuses a float32 gelu
        yield from ({"op": op, "dtype": dtype} for dtype in dtypes)


def rms(values):
    return values.square().mean().sqrt().item()


def matmul(device, case):
    a, w = torch.randn(64, case.k).bfloat16(), (torch.randn(case.k, 128) / case.k**0.5).bfloat16()
    expected = a.double() @ w.double()  # of the weights before they are quantised
    linear = functools.partial(
        ttnn.linear,
        dtype=getattr(ttnn, case.dtype),
        compute_kernel_config=tt.compute_config(device, case.fidelity, fp32=case.fp32),
    )
    right, scaled = (tt.upload(a.float() * factor, device) for factor in (1, 1 - ERROR))
    weights = tt.upload(w, device, dtype=getattr(ttnn, case.weights))
    offset = tt.upload(torch.full((1, 128), ERROR * rms(expected)), device)
    return expected, {
        "right": {"call": lambda: linear(right, weights)},
        "scaled": {"call": lambda: linear(scaled, weights)},
        "offset": {"call": lambda: linear(right, weights, bias=offset)},
    }


def unary(device, case):
    x = tt.upload(torch.randn(64, 256), device, dtype=getattr(ttnn, case.dtype))
    on_device, on_host = UNARY[case.op]
    expected = on_host(ttnn.to_torch(x).double())
    call = functools.partial(on_device, x)
    return expected, {
        "right": {"call": call},
        "scaled": {"call": call, "readback": lambda y: ttnn.to_torch(y) * (1 - ERROR)},
        "offset": {"call": call, "readback": lambda y: ttnn.to_torch(y) + ERROR * rms(expected)},
    }


@hookimpl
def setup_tensors(device, case):
    return matmul(device, case) if case.op == "matmul" else unary(device, case)


@hookimpl
def build_op(tensors):
    return {
        name: Variant(**options, known_fault=None if name == "right" else "5% off on purpose")
        for name, options in tensors[1].items()
    }


@hookimpl
def reference(tensors):
    return tensors[0]


@hookimpl
def report(results):
    rows = []
    for dtype in dict.fromkeys(record["params"]["dtype"] for record in results):
        records = [r for r in results if r["params"]["dtype"] == dtype and r["accuracy"]]
        right = [r for r in records if r["variant"] == "right"]
        wrong = [r for r in records if r["variant"] != "right"]
        errors = [record["accuracy"]["rel_l2"] for record in right]
        rows.append(
            {
                "dtype": dtype,
                "right ones passed": f"{sum(r['status'] == 'pass' for r in right)} of {len(right)}",
                "their largest rel L2": max(errors, default=None),
                "5% errors caught": f"{sum(r['status'] == 'xfail' for r in wrong)} of {len(wrong)}",
            }
        )
    return rows
