"""What our processes do to the machine, and the boards on which ttnn differs from a p150. All on the mock."""

import re

import pytest

LISTENERS = """
import os, psutil

def listeners():
    '''The addresses on which the command's processes listen, now that a device is open.'''
    mark, found = os.environ["TTPROBE_TEST_FOLDER"], set()
    family = [each for each in psutil.Process().parents() if is_marked(each, mark)][-1]
    for process in [family, *family.children(recursive=True)]:
        try:
            sockets = process.net_connections()
            found |= {each.laddr.ip for each in sockets if each.status in ("LISTEN", "NONE")}
        except psutil.NoSuchProcess:
            pass
    return sorted(found - {"127.0.0.1", "::1"})

def is_marked(process, mark):
    try:
        return process.environ().get("TTPROBE_TEST_FOLDER") == mark
    except psutil.Error:
        return False
"""
PROBE = """
import os, torch, ttnn
from listening import listeners
from ttprobe import hookimpl, tt

def refuse(*args):
    raise AssertionError("get_buffers walks every page of every tensor")

ttnn._ttnn.reports.get_buffers = refuse

@hookimpl
def parameters():
    return {"n": [1, 2]}

@hookimpl
def setup_tensors(device):
    with open("seen.txt", "a") as seen:
        print("mock" if "TT_METAL_SIMULATOR" not in os.environ else "simulator", listeners(), file=seen)
    return tt.upload(torch.ones(32, 32), device)

@hookimpl
def build_op(tensors):
    return lambda: ttnn.add(tensors, tensors)

@hookimpl
def reference():
    return torch.full((32, 32), 2.0)
"""
SCRIPT = """
import sys, torch, ttnn
from listening import listeners
from ttprobe import tt

given = {}
if sys.argv[1:]:
    given["dispatch_core_config"] = ttnn.DispatchCoreConfig(ttnn.DispatchCoreType.WORKER)
device = ttnn.open_device(device_id=0, **given)
grid = device.compute_with_storage_grid_size()
print(f"grid {grid.x}x{grid.y}, {tt.best_fidelity(device)}, listening on {listeners()}")
config = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
    compute_with_storage_grid_size=(8, 8), in0_block_w=1, out_subblock_h=1, out_subblock_w=1,
    per_core_M=1, per_core_N=1, transpose_mcast=False,
)
a, b = (tt.upload(torch.randn(shape), device) for shape in ((256, 32), (32, 256)))
ttnn.matmul(a, b, program_config=config)
"""
ASKS_FOR_TCP = {"OMPI_MCA_btl": "self,tcp"}


@pytest.fixture(scope="module")
def on_an_n300(module_probe):
    module_probe.write("listening.py", LISTENERS)
    script = module_probe.write("model.py", SCRIPT)
    return module_probe("capture", script, "--device", "mock:n300", env=ASKS_FOR_TCP, timeout=900)


def test_no_worker_listens_on_a_public_address_or_walks_the_pages(probe, run):
    probe.write("listening.py", LISTENERS)
    outcome = run(probe.write("add.py", PROBE), "--compile-ahead", "1", env=ASKS_FOR_TCP)
    assert [(each["status"], each["message"]) for each in outcome.cases] == [("pass", None)] * 2
    assert set((probe.folder / "seen.txt").read_text().splitlines()) == {"mock []", "simulator []"}


def test_a_captured_script_does_not_either(on_an_n300):
    assert "listening on []" in on_an_n300.stderr


def test_a_wormhole_gets_hifi3_for_float32_sums(on_an_n300):
    assert ", HiFi3," in on_an_n300.stderr


def test_an_n300_has_eth_dispatch_and_8x8_cores_in_a_capture_and_in_its_probe(on_an_n300, module_probe):
    assert (on_an_n300.code, "grid 8x8" in on_an_n300.stderr) == (0, True), on_an_n300.stdout
    assert re.search(r"probe tune .* dispatch=eth", on_an_n300.stdout)
    (record,) = module_probe("check", "model_probe.py", "--board", "n300", timeout=900).cases
    assert (record["status"], record["params"]["dispatch"]) == ("compiled", "eth")
    assert record["device"]["grid"] == [8, 8]


def test_a_script_that_asks_an_n300_for_worker_dispatch_gets_8x7(on_an_n300, module_probe):
    words = "model.py", "--to", "worker.py", "--device", "mock:n300", "--", "worker"
    outcome = module_probe("capture", *words, timeout=900)
    assert (outcome.code, re.findall(r"^grid (\w+)", outcome.stderr, re.MULTILINE)) == (1, ["8x7"])
    assert "dispatch=" not in (outcome.folder / "worker.py").read_text()
