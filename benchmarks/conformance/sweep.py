"""Does the device compute ttnn's everyday ops as torch does?

    probe run benchmarks/conformance/sweep.py [family=norm | op=softmax,topk]

The metric `bits` is a hash of the output, by which same_bits.py compares two devices.
"""

import hashlib

import elementwise_ops  # noqa: F401 (each fills the table)
import further_ops  # noqa: F401
import matmul_ops  # noqa: F401
import movement_ops  # noqa: F401
import reduction_ops  # noqa: F401
import ttnn
from table import INTEGERS, OPS

from ttprobe import Param, Variant, hookimpl


@hookimpl
def parameters():
    families = list(dict.fromkeys(op.family for op in OPS.values()))
    return {"family": Param(families, choices=families), "op": Param(list(OPS), choices=list(OPS))}


@hookimpl
def cases():
    return [{"family": op.family, "op": name} for name, op in OPS.items()]


@hookimpl
def requires(case):
    return {"grid": (2, 2), **OPS[case.op].requires}


@hookimpl
def setup_tensors(device, case):
    return [each.make(device) for each in OPS[case.op].inputs]


@hookimpl
def build_op(case, tensors):
    op = OPS[case.op]
    return Variant(lambda: op.call(*tensors), tolerance=op.tolerance)


@hookimpl
def reference(case, tensors):
    op = OPS[case.op]
    stored = zip(op.inputs, map(ttnn.to_torch, tensors), strict=True)
    return op.expected(*(x.long() if spec.dtype in INTEGERS else x.double() for spec, x in stored))


@hookimpl
def metrics(output):
    tensors = output if isinstance(output, tuple) else [output]
    return {"bits": hashlib.sha256(b"".join(x.double().numpy().tobytes() for x in tensors)).hexdigest()[:12]}
