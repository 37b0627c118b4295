"""`probe capture` on the mock, and its probe on sim. test_models.py captures on sim."""

import re
import shlex
import subprocess
import sys

import pytest

MODEL = """
import os, signal, sys
import torch, ttnn

device = ttnn.CreateDevice(0, 1, 4096, 1 << 20)

def upload(values):
    return ttnn.to_device(ttnn.from_torch(values, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT), device)

x, w = upload(torch.rand(32, 32) + 2), upload(torch.randn(32, int(sys.argv[1])))
mask = upload(torch.full((32, 32), -8.0).triu(1))
for _ in range(3):
    y = x + mask
trace = ttnn.begin_trace_capture(device, cq_id=0)
ttnn.linear(ttnn.reshape(x, (1, 32, 32)), w)
ttnn.end_trace_capture(device, trace, cq_id=0)
for _ in range(5):
    ttnn.execute_trace(device, trace, cq_id=0, blocking=True)
ttnn.add_(y, x)
try:
    ttnn.matmul(w, w)
except RuntimeError:
    pass
try:
    ttnn.generic_op([x, y], None)
except TypeError:
    os.kill(os.getpid(), signal.SIGSEGV)
"""
WORDS = "m=32 k=32 n=64 fidelity=HiFi2 profile=model_probe.py rank=1"
CONFTEST = """
import pytest, ttnn

@pytest.fixture
def mesh():
    device = ttnn.open_mesh_device(ttnn.MeshShape(1, 2), l1_small_size=2048)
    yield device
    ttnn.close_mesh_device(device)
"""
TESTS = """
import torch, ttnn

def test_add(mesh):
    split = ttnn.ShardTensorToMesh(mesh, 0)
    values = torch.arange(2048.0).reshape(64, 32)
    x = ttnn.from_torch(values, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, mesh_mapper=split).to(mesh)
    assert ttnn.to_torch(ttnn.get_device_tensors(x + x)[0]).any()

def test_other(mesh):
    raise SystemError
"""


@pytest.fixture(scope="module")
def captured(module_probe):
    return module_probe(
        "capture", module_probe.write("model.py", MODEL), "--device", "mock", "--", 64, timeout=600
    )


def test_a_script_that_crashes_keeps_its_ops(captured):
    assert captured.code == 1, captured.stderr
    assert re.findall(r"^(\w+_\d) +(\d+)  model.py:(\d+)", captured.stdout, re.MULTILINE) == [
        ("add_1", "3", "12"),
        ("reshape_1", "5", "14"),
        ("linear_1", "5", "14"),
        ("add_2", "1", "18"),
        ("matmul_1", "1", "20"),
    ]
    assert "Not captured: ttnn.generic_op at model.py:24" in captured.stdout
    assert "the script died of SIGSEGV" in captured.stdout
    assert "op=matmul_1: it raised RuntimeError: The width of the first tensor" in captured.stdout
    text = (captured.folder / "model_probe.py").read_text()
    assert text.count("add_1.input_tensor_a.pt") == 3  # x, whose values are followed through the reshape too
    assert (text.count("guessed=True"), text.count("in_place=True")) == (1, 1)
    assert '{"l1_small_size": 4096, "trace_region_size": 1048576}' in text
    assert len(list((captured.folder / "model_probe_values").iterdir())) == 4


def test_its_tune_command_parses(captured, module_probe):
    words = shlex.split(re.search(r"probe tune (.*)# linear_1", captured.stdout)[1])
    assert " ".join(words) == f"matmul.configs {WORDS}"
    shown = module_probe("show", *words)
    assert shown.code == 0, shown.stderr


def test_its_probe_passes_and_ranks_the_ops(captured, module_run):
    outcome = module_run("model_probe.py")
    statuses = {op: record["status"] for op, record in outcome.by("op").items()}
    assert statuses == {"add_1": "pass", "reshape_1": "pass", "linear_1": "pass", "add_2": "unchecked"}
    assert "right on guessed inputs" in outcome.by("op")["add_2"]["message"]
    (report,) = outcome.results.reports
    totals = {
        op: (each["time"] or {"value": 0})["value"] * each["params"]["calls"]
        for op, each in outcome.by("op").items()
    }
    assert [row["op"] for row in report["tables"][0]["rows"]] == sorted(totals, key=totals.get, reverse=True)
    assert f"To tune linear_1: probe tune matmul.configs {WORDS}" in report["findings"]
    assert "These times are of 2x2 cores, and the script had 11x10." in report["findings"]


def test_one_op_is_written_out_and_runs_alone(captured, module_probe):
    outcome = module_probe(
        "capture", "model_probe.py", "--op", "model.py:12", "--to", "bug.py", "--device", "mock"
    )
    assert outcome.code == 0, outcome.stderr
    text = (outcome.folder / "bug.py").read_text()
    assert ("ttprobe" in text, "golden(ttnn.add)(" in text) == (False, True)
    assert (outcome.folder / "bug_values/add_1.input_tensor_b.pt").is_file()
    ruff = [
        sys.executable,
        "-m",
        "ruff",
        "format",
        "--isolated",
        "--no-cache",
        "--diff",
        "bug.py",
        "model_probe.py",
    ]
    assert subprocess.run(ruff, cwd=outcome.folder, capture_output=True, text=True).stdout == ""

    again = module_probe("capture", "bug.py", "--device", "mock")
    assert (again.code, "relative L2 error" in again.stderr, "add_1 " in again.stdout) == (0, True, True)


def test_a_pytest_test_is_captured_on_its_fixtures_mesh(probe):
    probe.write("conftest.py", CONFTEST)
    target = f"{probe.write('test_mesh.py', TESTS)}::test_add"
    outcome = probe("capture", target, "--values", "--device", "mock:p300", timeout=600)
    assert (outcome.code, "outputs are zeros" in outcome.stdout) == (0, True), outcome.stdout + outcome.stderr
    text = (probe.folder / "test_mesh_probe.py").read_text()
    assert '{"l1_small_size": 2048, "mesh": (1, 2)}' in text
    assert ("ttnn.PlacementShard(0)" in text, text.count("torch.load")) == (True, 1)
    checked = probe(*re.search(r"probe (check .*)", outcome.stdout)[1].split(), timeout=600)
    assert [(each["status"], each["outputs"][0]["shape"]) for each in checked.cases] == [
        ("compiled", [64, 32])
    ]
