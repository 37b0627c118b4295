"""A script's calls as phases, layers and rows. Nothing here needs ttnn."""

import itertools

import pytest

from ttprobe_ops.model.outcome import Profile, outcome_of
from ttprobe_ops.model.phases import Called


class Script:
    """Makes calls as the profiler would journal them. Each takes 10 cycles."""

    def __init__(self):
        self.profile = Profile(started=True, ended=True, is_whole=True)
        self.numbers, self.layers, self.has_uploaded = itertools.count(), [], False

    def upload(self):
        self.has_uploaded = True
        return next(self.numbers)

    def op(self, name, *inputs, line=1, rows=32, status="pass"):
        row = {"name": f"ttnn.{name}", "source": f"m.py:{line}", "status": status, "message": None}
        row |= {
            "time": {"value": 10, "unit": "cycles", "method": "simulated"},
            "outputs": [{"shape": [rows, 64]}],
        }
        made = next(self.numbers)
        self.profile.calls.append(Called(row, list(self.layers), list(inputs), [made], self.has_uploaded))
        self.has_uploaded = False
        return made

    def model(self, weights, rows=32, cache=None):
        x = self.op("to_layout", self.upload(), rows=rows)
        for weight in weights:
            self.layers = [("block", next(self.numbers))]
            x = self.op("linear", x, weight, rows=rows)
            x = self.op("softmax", self.op("matmul", x, self.op("transpose", x), rows=cache or rows))
        self.layers = []

    def phases(self):
        return [
            (each["name"], each["passes"], each["calls"])
            for each in outcome_of(self.profile)["model"]["phases"]
        ]


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def weights(script):
    return [script.upload() for _ in range(3)]


def test_what_is_done_once_to_a_weight_is_not_in_the_time(script, weights):
    script.model([script.op("typecast", script.op("transpose", each, line=2), line=3) for each in weights])
    assert script.phases() == [("set-up", 1, 6), ("model", 1, 13)]
    outcome = outcome_of(script.profile)
    assert outcome["time"]["value"] == 130
    assert sum(row.get("share", 0) for row in outcome["ops"]) == pytest.approx(1)


def test_a_weight_that_is_prepared_at_each_step_is_paid_for(script, weights):
    for _ in range(2):
        script.op("linear", script.upload(), script.op("typecast", script.op("transpose", weights[0])))
    assert outcome_of(script.profile)["time"]["value"] == 60


def test_layers_are_no_passes_and_a_loop_over_the_model_is(script, weights):
    for _ in range(4):
        script.model(weights)
    script.op("argmax", 0)
    assert script.phases() == [("steady state", 4, 52), ("after the loop", 1, 1)]
    layers = outcome_of(script.profile)["model"]["layers"]
    assert [(each["path"], each["time"]["value"]) for each in layers] == [
        ((f"block {n}",), 160) for n in (1, 2, 3)
    ]


def test_a_weight_that_serves_several_chunks_makes_no_passes(script, weights):
    script.model([weights[0], weights[0], *weights[1:]])
    assert script.phases() == [("model", 1, 17)]


def test_prefill_is_told_from_decode_whose_growing_cache_keeps_its_rows(script, weights):
    script.model(weights, rows=64)
    for step in range(5):
        script.model(weights, rows=1, cache=65 + step)
    assert script.phases() == [("prefill", 1, 13), ("decode", 5, 65)]
    rows = [row for row in outcome_of(script.profile)["ops"] if row["name"] == "ttnn.matmul"]
    assert [(row["phase"], row["count"]) for row in rows] == [("prefill", 3), ("decode", 15)]


def test_another_batch_size_is_no_decoding(script, weights):
    for rows in (64, 32, 32, 32):
        script.model(weights, rows)
    assert script.phases() == [("first pass", 1, 13), ("steady state", 3, 39)]


@pytest.mark.parametrize(
    ("ending", "op", "status", "is_timed"),
    [
        ({}, "pass", "pass", True),
        ({}, "unchecked", "unchecked", True),
        ({}, "fail", "fail", True),
        ({"fault": "raised: AssertionError", "only_asserted": True}, "pass", "fail", False),
        ({"fault": "raised: KeyError"}, "pass", "error", False),
        ({"fault": "died of SIGSEGV", "ended": False}, "pass", "crash", False),
        ({"fault": "did not end within 5 s", "ended": False}, "pass", "hang", False),
    ],
)
def test_only_a_whole_script_has_a_time_and_only_a_judged_one_passes(script, ending, op, status, is_timed):
    script.op("exp", script.upload(), status=op)
    vars(script.profile).update(ending)
    outcome = outcome_of(script.profile)
    assert (outcome["status"], bool(outcome["time"]), len(outcome["ops"])) == (status, is_timed, 1)


def test_a_file_that_makes_no_op_is_an_error(script):
    assert outcome_of(script.profile)["status"] == "error"
