"""One case in the worker: what is called when, and the status of each variant."""

import json

import numpy as np
import pytest

from support.site.host_devices import HostSession
from ttprobe._contract.messages import RunCase
from ttprobe._contract.plain import report_fields
from ttprobe._contract.settings import SETTING_FIELDS, Settings
from ttprobe._worker.case import CaseRun
from ttprobe.plugin import Setup

RIGHT, WRONG = "lambda: 2 * tensors", "lambda: 3 * tensors"
DRIFTING = "lambda calls=iter([2, 3]): next(calls) * tensors"


@pytest.fixture
def run(load):
    def run(built=RIGHT, order=None, **bodies):
        probe = load(**{"build_op": f"return {built}", **bodies})
        session = HostSession(Setup(), True)
        fields = dict(order or {})
        settings = Settings(**{name: fields.pop(name) for name in SETTING_FIELDS if name in fields})
        request = RunCase("id", {"n": 1}, settings, **fields)
        case = CaseRun(probe, session, session.target(), request, lambda event: None)
        outcomes = json.loads(json.dumps(case.run(), allow_nan=False))
        return {outcome["variant"]: outcome for outcome in outcomes}

    return run


def statuses(outcomes):
    return {name: outcome["status"] for name, outcome in outcomes.items()}


@pytest.mark.parametrize(
    ("built", "status", "message"),
    [
        (RIGHT, "pass", ""),
        (WRONG, "fail", ""),
        (f"Variant({WRONG}, tolerance='90%')", "pass", ""),
        (f"Variant({WRONG}, known_fault='bias')", "xfail", "known fault (bias)"),
        (f"Variant({RIGHT}, known_fault='bias')", "xpass", "Remove known_fault"),
        (f"Variant({WRONG}, checked=False)", "unchecked", ""),
        (f"Variant({RIGHT}, inconclusive='on a guess')", "unchecked", "on a guess"),
        (f"Variant({WRONG}, inconclusive='on a guess')", "fail", ""),
        (DRIFTING, "fail", "right on the first call, wrong on the second call"),
        ("lambda: tensors.__imul__(2)", "fail", "needs a Variant with reset"),
        ("Variant(lambda: tensors.__imul__(2), reset=lambda: np.copyto(tensors, range(1, 9)))", "pass", ""),
        ("Variant(lambda: {'y': 2 * tensors}, readback=lambda got: got['y'])", "pass", ""),
        ("Variant(lambda: None, readback=lambda: 2 * tensors)", "pass", ""),
    ],
)
def test_a_variant_that_ran_is_judged_and_timed(run, built, status, message):
    outcome = run(built)["op"]
    assert outcome["status"] == status
    assert message in (outcome["message"] or "")
    assert outcome["time"]["value"] == 100
    assert (outcome["failure"] is not None) == (status in ("fail", "xfail"))


@pytest.mark.parametrize(
    ("built", "message"),
    [
        ("lambda: 1 / 0", "ZeroDivisionError: division by zero [loaded_"),
        ("Variant(lambda: 1 / 0, known_fault='x')", "ZeroDivisionError"),
        (
            "lambda calls=iter([1, 0]): 2 * tensors if next(calls) else exec('raise RuntimeError')",
            "it raised only on call 2",
        ),
        ("lambda: sys.exit(3)", "it called sys.exit(3)"),
        ("lambda: None", "returned nothing to check"),
        ("lambda: 'text'", "not str"),
        ("lambda: tensors * 1j", "ndarray of complex128"),
        (f"Variant({RIGHT}, reset=lambda: [][0])", "IndexError"),
        (f"Variant({RIGHT}, readback=lambda got: got.nope)", "AttributeError"),
    ],
)
def test_an_exception_ends_its_variant_alone(run, built, message):
    outcomes = run(f"{{'a': {RIGHT}, 'b': {built}, 'c': {RIGHT}}}")
    assert statuses(outcomes) == {"a": "pass", "b": "error", "c": "pass"}
    assert message in outcomes["b"]["message"]
    assert outcomes["b"]["time"] is None


@pytest.mark.parametrize(
    ("built", "message"),
    [
        ("None", "must return a call, not NoneType"),
        ("tensors", "must return a call, not ndarray"),
        ("{}", "empty dict"),
        (f"dict.fromkeys('ab', Variant({RIGHT}, baseline=True))", "several variants as the baseline"),
        (f"Variant({RIGHT}, tolerance=Tolerance(same_as='op'))", "no other variant"),
        (f"Variant({RIGHT}, tolerance='tight')", "not a tolerance"),
        (f"Variant({RIGHT}, work={{'flops': 1}})", "work must be Work"),
    ],
)
def test_a_wrong_build_op_is_one_error(run, built, message):
    outcomes = run(built)
    assert statuses(outcomes) == {None: "error"}
    assert message in outcomes[None]["message"]


@pytest.mark.parametrize(
    ("hook", "variant"), [("setup_tensors", None), ("reference", "op"), ("metrics", "op")]
)
def test_any_hook_may_skip_or_raise(run, hook, variant):
    skipped = run(**{hook: "raise Skip('too\\n  odd')"})[variant]
    assert (skipped["status"], skipped["message"]) == ("skip", "too odd")
    raised = run(**{hook: "[][0]"})[variant]
    assert raised["status"] == "error"
    assert raised["message"].endswith(f"in {hook}: [][0]]")


def test_without_a_reference_a_call_is_unchecked_and_timed(run):
    outcome = run("lambda: None", reference=None)["op"]
    assert (outcome["status"], outcome["accuracy"], outcome["time"]["value"]) == ("unchecked", None, 100)
    assert run(reference="pass")["op"]["message"] == "reference() returned None"


