"""matmul.configs on the simulator. The DRAM-sharded family needs 80 cores, so it is only compiled."""

import json

SHAPE = "m=40", "k=100", "n=64"
CASES = (
    "family=2d a_memory=block out_memory=block activation=silu bias",
    "family=2d_transposed w_dtype=bfloat4_b bias",
    "family=1d_in0 a_memory=width out_memory=width bias",
    "family=1d_in1 batch=2 bias",
    "family=batched batch=2 w_batch=2",
)

PASTED = """
import torch
import ttnn
from ttprobe import hookimpl

@hookimpl
def setup_tensors(device):
    names = {{"torch": torch, "ttnn": ttnn, "device": device}}
    exec({inputs}, names)
    return names

@hookimpl
def build_op(tensors):
    return lambda: eval({call}, tensors)
"""


def test_a_config_of_each_family_is_right(run):
    cases = (word for case in CASES for word in ("--case", case))
    outcome = run("matmul.configs", *SHAPE, "top=1", *cases, "--variants", "config")
    assert (outcome.code, outcome.statuses) == (0, ["pass"] * 5), outcome.stdout
    errors = {family: record["accuracy"]["rel_l2"] for family, record in outcome.by("family").items()}
    assert errors.pop("2d_transposed") > 0.05 > max(errors.values())  # the weights' rounding counts


def test_the_winners_python_takes_the_same_cycles(probe, run):
    words = (
        *SHAPE,
        *CASES[0].split(),
        "top=2",
        "--budget",
        "1",
        "--device",
        "sim:2x2",
        "--out",
        "tuned.jsonl",
    )
    tuned = probe("tune", "matmul.configs", *words, timeout=900)
    assert tuned.code == 0, tuned.stdout + tuned.stderr
    records = map(json.loads, (probe.folder / "tuned.jsonl").read_text().splitlines())
    (winner,) = (record for record in records if record["type"] == "tune")
    assert [gain["variant"] for gain in winner["gains"]] == ["default"]
    assert "ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(" in tuned.stdout
    inputs, _, call = winner["python"].rpartition("\nout = ")
    (pasted,) = run(probe.write("pasted.py", PASTED.format(inputs=repr(inputs), call=repr(call)))).cases
    assert pasted["time"]["value"] == winner["time"]["value"]


def test_the_dram_sharded_family_compiles_with_a_bias(probe):
    words = "m=32", "k=256", "n=512", "bias", "family=dram_sharded", "top=1", "--variants", "config"
    assert probe("check", "matmul.configs", *words, timeout=900).statuses == ["compiled"]
