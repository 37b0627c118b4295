"""What the bundled probes make of a card's records. Importing them takes ttnn, which is slow."""

import importlib
import json
import types

import pytest
from click.testing import CliRunner

from ttprobe_report.compare import command as compare
from views import samples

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


def test_a_profiler_that_is_on_with_one_dispatcher_is_named():
    records = dispatch_case("worker", 24.5, (8, 8)) + dispatch_case("eth", 27.0, (8, 8))
    report = importlib.import_module("ttprobe_dispatch.disp_cost").report
    assert "profiler" not in str(report(records)["findings"])
    for each in records:
        each["time"]["realtime_profiler"] = each["params"]["dispatch"] == "worker"
    assert "profiler was on with worker dispatch only" in report(records)["findings"][-1]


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


CMM = {"shape": "fc2", "size": "small", "cfgs": "4x4", "packed": False, "rot": False, "gelu": False}
CMM |= {"layout": "out", "v1": False, "defs": [], "lib": True}
BEVPOOL = {
    "receivers": 0.37,
    "early_tiles": 2,
    "gap": 2,
    "slack": 0,
    "inexact": False,
    "defs": [],
    "calib": None,
    "size": "small",
    "lib": True,
}
FC1 = {"shape": "fc1", "grid": [8, 10], "size": "model"}
RATIOS = {
    "ttprobe_matmul.cmm_sweep": (CMM, ["cmm", "lib"]),
    "ttprobe_bevpool.kernel": (BEVPOOL, ["kernel", "lib"]),
    "ttprobe_matmul.fc1_l1w": (FC1, ["l1", "dram"]),
}


def noisy_case(module, us):
    params, names = RATIOS[module]
    return [
        samples.card_case(params, value, 0.05, variant=name, variants=names)
        for name, value in zip(names, (us, 20.0), strict=True)
    ]


@pytest.mark.parametrize("module", RATIOS)
def test_noise_in_the_times_moves_no_figure(module, tmp_path):
    paths = []
    for us in 20.0, 20.6:
        records = noisy_case(module, us)
        report = importlib.import_module(module).report(records)
        paths.append(tmp_path / f"{us}.jsonl")
        lines = samples.run(), *records, samples.report(**report)
        paths[-1].write_text("".join(json.dumps(line) + "\n" for line in lines))
    outcome = CliRunner().invoke(compare.command, list(map(str, paths)), catch_exceptions=False)
    assert outcome.exit_code == 0
    assert f"Figures: {len(report['figures'])} inconclusive." in " ".join(outcome.stdout.split())


@pytest.mark.parametrize("module", RATIOS)
def test_no_figure_comes_from_a_wrong_output_or_from_two_clocks(module):
    ours, theirs = noisy_case(module, 10.0)
    for change in {"status": "fail"}, {"time": {**ours["time"], "method": "eager"}}:
        assert importlib.import_module(module).report([ours | change, theirs])["figures"] == []


def test_the_best_configuration_keeps_its_sentence_and_its_released_figure():
    records = samples.pair(CMM | {"cfgs": "2x4"}, 3600, 4165) + samples.pair(CMM, 3332, 4165)
    report = importlib.import_module("ttprobe_matmul.cmm_sweep").report(records)
    assert report["findings"] == ["fc2 small: the best is cfgs=4x4, at 3,332 cycles, 0.80 of lib."]
    assert [(figure["name"], figure["params"]) for figure in report["figures"]] == [
        ("best cmm / lib", {"shape": "fc2", "size": "small", "gelu": False, "dispatch": "worker"})
    ]


def test_the_largest_divisor():
    largest = importlib.import_module("ttprobe.tt").largest_divisor
    assert [largest(12, 8), largest(7, 4), largest(2, 4)] == [6, 1, 2]


def test_kernel_time_sums_a_calls_programs():
    def program(**analyses):
        results = {
            f"DEVICE {name} DURATION [ns]": types.SimpleNamespace(duration=ns)
            for name, ns in analyses.items()
        }
        return types.SimpleNamespace(program_analyses_results=results)

    profiler = importlib.import_module("ttprobe_card.kernel_time")
    assert profiler.total_us({0: [program(KERNEL=1500, FW=9000), program(KERNEL=500), program()]}) == 2.0
    assert profiler.total_us({0: [program(KERNEL=1500)], 1: [program(KERNEL=2500)]}) == 2.5
