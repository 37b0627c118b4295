"""What the bundled probes make of a card's records. Importing them takes ttnn, which is slow."""

import importlib
import types

import pytest

pytestmark = pytest.mark.slow


def record(case, variant, us, params, grid=(11, 10), method="trace"):
    return {
        "case_id": case,
        "variant": variant,
        "status": "pass",
        "params": params,
        "device": {"kind": "card", "simulated": False, "grid": list(grid)},
        "time": {"value": us, "unit": "us", "interval": [us - 0.1, us + 0.1], "method": method},
    }


def dispatch_case(dispatch, pair_us, grid, method="trace"):
    params = {"op": "qkv", "per_core_N": 2, "bias": False, "size": "model", "dispatch": dispatch}
    times = {"X": 20.0, "S": 3.0, "pair": pair_us}
    return [record(dispatch, name, us, params, grid, method) for name, us in times.items()]


def test_the_exposed_cost_of_both_dispatchers_stands_side_by_side():
    disp_cost = importlib.import_module("ttprobe_dispatch.disp_cost")
    report = disp_cost.report(dispatch_case("worker", 24.5, (11, 10)) + dispatch_case("eth", 27.0, (12, 10)))
    assert report["tables"][0]["rows"] == [
        {"X": "qkv per_core_N=2 no bias", "worker": "1.50 ± 0.17 us", "eth": "4.00 ± 0.17 us"}
    ]
    assert "The grids differ (11x10 with worker and 12x10 with eth)" in report["findings"][-1]
    assert len(disp_cost.cases()) == 14


def test_eager_times_give_no_exposed_cost():
    report = importlib.import_module("ttprobe_dispatch.disp_cost").report(
        dispatch_case("worker", 30, (11, 10), "eager")
    )
    assert "figures" not in report


def test_the_ceiling_of_prefetching():
    params = {"shape": "fc1", "grid": [8, 10], "size": "model", "dispatch": "worker"}
    report = importlib.import_module("ttprobe_matmul.fc1_l1w").report(
        [record("a", "dram", 40.0, params), record("a", "l1", 30.0, params)]
    )
    assert report["findings"] == [
        "fc1 on 8x10, model: prefetching could gain at most 10.00 ± 0.14 us, 25.0% of the call."
    ]


def test_kernel_time_sums_a_calls_programs():
    def program(**analyses):
        results = {
            f"DEVICE {name} DURATION [ns]": types.SimpleNamespace(duration=ns)
            for name, ns in analyses.items()
        }
        return types.SimpleNamespace(program_analyses_results=results)

    profiler = importlib.import_module("ttprobe._ttnn.kernel_time")
    assert profiler.total_us({0: [program(KERNEL=1500, FW=9000), program(KERNEL=500), program()]}) == 2.0
