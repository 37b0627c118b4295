"""One bad case costs one case, with real ttnn and a real kernel that never ends."""

import pytest

from ttprobe_wolfpine.limits import COST_MODEL


@pytest.fixture(scope="module")
def outcome(module_run):
    return module_run("faults.py", "--timeout", "15")


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [
        ("raise", "error", "ValueError: on purpose [faults.py:"),
        ("segfault", "crash", "SIGSEGV"),
        ("exit", "crash", "status 7"),
        ("host_loop", "hang", "15 s"),
        ("kernel_hang", "hang", "[copy.cpp:"),
        ("unmodelled", "crash", "wolfpine does not model an inline NoC write (NCRISC at pc 0x"),
        ("server_killed", "crash", "the simulator wolfpine died of SIGKILL"),
        ("syntax_error", "error", "copy.cpp:14: "),
        ("l1_overflow", "error", "beyond max L1 size"),
    ],
)
def test_each_fault_gets_its_status_and_cause(outcome, fault, status, said):
    record = outcome.by("fault")[fault]
    assert record["status"] == status
    assert said in record["message"]


def test_the_good_cases_between_them_pass(outcome):
    assert outcome.statuses[1::2] == ["pass"] * 9
    assert outcome.code == 1


def test_every_record_names_the_cost_model(outcome):
    assert {record["device"]["cost_model_revision"] for record in outcome.cases} == {COST_MODEL}


def test_a_server_that_dies_as_it_starts_is_a_crash(run):
    outcome = run("stock_ops.py", device="wolfpine-without:no-such-fix")
    assert (outcome.statuses, outcome.code) == (["crash"], 1)
    assert "the simulator wolfpine died with exit status 1" in outcome.cases[0]["message"]


def test_no_process_is_left(outcome, module_probe):
    assert module_probe.processes() == []
