"""`probe check`, on ttnn's mock device."""

from pathlib import Path

import pytest

from ttprobe._results.reading import ResultFile

PROBES = Path(__file__).with_name("probes")


@pytest.fixture
def check(probe):
    return lambda *words: probe("check", *words, timeout=900)


def test_a_case_of_every_bundled_probe_compiles_at_model_size_for_12x10(check):
    words = "--case", "cfgs=8x3 grid=12x10 op=layer_norm", "lib=yes", "--board", "P150-12x10"
    outcome = check("*", *words)
    assert outcome.code == 0, outcome.stdout
    assert set(outcome.statuses) == {"compiled"}
    assert len({record["probe"] for record in outcome.cases}) >= 5
    bundled = [record for record in outcome.cases if "size" in record["params"]]
    assert {(r["params"]["size"], tuple(r["device"]["grid"]), r["time"]) for r in bundled} == {
        ("model", (12, 10), None)
    }


def test_a_stock_p150_skips_what_needs_12_columns_or_eth(check):
    outcome = check("matmul.fc1_l1w", "shape=fc1", "grid=12x10", "dispatch=worker,eth")
    assert (outcome.code, outcome.statuses) == (1, ["skip", "skip"])
    assert "needs 12x10 cores, and this device has 11x10" in outcome.by("dispatch")["worker"]["message"]
    assert "--board p150-12x10" in outcome.by("dispatch")["eth"]["message"]


def test_a_p100a_has_seven_banks_and_the_probe_adapts(check):
    outcome = check("matmul.dram_sharded", "shape=1024x512", "bias=sharded", "--board", "p100a")
    assert outcome.statuses == ["compiled"]
    assert (outcome.cases[0]["device"]["dram_banks"], outcome.cases[0]["device"]["grid"]) == (7, [11, 10])


def test_an_l1_overflow_and_a_syntax_error_are_rejected_with_their_cause(check):
    outcome = check(PROBES / "faults.py", "fault=l1_overflow,syntax_error,kernel_hang")
    assert (outcome.code, outcome.statuses) == (1, ["error", "error", "compiled"])
    overflow, syntax, _ = (record["message"] for record in outcome.cases)
    assert "beyond max L1 size" in overflow
    assert f"{PROBES}/kernels/copy.cpp:17: " in syntax
    assert "\n" not in overflow + syntax
    assert "backtrace" not in overflow + syntax


def test_a_block_width_that_does_not_divide_k_is_rejected(probe, check):
    source = (PROBES / "stock_ops.py").read_text().replace("in0_block_w=1", "in0_block_w=3")
    (record,) = check(probe.write("linear.py", source)).cases
    assert record["status"] == "error"
    assert "must be divisible by in0_block_w" in record["message"]


def test_kernels_as_strings_and_the_kernel_of_a_case_that_dies(check):
    file = PROBES / "kernel_sources.py"
    outcome = check(file)
    assert outcome.statuses == ["compiled", "error", "error", "error", "crash"]
    _, edited, bad, mistyped, _ = (record["message"] for record in outcome.cases)
    assert "<reader string>:3: static assertion failed" in edited
    assert f"{file}:{file.read_text().splitlines().index('    undeclared();') + 1}: 'undeclared'" in bad
    assert "There is no kernel at" in mistyped
    noted = [list(record["files"]) for record in ResultFile(outcome.path).sources]
    assert noted == [[file.name], ["kernels/tile.hpp"], ["kernels/copy.cpp"]]
