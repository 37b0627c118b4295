"""Does the device compute ttnn's everyday ops as torch does?

    probe run benchmarks/conformance/sweep.py [family=norm | op=softmax,topk]

The metric `bits` is a hash of the output, by which same_bits.py compares two devices.
"""

import elementwise_ops  # noqa: F401 (each fills the table)
import extreme_ops  # noqa: F401
import further_ops  # noqa: F401
import matmul_ops  # noqa: F401
import movement_ops  # noqa: F401
import reduction_ops  # noqa: F401
from hooks import build_op, metrics, reference, setup_tensors  # noqa: F401
from table import OPS

from ttprobe import Param, hookimpl


@hookimpl
def parameters():
    families = list(dict.fromkeys(op.family for op in OPS.values()))
    return {"family": Param(families, choices=families), "op": Param(list(OPS), choices=list(OPS))}


@hookimpl
def cases():
    return [{"family": op.family, "op": name} for name, op in OPS.items()]


@hookimpl
def requires(case, target):
    needs = {"grid": (2, 2), **OPS[case.op].requires}
    return needs | {"grid": tuple(map(min, needs["grid"], target.grid))}  # Wormhole has fewer rows
