"""bevpool.kernel and BevPool on the simulator."""

import pytest


@pytest.fixture(scope="module")
def edges(module_run):
    return module_run("bevpool_edges.py")


def test_the_kernel_is_exact_and_takes_under_a_third_of_the_library(run):
    cases = ["gap=2", "inexact lib=no", "defs=BPK_NODEPTH lib=no", "receivers=1.0"]
    outcome = run("bevpool.kernel", *(word for case in cases for word in ("--case", case)))
    assert (outcome.code, outcome.statuses) == (0, ["pass", "pass", "pass", "unchecked", "skip"])
    kernel, lib, inexact, ablated, skipped = outcome.cases
    assert kernel["metrics"]["points"] >= max(512, 6 * kernel["metrics"]["partials"])
    assert kernel["outputs"][0]["shape"][-1] == 64
    assert kernel["accuracy"]["max_ulp"] <= 1
    assert kernel["time"]["value"] <= min(lib["time"]["value"] / 3, 5894)
    assert inexact["accuracy"]["differing"] > kernel["accuracy"]["differing"]
    assert ablated["accuracy"]["max_ulp"] > 100
    assert ablated["time"]["value"] < kernel["time"]["value"]
    assert "between 0 and 1, not 1.0" in skipped["message"]


def test_odd_geometry_and_a_second_frame_pass(edges):
    assert [(r["params"]["geometry"], r["message"]) for r in edges.cases if r["status"] != "pass"] == []
    assert [record["variant"] for record in edges.cases[-2:]] == ["frame0", "frame1"]
    assert len(edges.cases) == 9


def test_bevdets_own_case_sums_to_4_4(edges):
    metrics = edges.by("geometry")["bevdet"]["metrics"]
    assert metrics["first channel"] == pytest.approx([1.0, 1.2, 0, 0], rel=2**-8)
    assert metrics["sum of two channels"] == pytest.approx(4.4, rel=2**-8)
