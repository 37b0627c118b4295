"""The verdict on real outputs, with the arithmetic read from real ops."""

from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def records(module_run):
    return module_run("verdicts.py").by("variant")


def test_the_wrong_variants_fail_and_no_other(records):
    assert len(records) == 27
    statuses = {name: record["status"] for name, record in records.items()}
    assert statuses == {name: "fail" if name.startswith("bad_") else "pass" for name in records}


@pytest.mark.parametrize(
    ("variant", "said"),
    [
        ("bad_short", "for ttnn.linear at HiFi4 with float32 sums"),
        ("bad_scores_lost", "beside the mask"),
        ("bad_pad_value", "the wrong values are all 3.003921509 in place of 3"),
        ("bad_pad_fill", "only values that should be 7 are wrong"),
        ("bad_zeros", "the wrong values are all zero"),
        ("bad_lofi", "caused by LoFi"),
        ("bad_float32", "for ttnn.multiply of float32"),
        ("bad_padding", "share an exponent with the tile padding"),
        ("bad_dtype", "the output is bfloat8_b, and the Variant's dtype is bfloat16"),
        ("bad_without_ties", "Tolerance(indices_into="),
    ],
)
def test_each_failure_says_why(records, variant, said):
    assert said in records[variant]["message"]


def test_the_arithmetic_is_read_from_ttnns_own_objects(probe):
    outcome = probe("check", Path(__file__).with_name("probes") / "precision.py", timeout=900)
    assert outcome.code == 0, outcome.stdout
    assert outcome.stdout.count("compiled") >= 4
