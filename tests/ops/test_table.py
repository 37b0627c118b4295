"""Folding the rows of a long call."""

import pytest

from ttprobe_ops.table import Table


def row(line, width=32, status="pass", error=0.01):
    return {
        "name": "ttnn.linear",
        "source": f"model.py:{line}",
        "status": status,
        "inputs": [{"shape": [32, width], "dtype": "bfloat16", "placement": "DRAM"}],
        "time": {"value": 10, "unit": "cycles", "method": "simulated"},
        "accuracy": {"rel_l2": error},
        "l1_bytes": width,
        "fidelity": "HiFi2",
        "cores": 4,
        "roofline": {"share": 0.6, "bound": "compute", "compute_floor": 6},
    }


def table_of(rows):
    table = Table()
    for each in rows:
        table.add(each)
    return table.rows()


def test_a_short_call_is_not_folded():
    assert [each.get("count", 1) for each in table_of(row(1) for _ in range(32))] == [1] * 32


def test_repeats_sum_their_time_and_keep_their_worst_error():
    narrow, wide = table_of(row(1, 64 if n % 4 else 32, error=0.02 if n == 40 else 0.01) for n in range(100))
    assert (narrow["count"], narrow["time"]["value"], narrow["share"]) == (25, 250, 0.25)
    assert (narrow["accuracy"], wide["accuracy"]) == ({"rel_l2": 0.02}, {"rel_l2": 0.01})
    assert wide["roofline"] == {"share": pytest.approx(0.6), "bound": "compute", "compute_floor": 450}


def test_many_shapes_or_lines_fold_further_and_never_over_a_wrong_op():
    (shapes,) = table_of(row(1, width) for width in range(2000))
    assert (shapes["count"], shapes["l1_bytes"], "inputs" in shapes) == (2000, 1999, False)
    lines = table_of(row(line, status="fail" if line in (7, 1500) else "pass") for line in range(2000))
    assert [(each["source"], each["status"], each.get("count", 1)) for each in lines] == [
        ("model.py:0", "pass", 1998),
        ("model.py:7", "fail", 1),
        ("model.py:1500", "fail", 1),
    ]
    assert "several lines" in lines[0]["message"]
