"""Which choices a script keeps, and which calls its tuned module changes. No device is opened."""

import json
import runpy
import sys
import threading
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from ttprobe._cli import cli
from ttprobe_ops.model.phases import Called
from ttprobe_ops.model.tuning import command
from ttprobe_ops.model.tuning.command import deal, share_out
from ttprobe_ops.model.tuning.orders import Trial, winner
from ttprobe_ops.model.tuning.placement import Flow, Step
from ttprobe_ops.model.tuning.ran import Ran
from ttprobe_ops.model.tuning.settling import objection, place, settle
from ttprobe_ops.model.tuning.trials import Trials
from ttprobe_ops.model.tuning.writing import Choice, Site, edits, module_text, sites_of

WRITTEN = Trial({}, 100, 0.01)
EXACT, LOSSY = Trial({"x": "1"}, 60, 0.01), Trial({"x": "2"}, 30, 0.03)
KEYS = {name: json.dumps(["m.py", name, f"ttnn.{name}() #0", "a board"]) for name in "abc"}


def test_the_winner_is_the_fastest_that_is_accurate_enough():
    trials = [WRITTEN, LOSSY, EXACT, Trial({"x": "3"}, 59, 0.01), Trial({"x": "4"}, None, 0, "it is wrong")]
    assert [winner(trials, most) for most in (None, 0.02, 0.05)] == [EXACT, EXACT, LOSSY]
    assert winner([Trial({}, refusal="it has no golden function"), EXACT], None).changes == {}


def test_the_budget_goes_to_the_costliest_calls():
    assert share_out(9, {"long": 400, "short": 100, "slight": 5}, 1000) == {"long": 6, "short": 3}
    assert share_out(1, {"long": 400, "short": 100}, 1000) == {"long": 1}


def test_each_process_gets_whole_calls_and_about_as_much_work():
    budgets = {"a": 2, "b": 6, "c": 3}
    assert deal(budgets, 2) == [{"b": 6}, {"c": 3, "a": 2}]
    assert len(deal(budgets, 64)) == 3


def test_the_parts_of_a_search_run_side_by_side_each_on_its_device(tmp_path, monkeypatch):
    meeting, seen = threading.Barrier(2, timeout=10), {}

    def run(self, device, budgets, **fields):
        meeting.wait()
        seen[device] = budgets
        return Ran(tried={key: [WRITTEN] for key in budgets})

    monkeypatch.setattr(command.Tuning, "_run", run)
    monkeypatch.setattr(command.Tuning, "_trials_file", lambda self: tmp_path / "trials")
    monkeypatch.setattr(command, "note_signals", list)
    cards = [SimpleNamespace(label=f"card:{number}", simulated=False) for number in (0, 1)]
    tuning = command.Tuning(command.Request(None, [], 3, None, cards, {}), tmp_path)
    assert tuning.search(ran(tunable={KEYS["a"], KEYS["b"]})).keys() == {KEYS["a"], KEYS["b"]}
    assert seen == {"card:0": {KEYS["a"]: 2}, "card:1": {KEYS["b"]: 1}}


def test_trials_outlive_a_search_that_was_cut_short(tmp_path):
    Trials(tmp_path / "t").add("a", EXACT)
    with (tmp_path / "t").open("a") as file:
        file.write('["a", {"chan')
    Trials(tmp_path / "t").add("a", LOSSY)
    assert [Trials(tmp_path / "t").get("a", {"x": x}) for x in "123"] == [EXACT, LOSSY, None]


def ran(times=(100, 100, 100), statuses=("pass",) * 3, errors=(0.01,) * 3, distance=0.0, **fields):
    calls = [
        Called(
            {"name": name, "source": "m.py:1", "status": status, "message": "why"}
            | {"time": {"value": time}, "accuracy": {"rel_l2": error}},
            *([],) * 3,
            label=key,
        )
        for (name, key), time, status, error in zip(KEYS.items(), times, statuses, errors, strict=False)
    ]
    outcome = {"time": {"value": sum(times)}}
    return Ran(calls=calls, outcome=outcome, accuracy={"rel_l2": sum(errors)}, distances=[distance], **fields)


@pytest.mark.parametrize(
    ("tuned", "max_error", "why"),
    [
        ({"times": (60, 100, 100)}, None, None),
        ({"times": (60, 140, 100)}, None, "no faster"),
        ({"times": (60, 100)}, None, "other calls"),
        ({"times": (60,), "fault": "raised"}, None, "the script raised"),
        (
            {"times": (60, 100, 100), "statuses": ("pass", "unchecked", "pass")},
            None,
            "b at m.py:1 is unchecked",
        ),
        ({"times": (60, 100, 100), "errors": (0.012, 0.01, 0.01)}, None, "error grows"),
        ({"times": (60, 100, 100), "errors": (0.03,) * 3, "distance": 0.04}, 0.05, None),
        ({"times": (60, 100, 100), "distance": 0.06}, 0.05, "move by over 0.05"),
    ],
)
def test_only_a_script_that_is_faster_and_as_right_is_a_gain(tuned, max_error, why):
    found = objection(ran(), ran(**tuned), max_error)
    assert found is None if why is None else why in found


