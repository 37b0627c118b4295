"""cmm_linear where matmul.cmm_sweep's small shapes do not take it."""

import torch
import ttnn

from ttprobe import Tolerance, Variant, hookimpl, tt
from ttprobe_matmul.cmm import cmm_linear, pack_weights, spread_weights

#                    m  n  nt kt  options
EDGES = {
    "three_groups": (1, 2, 12, 3, {"kb": 1, "slots": 2}),
    "spread_groups": (2, 3, 10, 4, {"kb": 2, "slots": 3, "rotate": True}),
    "spread_over_few_banks": (2, 1, 1, 2, {"kb": 1, "slots": 4}),
    "packed_groups": (1, 2, 12, 2, {"kb": 2, "slots": 1}),
    "stock_products": (1, 1, 3, 2, {"kb": 2, "slots": 1, "defines": ["CMM_STOCK_MATH"]}),
    "wide_single_block": (1, 1, 9, 1, {"kb": 1, "slots": 1}),
    "three_rows_no_bias": (3, 2, 1, 6, {"kb": 1, "slots": 1}),
    "uneven_chunks": (1, 3, 1, 5, {"kb": 5, "slots": 1, "gelu": True, "rotate": True}),
    "column_reads": (2, 2, 4, 8, {"kb": 4, "slots": 1, "rotate": True}),
    "more_reads_than_an_id_counts": (1, 1, 8, 32, {"kb": 32, "slots": 1}),
    "gelu_alone": (1, 2, 1, 2, {"kb": 1, "slots": 2, "gelu": True}),
    "spread_relayed_tile": (2, 10, 1, 20, {"kb": 1, "slots": 8}),
    "spread_relayed_groups": (3, 11, 10, 8, {"kb": 2, "slots": 16}),
    "spread_relayed_gelu": (1, 9, 3, 6, {"gelu": True}),
    "spread_unrelayed": (2, 10, 2, 4, {"kb": 2, "slots": 1, "rotate": True}),
    "wrong_dtype": (1, 1, 1, 1, {"kb": 1, "slots": 1}),
}


@hookimpl
def parameters():
    return {"edge": list(EDGES)}


@hookimpl
def requires(case):
    m, n, *_ = EDGES[case.edge]
    return {"grid": (n, m)}


@hookimpl
def setup_tensors(device, case):
    m, n, nt, kt, options = EDGES[case.edge]
    lay_out = {"spread": spread_weights, "packed": pack_weights}.get(case.edge.partition("_")[0])
    a, w = torch.randn(32 * m, 32 * kt), torch.randn(32 * kt, 32 * n * nt) / (32 * kt) ** 0.5
    if case.edge == "gelu_alone":
        a, w = torch.linspace(-8, 8, a.numel()).reshape(a.shape), torch.eye(64)
    has_bias = case.edge not in ("three_rows_no_bias", "gelu_alone")
    return (
        tt.upload(a, device, memory=ttnn.L1_MEMORY_CONFIG),
        tt.upload(w, device, dtype=ttnn.bfloat16 if case.edge == "wrong_dtype" else ttnn.bfloat8_b),
        tt.upload(torch.randn(1, w.shape[1]), device) if has_bias else None,
        lay_out(w, device, n_cores=n, kb=options.get("kb")) if lay_out else None,
    )


@hookimpl
def build_op(case, tensors):
    m, n, nt, _, options = EDGES[case.edge]
    memory = tt.block_sharded((32 * m, 32 * n * nt), (n, m))
    # HiFi2 drops the last bit of an activation, so an exact GELU comes out within 1 ULP, or 2 where it is
    # rounded the other way.
    tolerance = Tolerance(max_ulp=2, ulp_floor=1e-4) if case.edge == "gelu_alone" else None
    a, w, bias, laid_out = tensors
    w = w if laid_out is None else laid_out
    return Variant(lambda: cmm_linear(a, w, bias, memory, **options), tolerance=tolerance)


@hookimpl
def reference(case, tensors):
    a, w, bias = (0 if tensor is None else ttnn.to_torch(tensor).double() for tensor in tensors[:3])
    return (torch.nn.functional.gelu(a) if EDGES[case.edge][-1].get("gelu") else a) @ w + bias
