"""How far from float64 are right answers on the device, and does a 5% error in the same outputs fail?

    probe run benchmarks/calibration.py --device ttsim

`right` must pass the default tolerance. `scaled` and `offset` are the same output, changed by 5% on the way
back and rounded to its dtype again; they are declared faults, so each must be an `xfail`.
"""

import torch
import ttnn

from ttprobe import Variant, hookimpl, tt

UNARY = {
    "gelu": (ttnn.gelu, torch.nn.functional.gelu),
    "exp": (ttnn.exp, torch.exp),
    "tanh": (ttnn.tanh, torch.tanh),
    "relu": (ttnn.relu, torch.relu),
    "square": (lambda x: ttnn.multiply(x, x), torch.square),
    "softmax": (lambda x: ttnn.softmax(x, dim=-1), lambda x: x.softmax(-1)),
    "mean": (lambda x: ttnn.mean(x, dim=-1, keepdim=True), lambda x: x.mean(-1, keepdim=True)),
}


@hookimpl
def cases():
    for dtype in ("bfloat16", "float32", "bfloat8_b", "bfloat4_b"):
        for fidelity, fp32, weights, k in (
            ("HiFi4", True, "bfloat16", 1024),
            ("HiFi2", True, "bfloat8_b", 5120),
            ("HiFi2", False, "bfloat8_b", 5120),
            ("LoFi", False, "bfloat16", 1024),
            ("LoFi", True, "bfloat8_b", 1024),
        ):
            yield {
                "op": "matmul",
                "dtype": dtype,
                "fidelity": fidelity,
                "fp32": fp32,
                "weights": weights,
                "k": k,
            }
    for dtype in ("bfloat16", "float32"):
        for op in UNARY:
            yield {"op": op, "dtype": dtype}


@hookimpl
def setup_tensors(device, case):
    if case.op != "matmul":
        x = tt.upload(torch.randn(64, 256), device, dtype=getattr(ttnn, case.dtype))
        return UNARY[case.op][1](ttnn.to_torch(x).double()), x
    a, w = torch.randn(64, case.k).bfloat16(), (torch.randn(case.k, 128) / case.k**0.5).bfloat16()
    # The reference is the product of the weights before they are quantised.
    return (
        a.double() @ w.double(),
        tt.upload(a, device),
        tt.upload(w, device, dtype=getattr(ttnn, case.weights)),
    )


@hookimpl
def build_op(device, case, tensors):
    expected, *operands = tensors

    def call():
        if case.op != "matmul":
            return UNARY[case.op][0](*operands)
        precision = tt.compute_config(device, case.fidelity, fp32=case.fp32)
        return ttnn.matmul(*operands, dtype=getattr(ttnn, case.dtype), compute_kernel_config=precision)

    def changed(change):
        def readback(output):
            return ttnn.from_torch(
                change(ttnn.to_torch(output).float()), dtype=output.dtype, layout=output.layout
            )

        return Variant(call, readback=readback, known_fault="5% off on purpose")

    rms = expected.square().mean().sqrt().item()
    return {"right": call, "scaled": changed(lambda x: 0.95 * x), "offset": changed(lambda x: x + 0.05 * rms)}


@hookimpl
def reference(tensors):
    return tensors[0]
