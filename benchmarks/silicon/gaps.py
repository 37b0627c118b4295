"""The gap before each op of a traced chain like a decode layer's. Llama's on a card are 0.47 to 0.71 us.

probe run benchmarks/silicon/gaps.py
"""

from types import SimpleNamespace

import decode
import layer_ops

from ttprobe import hookimpl

MATMUL = SimpleNamespace(
    kernel="sharded", k=4096, n=4096, cores=32, block=4, weights="bfp8", input="bf16", fidelity="HiFi2"
)
SMALL = [SimpleNamespace(op=name) for name in ("unshard", "sharded_add", "sharded_norm")]


@hookimpl
def setup_tensors(device):
    return [decode.setup_tensors(device, MATMUL), *(layer_ops.setup_tensors(device, case) for case in SMALL)]


@hookimpl
def build_op(device, tensors):
    calls = [decode.build_op(device, MATMUL, tensors[0]), *map(layer_ops.build_op, SMALL, tensors[1:])]
    return lambda: tuple(call() for call in calls)


@hookimpl
def reference(tensors):
    return decode.reference(tensors[0]), *map(layer_ops.reference, SMALL, tensors[1:])


@hookimpl
def report(results):
    times = [record["time"] for record in results if (record["time"] or {}).get("traced")]
    gaps = [(time["value"] - time["kernel_cycles"]) / time["programs"] / 1350 for time in times]
    return {"findings": [f"The mean gap is an estimated {gap:.2f} us." for gap in gaps]}
