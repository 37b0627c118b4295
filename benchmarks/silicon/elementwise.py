"""An element-wise ttnn op on a square of bf16 in DRAM. Others have timed this on a p100a."""

import torch
import ttnn

from ttprobe import Param, hookimpl, tt

REFERENCES = {
    "identity": torch.clone,
    "relu": torch.relu,
    "exp": torch.exp,
    "log": torch.log,
    "sigmoid": torch.sigmoid,
    "erf": torch.erf,
    "gelu": torch.nn.functional.gelu,
    "asinh": torch.asinh,
    "add": torch.add,
    "multiply": torch.multiply,
}


@hookimpl
def parameters():
    return {"op": Param(list(REFERENCES), "called with its defaults", list(REFERENCES)), "side": 32}


@hookimpl
def setup_tensors(device, case):
    # The vector unit takes as long for any values, so these are the ones that are easy to check.
    low = 0.1 if case.op == "log" else -3
    operands = 2 if case.op in ("add", "multiply") else 1
    return [
        tt.upload(torch.empty(1, 1, case.side, case.side).uniform_(low, 3), device) for _ in range(operands)
    ]


@hookimpl
def build_op(case, tensors):
    return lambda: getattr(ttnn, case.op)(*tensors)


@hookimpl
def reference(case, tensors):
    return REFERENCES[case.op](*(ttnn.to_torch(tensor).double() for tensor in tensors))
