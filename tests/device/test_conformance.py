"""A quick part of benchmarks/conformance/sweep.py, and random programs, under the C++ sanitizers too."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SWEEP = HERE.parents[1] / "benchmarks/conformance/sweep.py"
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
    "transpose_extreme_float32",  # the kernels of the one before, on huge and tiny values
    "add_bounds",
    "topk",  # swaps that track indices, and uint16
]
WORDS = str(SWEEP), f"op={','.join(OPS)}"
WORMHOLE_OPS = [
    "sdpa_causal",  # the matrix unit's address modifiers, each packer's edge masks, and multiply-adds
    "tilize_to_bfp8",  # four packers that share a tile's exponents
    "untilize",  # short runs and flushes
]


@pytest.fixture(scope="module")
def plain(module_run):
    return module_run(*WORDS).by("op")


def test_everyday_ops_give_torchs_values(plain):
    assert {op: case["status"] for op, case in plain.items()} == dict.fromkeys(OPS, "pass")


def test_wormholes_ops_give_torchs_values(run):
    cases = run(str(SWEEP), f"op={','.join(WORMHOLE_OPS)}", device="sim:n150").by("op")
    assert {op: case["status"] for op, case in cases.items()} == dict.fromkeys(WORMHOLE_OPS, "pass")


@pytest.mark.parametrize("arch", ["blackhole", "wormhole"])
def test_random_programs_never_crash_the_host(arch):
    sanitized = runpy.run_path(HERE / "site/sanitized_sim.py")
    command = sys.executable, "-m", "sim.fuzz", sanitized["library"](), arch, "0", "400"
    subprocess.run(
        command, cwd=HERE.parent, env=os.environ | sanitized["preloading"](), check=True, timeout=600
    )


def test_another_compilers_build_is_clean_under_its_sanitizers_with_the_same_bits_and_cycles(plain, run):
    def essentials(cases):
        return {op: (case["message"], case["metrics"], case["time"]) for op, case in cases.items()}

    assert essentials(run(*WORDS, device="sanitized:2x2").by("op")) == essentials(plain)