def test_an_ablation_shows_its_accuracy(run):
    assert run(f"Variant({WRONG}, checked=False)")["op"]["accuracy"]["rel_l2"] == pytest.approx(0.5)


def test_a_reference_for_each_variant(run):
    built = f"{{2: {RIGHT}, 3: {WRONG}, 4: {WRONG}}}"
    outcomes = run(built, reference="return {2: 2 * tensors, 3: 3 * tensors}")
    assert statuses(outcomes) == {"2": "pass", "3": "pass", "4": "unchecked"}
    assert "Did you mean 'op'" in run(reference="return {'opp': tensors}")["op"]["message"]


def test_several_outputs(run):
    outcome = run("lambda: (tensors, -tensors)", reference="return tensors, tensors")["op"]
    assert (outcome["status"], len(outcome["outputs"])) == ("fail", 2)


def test_the_reference_is_safe_from_an_op_that_works_in_place(run):
    assert statuses(run("lambda: tensors.__imul__(0)", reference="return tensors")) == {"op": "fail"}


@pytest.mark.parametrize("reference", [None, "return 2 * tensors"])
@pytest.mark.parametrize(
    ("call", "status", "message"),
    [
        (RIGHT, "pass", ""),
        ("lambda: np.nextafter(2 * tensors, 99)", "fail", "not bit-equal to b"),
        ("lambda c=iter([0, 1e-14]): 2 * tensors + next(c)", "fail", "not bit-equal to b on the second call"),
    ],
)
def test_same_as(run, reference, call, status, message):
    built = f"{{'a': Variant({call}, tolerance=Tolerance(same_as='b')), 'b': {RIGHT}}}"
    outcome = run(built, reference=reference)["a"]
    assert outcome["status"] == status
    assert message in (outcome["message"] or "")


def test_same_as_a_variant_that_did_not_run(run):
    built = f"{{'a': Variant({RIGHT}, tolerance=Tolerance(same_as='b')), 'b': {RIGHT}}}"
    outcomes = run(built, {"leave_out": ["b"]}, reference=None)
    assert statuses(outcomes) == {"a": "unchecked"}
    assert "not compared with b" in outcomes["a"]["message"]


def test_variants_are_picked_in_any_letter_case(run):
    built = f"{{'cmm': {RIGHT}, 'lib': lambda: 1 / 0}}"
    assert statuses(run(built, {"variants": ["CMM"]})) == {"cmm": "pass"}
    assert "Did you mean 'lib'" in run(built, {"variants": ["lbi"]})[None]["message"]


def test_the_tolerance_of_the_command_line_wins(run):
    assert statuses(run(f"Variant({WRONG}, tolerance='90%')", {"tolerance": "exact"})) == {"op": "fail"}


def test_a_second_output_that_does_not_fit_is_no_error(run):
    body = """
        calls = iter([1, 0, 1])
        def call():
            if not next(calls):
                raise RuntimeError("Out of Memory: not enough space")
            return 2 * tensors
        return call
    """
    assert statuses(run(build_op=body)) == {"op": "pass"}


def test_metrics_are_plain_data(run):
    body = "return {'sum': output.sum(), 'nan': np.nan, 'name': variant, 'first': output[:2], 1: np.True_}"
    assert run(metrics=body)["op"]["metrics"] == {
        "sum": 72,
        "nan": None,
        "name": "op",
        "first": [2, 4],
        "1": True,
    }
    assert "must return a dict" in run(metrics="return 3")["op"]["message"]


def test_work_gives_a_roofline(run):
    outcome = run(f"Variant({RIGHT}, work=(4096, 64))")["op"]
    assert outcome["work"]["flops"] == 4096
    assert outcome["roofline"]["share"] > 0


def test_each_case_is_seeded(run):
    def drawn(seed):
        body = "import random; return {'x': [np.random.rand(), random.random()]}"
        return run(order={"seed": seed}, metrics=body)["op"]["metrics"]

    assert drawn(1) == drawn(1) != drawn(2)


def test_a_check_computes_no_reference(run):
    outcome = run(WRONG, {"computes": False}, reference="1 / 0")["op"]
    assert (outcome["status"], outcome["time"]) == ("compiled", None)


def test_only_wrong_outputs_are_saved(run, tmp_path):
    outcomes = run(f"{{'a': {RIGHT}, '../b': {DRIFTING}}}", {"save_to": str(tmp_path / "saved")})
    assert "saved" not in outcomes["a"]
    assert [str(path) for path in (tmp_path / "saved").iterdir()] == [outcomes["../b"]["saved"]]
    with np.load(outcomes["../b"]["saved"]) as saved:
        assert (saved["output"][0], saved["reference"][0]) == (3, 2)


def test_a_failure_that_cannot_be_saved_is_still_recorded(run, tmp_path):
    (tmp_path / "taken").touch()
    outcome = run(WRONG, {"save_to": str(tmp_path / "taken")})["op"]
    assert (outcome["status"], outcome["saved"]) == ("fail", None)
    assert "could not save" in outcome["message"]


@pytest.mark.parametrize(
    ("returned", "fields"),
    [
        ("best", {"findings": ["best"]}),
        (["a", "b"], {"findings": ["a", "b"]}),
        ([{"x": np.inf}], {"tables": [{"title": "", "rows": [{"x": None}]}]}),
        ({"findings": "one", "own": (1,)}, {"findings": ["one"], "own": [1]}),
    ],
)
def test_the_short_forms_of_a_report(returned, fields):
    assert report_fields(returned) == fields