def test_a_call_whose_dispatch_is_no_longer_counted_is_no_gain():
    tuned = ran((60, 100, 100))
    tuned.calls[0].row["message"] = "timed without its dispatch: it frees its input"
    assert "timed without" in objection(ran(), tuned, None)


def settled(model, max_error=None):
    def with_choices(choices):
        return model({choice.site.name: choice.chosen for choice in choices})

    tried = {key: [WRITTEN, EXACT, LOSSY] for key in KEYS.values()}
    choices, tuned = settle(with_choices, ran(), tried, max_error, print)
    return {choice.site.name: choice.chosen for choice in choices}, tuned.time


def times(chosen):
    return [chosen.get(name, WRITTEN).time for name in KEYS]


def test_a_choice_that_breaks_a_later_op_is_dropped_and_the_rest_measured_again():
    def model(chosen):
        return (
            ran(times(chosen)[:2], ("pass", "error"), fault="raised") if "b" in chosen else ran(times(chosen))
        )

    assert settled(model) == ({"a": EXACT, "c": EXACT}, 220)
    assert settled(lambda chosen: ran((110, 110, 110))) == ({}, 300)


def test_a_choice_that_moves_the_outputs_too_far_gives_way_to_an_exact_one():
    def model(chosen):
        errors = [chosen[name].error * (2 if name == "b" and chosen[name] is LOSSY else 1) for name in KEYS]
        return ran(times(chosen), errors=errors, distance=max(errors))

    assert settled(model, 0.05)[0]["b"] is EXACT


L1, DRAM = {"memory_config": "L1"}, {"memory_config": "DRAM"}


def flow(*events):
    """An event is a tensor that is freed, or a call: its key, what it reads and writes, and other fields."""
    found = Flow()
    usual = {"size": 10, "to_l1": L1, "to_stay": DRAM, "room": 100, "room_if_moved": 100}
    for event in events:
        if isinstance(event, str):
            found.free([event])
        else:
            key, reads, writes, *fields = event
            found.add(Step(KEYS.get(key, key), list(reads), list(writes), **usual | dict(*fields)))
    return found


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        ([("b", "x", "y"), "x"], {"a": L1, "b": L1, "c": DRAM}),
        ([("b", "x", "y", {"to_l1": None}), "x"], {"a": L1, "b": DRAM}),  # it can only read from L1
        ([("b", "x", "y", {"to_l1": None, "to_stay": None}), "x"], {}),  # nor that
        ([("b", "x", "y", {"to_l1": {}}), "x"], {"a": L1, "c": DRAM}),  # it follows its input
        ([("b", "x", "y", {"size": 60}), "x"], {"a": L1, "b": DRAM}),  # too large
        ([("b", "x", "y", {"room_if_moved": 15}), "x"], {}),  # its buffers leave no room
        ([("b", "x", "y")], {"b": L1, "c": DRAM}),  # the script keeps x
        ([("d", "w", "", {"to_l1": None, "room": 15}), ("b", "x", "y"), "x"], {"b": L1, "c": DRAM}),
    ],
)
def test_a_tensor_goes_to_l1_only_if_every_op_in_its_life_can_bear_that(middle, expected):
    found = flow(("a", "w", "x"), *middle, ("c", "y", "z"), "y")
    assert found.changes(found.plan()) == {KEYS[name]: changes for name, changes in expected.items()}


def test_a_view_moves_with_its_tensor_or_not_at_all():
    for view, moved in [({}, {KEYS["a"], KEYS["b"]}), ({"to_l1": None}, set())]:
        found = flow(("a", "w", "x"), ("b", "x", "x", view), ("c", "x", "z"), "x")
        assert {key for group in found.plan() for key in group.keys} == moved


def test_outputs_that_pile_up_stay_in_dram():
    assert flow(("a", "w", "x"), "x", ("a", "w", "y"), ("a", "w", "z")).plan() == []


@pytest.mark.parametrize(
    "with_b", [{"times": (60, 90, 150)}, {"times": (60, 90, 0), "statuses": ("pass", "pass", "error")}]
)
def test_a_placement_that_slows_or_breaks_a_reader_is_dropped(with_b):
    written, said = ran(flow=flow(("a", "w", "x"), ("b", "x", "y"), "x", ("c", "y", "z"), "y")), []

    def run(changes):
        return ran(**with_b) if changes[KEYS["b"]] == L1 else ran((70, 100, 100))

    placement, placed = place(run, written, written, None, said.append)
    assert (placement, placed.time, len(said)) == ({KEYS["a"]: L1, KEYS["b"]: DRAM}, 270, 1)


