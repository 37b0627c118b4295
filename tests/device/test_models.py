"""One small script with the traps of real models, on the simulator."""

import re
import shlex

import pytest

MODEL = """
import torch, ttnn

torch.manual_seed(0)
device = ttnn.open_device(device_id=0, l1_small_size=8192)

def up(values):
    return ttnn.from_torch(values.bfloat16(), layout=ttnn.TILE_LAYOUT, device=device)

for mean in (0, 8, 0):  # the bias cancels the mean, which LoFi cannot bear
    w = (torch.randn(64, 64) / 8).bfloat16().float()
    x, bias = mean + torch.randn(64, 64), -mean * w.sum(0, keepdim=True)
    ttnn.linear(up(x), up(w), bias=up(bias), core_grid=ttnn.CoreGrid(x=1, y=1))

q, cos, sin = (up(torch.randn(1, 1, rows, 64)) for rows in (9, 32, 32))
for position in range(3):
    ttnn.experimental.rotary_embedding(q, cos, sin, position)

image = ttnn.from_torch(torch.randn(1, 8, 4, 32).bfloat16(), device=device)
w = ttnn.from_torch(torch.randn(32, 32, 1, 1).bfloat16())
for _ in range(3):
    _, (w, _) = ttnn.conv2d(
        input_tensor=image, weight_tensor=w, device=device, in_channels=32, out_channels=32, batch_size=1,
        input_height=8, input_width=4, kernel_size=(1, 1), return_weights_and_bias=True,
    )
ttnn.close_device(device)
"""
TESTS = """
import pytest, torch, ttnn

@pytest.fixture
def x():
    device = ttnn.open_device(device_id=0)
    yield ttnn.from_torch(torch.ones(32, 32).bfloat16(), layout=ttnn.TILE_LAYOUT, device=device)
    ttnn.close_device(device)

def test_fails(x):
    assert False

def test_timing_an_op_in_place_leaves_its_tensor_as_it_was(x):
    assert (ttnn.to_torch(ttnn.add_(x, x)) == 2).all()
    trace = ttnn.begin_trace_capture(x.device(), cq_id=0)
    ttnn.add_(x, x)
    ttnn.end_trace_capture(x.device(), trace, cq_id=0)
    for _ in range(3):
        ttnn.execute_trace(x.device(), trace, cq_id=0, blocking=True)
"""


@pytest.fixture(scope="module")
def captured(module_probe):
    outcome = module_probe(
        "capture", module_probe.write("model.py", MODEL), "--device", "sim:2x2", timeout=600
    )
    assert outcome.code == 0, outcome.stderr
    return outcome


@pytest.fixture(scope="module")
def replayed(captured, module_run):
    return module_run("model_probe.py").by("op")


def test_a_loop_is_one_case_with_the_values_of_its_worst_call(captured, replayed):
    assert {op: (each["params"]["calls"], each["status"]) for op, each in replayed.items()} == {
        "linear_1": (3, "fail"),
        "rotary_embedding_1": (3, "pass"),
        "conv2d_1": (3, "pass"),
    }
    assert "caused by LoFi" in replayed["linear_1"]["message"]
    assert "linear_1 was wrong in the script" in captured.stdout
    assert len(list((captured.folder / "model_probe_values").iterdir())) == 8


def test_the_tuners_baseline_is_the_scripts_own_call(captured, replayed, module_run):
    words = shlex.split(re.search(r"probe tune (.*)# linear_1", captured.stdout)[1])
    (own,) = module_run(*words, "top=1", "--variants", "model").cases
    assert (own["variant"], own["baseline"]) == ("model", True)
    assert own["time"]["kernel_cycles"] == pytest.approx(
        replayed["linear_1"]["time"]["kernel_cycles"], rel=0.02
    )
    assert own["accuracy"] == replayed["linear_1"]["accuracy"]


def test_a_script_is_profiled_on_its_own_values(captured, replayed, module_probe):
    outcome = module_probe("profile", "model.py", "--device", "sim:2x2", "--", "-x", timeout=600)
    (record,) = outcome.cases
    assert (outcome.code, record["status"], record["params"]) == (1, "fail", {"args": "-x"}), outcome.stderr
    assert re.match(r"the one wrong op is ttnn.linear \[model.py:12\].*caused by LoFi", record["message"])
    rows = [(op["name"].rpartition(".")[2], op["status"], op.get("count", 1)) for op in record["ops"]]
    assert rows == [
        ("linear", "pass", 2),
        ("linear", "fail", 1),
        ("rotary_embedding", "pass", 3),
        ("conv2d", "pass", 3),
    ]
    assert record["time"]["value"] == sum(op["time"]["value"] for op in record["ops"])
    assert all(0 < op["roofline"]["share"] < 1 for op in record["ops"])
    # The first call's preparing of the weights is not in its time.
    assert record["ops"][3]["time"]["value"] == pytest.approx(
        3 * replayed["conv2d_1"]["time"]["value"], rel=0.1
    )


def test_tests_are_profiled_with_their_traces_and_one_may_fail(probe):
    outcome = probe("profile", probe.write("test_model.py", TESTS), "--device", "sim:2x2", timeout=600)
    (record,) = outcome.cases
    assert (record["status"], record["time"]) == ("fail", None), outcome.stderr
    assert record["message"].startswith("the script had 1 of its 2 tests fail")
    first, traced = record["ops"]
    assert (first["status"], traced["count"]) == ("pass", 3)
    assert traced["time"]["value"] == 3 * first["time"]["value"]


def test_the_gain_that_tuning_prints_is_what_the_script_then_gets(probe):
    script = MODEL.partition("for mean")[0] + (
        "x, w = up(torch.randn(256, 256)), up(torch.randn(256, 256))\n"
        "ttnn.to_torch(ttnn.neg(ttnn.linear(x, w, core_grid=ttnn.CoreGrid(x=1, y=1))))\n"
    )
    tuned = probe("tune", probe.write("m.py", script), "--budget", 1, "--device", "sim:2x2", timeout=600)
    after, before = re.search(r"as fast: ([\d,]+) simulated cycles, against ([\d,]+)", tuned.stdout).groups()
    probe.write("m.py", f"import tuned\n{script}")
    (record,) = probe("profile", "m.py", "--device", "sim:2x2", timeout=600).cases
    assert record["time"]["value"] == int(after.replace(",", "")) < int(before.replace(",", ""))
    linear, neg = record["ops"]
    assert (linear["source"], linear["status"], linear["cores"]) == ("m.py:12", "pass", 4)
    assert (neg["inputs"][0]["placement"], neg["status"]) == ("L1", "pass")
    assert "m.py:10, ttnn.linear: memory_config=ttnn.L1_MEMORY_CONFIG" in tuned.stdout
