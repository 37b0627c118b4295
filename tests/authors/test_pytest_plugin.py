"""Runs pytest in a subprocess, where it finds the plugin by its entry point."""

import re

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def run_pytest(probe, python, adder):
    probe.install("Team_Probes", {"adder": adder}, probes={"team.a": "adder", "team.b": "adder"})
    return lambda *words: python("-m", "pytest", "-v", "-rsx", "--probe-device", "host", *words)


def outcomes(run):
    return dict(re.findall(r"^\S+::(\S+) ([A-Z]+)", run.stdout, re.MULTILINE))


def test_it_is_inert_until_asked(probe, run_pytest):
    probe.write(
        "test_other.py",
        """
        import sys

        def test_other():
            assert "ttprobe_pytest" in sys.modules
            heavy = {"ttnn", "torch", "numpy", "click", "psutil", "tabulate", "ttprobe._supervisor"}
            assert heavy & sys.modules.keys() == set()
        """,
    )
    assert outcomes(run_pytest("-p", "no:hypothesispytest")) == {"test_other": "PASSED"}
    assert not probe.state.exists()


def test_statuses_become_outcomes(probe, run_pytest):
    expected = {
        "PASSED": ["pass", "pass,skip", "pass,xfail"],
        "FAILED": ["pass,fail", "xpass", "crash", "bad_report"],
        "SKIPPED": ["skip", "unchecked"],
        "XFAIL": ["xfail,skip"],
    }
    by_act = {act: outcome for outcome, acts in expected.items() for act in acts}
    probe.write(
        "test_acts.py",
        f"""
        import pytest

        @pytest.mark.parametrize("act", {list(by_act)})
        def test(run_probe, act):
            assert run_probe("team.a", "rows=32", params={{"act": act.split(",")}}).ok

        def test_unjudged(run_probe):
            assert run_probe("team.a", "rows=32", "act=fail", check=False).cases[0]["status"] == "fail"
        """,
    )
    run = run_pytest()
    assert outcomes(run) == {"test_unjudged": "PASSED"} | {f"test[{act}]": o for act, o in by_act.items()}
    for text in (
        "1 pass, 1 fail",
        "team.a on host",
        "rel L2",
        "no conclusion",
        "it does not fit",
        "bad bias",
    ):
        assert text in run.stdout


def test_the_option_adds_one_test_for_each_probe(probe, run_pytest, adder):
    probe.write("sub/lone.py", adder)
    run = run_pytest("--probes", "team-probes", "--probes", "team.a", "--probes", "sub/lone.py")
    assert (run.code, outcomes(run)) == (0, dict.fromkeys(["team.a", "team.b", "sub/lone.py"], "PASSED"))
    assert "collected 3 items" in run.stdout


def test_strict_fails_a_skip_with_the_table(run_pytest):
    run = run_pytest("--probes", "team.*", "-k", "team.b", "--probe-words", "act=skip", "--probe-strict")
    assert (run.code, outcomes(run)) == (1, {"team.b": "FAILED"})
    assert "2 skip (with --probe-strict)" in run.stdout
    assert "it does not fit" in run.stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--probes", "team.c"], "--probes: There is no probe 'team.c'. Did you mean"),
        (["--probes", "gone.py"], "--probes: There is no file gone.py"),
        (["--probes", "team.a", "--probe-words", "'"], "--probe-words: No closing quotation"),
        (["--probes", "team.a", "--probe-words", "rowz=1"], "Did you mean 'rows'?"),
        (["--probes", "team.a", "--probe-device", "hots"], "Did you mean 'host'?"),
    ],
)
def test_a_wrong_call_gives_its_cause_alone(run_pytest, words, cause):
    run = run_pytest(*words)
    assert run.code != 0
    assert cause in run.stdout + run.stderr
    assert "UsageError" not in run.stdout + run.stderr


def test_a_marker_without_its_argument_says_how_to_write_it(probe, run_pytest):
    probe.write("test_bare.py", "import pytest\n@pytest.mark.probes('team.*')\ndef test_bare(): ...\n")
    run = run_pytest("--strict-markers")
    assert run.code != 0
    assert "give the test an argument probe_id" in run.stdout
