"""The `ops` instrument on the simulator and on a modelled card, and the `l1` instrument on the mock."""

from pathlib import Path

import pytest

BLOCKS = Path(__file__).with_name("probes") / "op_by_op.py"


def line_of(text, source=None):
    lines = (source or BLOCKS.read_text()).strip("\n").splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.fixture(scope="module")
def blocks(module_run):
    return module_run(BLOCKS.name, "--with", "ops", device="sim").by("variant")


def test_the_ops_cycles_add_up_to_the_calls(blocks):
    """The ops are timed one at a time, and the call back to back."""
    assert set(blocks) == {"gelu", "square", "op"}
    for record in blocks.values():
        assert sum(op["time"]["value"] for op in record["ops"]) == pytest.approx(
            record["time"]["kernel_cycles"], rel=0.02
        )
        assert sum(op["share"] for op in record["ops"]) == pytest.approx(1)


def test_a_right_call_has_its_table_and_no_remark(blocks):
    record = blocks["gelu"]
    assert (record["status"], record["message"]) == ("pass", None)
    first, _, second, last = record["ops"]
    assert [(op["name"], op["status"]) for op in record["ops"]] == [
        (f"ttnn.{name}", "pass") for name in ("linear", "gelu", "linear", "add")
    ]
    assert first["source"] == f"op_by_op.py:{line_of('ttnn.linear(x, w1')}"
    assert first["outputs"] == [{"shape": [32, 128], "dtype": "bfloat16", "placement": "L1"}]
    assert (first["fidelity"], 0 < first["roofline"]["share"] < 1) == ("HiFi2", True)
    assert first["accumulated"] == first["accuracy"]
    assert second["accumulated"]["rel_l2"] > second["accuracy"]["rel_l2"]
    assert last["accumulated"]["rel_l2"] == pytest.approx(record["accuracy"]["rel_l2"])


def test_another_activation_than_the_references_is_no_ops_fault(blocks):
    record = blocks["square"]
    assert (record["status"], {op["status"] for op in record["ops"]}) == ("fail", {"pass"})
    assert record["message"].endswith("so the call and the reference ask for different things")


def test_the_linear_that_misreads_its_bias_is_named_alone(blocks):
    record = blocks["op"]
    assert [op["status"] for op in record["ops"]] == 5 * ["pass"] + ["fail"] + 4 * ["pass"]
    assert f"the one wrong op is ttnn.linear [op_by_op.py:{line_of('misreads')}]" in record["message"]
    assert record["ops"][5]["cores"] == record["device"]["dram_banks"]
    assert record["ops"][-1]["accumulated"]["rel_l2"] > 5 * record["ops"][-1]["accuracy"]["rel_l2"]


CARD = """
import torch, ttnn
from modelled_card import device_work
from ttprobe import hookimpl, tt

def costs(operation, microseconds):
    real = operation.function
    operation.function = lambda *args, **kwargs: (device_work(microseconds), real(*args, **kwargs))[1]

costs(ttnn.add, 5), costs(ttnn.multiply, 20)

@hookimpl
def setup_tensors(device):
    return tt.upload(torch.zeros(32, 64), device)

@hookimpl
def build_op(tensors):
    def call():
        h = tensors * tensors
        for _ in range(40):
            h = ttnn.add(h, tensors, output_tensor=h)
        return ttnn.reallocate(h)
    return call
"""


def test_a_card_replays_each_kind_of_op(probe, run):
    (record,) = run(probe.write("card.py", CARD), "--with", "ops", device="modelled-card").cases
    product, sums, moved = record["ops"]
    assert record["time"]["value"] == pytest.approx(220)
    assert (product["time"]["value"], product["time"]["method"]) == (pytest.approx(20), "trace")
    assert (sums["count"], sums["time"]["value"], sums["share"]) == pytest.approx((40, 200, 200 / 220))
    assert (moved["time"], moved["message"]) == (
        None,
        "not timed: it frees its input, so it cannot be repeated",
    )
    assert product["l1_bytes"] == 3 * 2 * 2048  # two tiles for each input and for the output


FULL = """
import torch, ttnn
from ttprobe import hookimpl, tt

@hookimpl
def parameters():
    return {"when": ["clash", "in_way", "call", "setup", "never"]}

def filler(device, size):
    rows = size // 2048 * 32
    memory = tt.width_sharded((rows, 32), tt.cores(1))
    return tt.upload(torch.zeros(rows, 32), device, memory=memory)  # fills

@hookimpl
def setup_tensors(device, case):
    x = tt.upload(torch.zeros(32, 64), device, memory=ttnn.L1_MEMORY_CONFIG)  # first
    spare = {"clash": 4096, "in_way": 4096, "never": 65536}.get(case.when, 0)
    held = filler(device, tt.free_l1_bytes(device) - spare - 2048)
    return x, held, filler(device, 8192) if case.when == "setup" else None

@hookimpl
def build_op(case, tensors):
    x, out = tensors[0], ttnn.DRAM_MEMORY_CONFIG if case.when == "in_way" else None
    def call():
        for _ in range(50 if case.when == "never" else 0):
            ttnn.add(x, x)
        moved = ttnn.to_device(x.cpu(), x.device(), ttnn.L1_MEMORY_CONFIG)  # moves
        return ttnn.add(moved, x, memory_config=out)  # fails
    return call
"""


def test_an_op_that_finds_no_room_is_told_what_holds_l1(probe):
    cases = probe("check", probe.write("full.py", FULL), timeout=900).by("when")
    assert [record["status"] for record in cases.values()] == 4 * ["error"] + ["compiled"]
    first, fills, moves, fails = (
        f"full.py:{line_of(f'# {word}', FULL)}" for word in ("first", "fills", "moves", "fails")
    )
    for when in ("clash", "call", "setup"):
        assert f"KiB from {fills} (" in cases[when]["message"]
        assert f"2 KiB from {first} (32x64 bfloat16)" in cases[when]["message"]
    for when, cause in (("clash", "clash with L1 buffers"), ("call", "Out of Memory")):
        assert cause in cases[when]["message"]
        assert f"2 KiB from {moves} (32x64 bfloat16" in cases[when]["message"]
        assert f"[{fails} in call" in cases[when]["message"]
    assert "is the op's own" in cases["clash"]["message"]
    assert f"tensors hold 2 KiB from {moves} (32x64 bfloat16, in the way); 1," in cases["in_way"]["message"]
    assert cases["never"]["message"] is None
