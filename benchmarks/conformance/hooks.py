"""What sweep.py and macros.py do with a case."""

import hashlib

import ttnn
from table import INTEGERS, OPS

from ttprobe import Variant, hookimpl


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
