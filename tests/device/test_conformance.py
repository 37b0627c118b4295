"""A quick part of benchmarks/conformance/sweep.py, in one launch."""

from pathlib import Path

SWEEP = Path(__file__).parents[2] / "benchmarks/conformance/sweep.py"
OPS = [
    "sdpa_causal",  # pooling, broadcasts, edge masks and sums in L1
    "rsqrt_fp32",  # unpacking to Dst, and Blackhole's own vector instructions
    "sdpa_window",
    "add_uint16",
    "multiply_int32",
    "matmul_bfp4_weights",
    "tilize_to_bfp8",
    "untilize",
    "transpose_fp32",  # moves of both halves of Dst
    "topk",  # swaps that track indices, and uint16
]


def test_everyday_ops_give_torchs_values(run):
    outcome = run(str(SWEEP), f"op={','.join(OPS)}")
    assert {case["params"]["op"]: case["status"] for case in outcome.cases} == dict.fromkeys(OPS, "pass")