def test_no_tensor_is_said_to_stay_in_dram_if_the_script_was_faster_with_it_in_l1():
    written, said = ran(flow=flow(("a", "w", "x"), ("b", "x", "y"), "x", ("c", "y", "z"), "y")), []

    def run(changes):
        return ran((40, 90, 120) if changes[KEYS["b"]] == L1 else (70, 100, 100))

    placement, _ = place(run, written, written, None, said.append)
    assert (placement[KEYS["b"]], said) == (L1, [])


def test_edits_are_printed_in_the_order_of_the_lines():
    calls = ran().calls
    for call, line in zip(calls, (10, 9, 9), strict=True):
        call.row |= {"name": "ttnn.op", "source": f"m.py:{line}"}
    sites = sites_of(calls)
    choice = Choice(sites[KEYS["b"]], WRITTEN, Trial({"x": "1", "reshard_output": "M"}, 50))
    assert list(edits(sites, {KEYS["a"]: DRAM, KEYS["b"]: L1, KEYS["c"]: L1}, [choice])) == [
        "m.py:9, ttnn.op: memory_config=L1",
        "m.py:9, ttnn.b(), 1x: 2.00 times as fast with",
        "    x=1,",
        "    after it: y = ttnn.to_memory_config(y, M)",
        "m.py:10, ttnn.op: memory_config=DRAM",
    ]


@pytest.mark.slow  # importing ttnn and torch
def test_a_tuned_module_changes_only_the_call_that_it_was_made_for(tmp_path, monkeypatch):
    import torch
    import ttnn

    from ttprobe_ops.model.tuning.tuned import call_of

    for kind in (ttnn.decorators.FastOperation, ttnn.decorators.Operation):
        monkeypatch.setattr(kind, "__call__", lambda op, *args, **kwargs: kwargs)
    x, wide, narrow = (
        ttnn.Tensor(torch.ones(32, columns), dtype)
        for columns, dtype in ((32, ttnn.bfloat16), (64, ttnn.bfloat16), (32, ttnn.float32))
    )
    line = "return ttnn.gelu(x, **more)  # '''\"\\"
    keys = [
        ["m.py", line, call_of("ttnn.gelu", [x], {}), ""],
        ["m.py", "return ttnn.exp(x)", call_of("ttnn.exp", [x], {}), "wormhole"],
    ]
    choices = [Choice(Site(json.dumps(key), "", "", "", 1), WRITTEN, EXACT) for key in keys]
    (tmp_path / "tuned.py").write_text(text := module_text({}, choices, 'Of """m.py'))
    (tmp_path / "m.py").write_text(
        f"import tuned, ttnn\ndef own(x, **more):\n    {line}\ndef other(x):\n"
        "    y = ttnn.gelu(x)\n    return y\n"
        "def elsewhere(x):\n    return ttnn.exp(x)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    model = runpy.run_path(str(tmp_path / "m.py"))
    del sys.modules["tuned"]
    assert model["own"](x) == {"x": 1}
    untouched = [model["own"](wide), model["own"](narrow), model["other"](x), model["elsewhere"](x)]
    assert (untouched, model["own"](x, y=2)) == ([{}] * 4, {"y": 2})
    assert "ttprobe" not in text


@pytest.mark.slow
def test_reshards_move_the_inputs_and_the_output_but_no_weight(monkeypatch):
    from ttprobe_ops.model.tuning import tuned

    monkeypatch.setattr(tuned.ttnn, "to_memory_config", lambda tensor, memory: f"{tensor} in {memory}")
    given = {"weight": "w", "residual_input_tensor": "r", "reshard_input": "L1", "reshard_output": "DRAM"}
    result = tuned.resharded(lambda *args, **kwargs: [*args, *kwargs.values()], ["x"], given)
    assert result == "['x in L1', 'w', 'r in L1'] in DRAM"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["a.py"], "tuned.py already exists"),
        (["a.py", "--to", "a.py", "--overwrite"], "is the script itself"),
        (["a.py", "--to", "mine.py"], "Take that import out"),
        (["a.py", "--to", "a-b.py"], "could not be imported"),
        (["a.py", "--to", "b.py", "--max-error", "2"], "not in the range"),
        (["a.py", "--to", "b.py", "--problem", "m"], "--problem is for probes"),
        (["matmul.configs", "--to", "b.py"], "are for a script"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_runs(tmp_path, monkeypatch, words, said):
    monkeypatch.chdir(tmp_path)
    for name in ("a.py", "tuned.py"):
        (tmp_path / name).write_text("import mine")
    outcome = CliRunner().invoke(cli, ["tune", *words])
    assert (outcome.exit_code, said in outcome.output) == (2, True), outcome.output
