"""One bad case costs one case, with real ttnn and a real kernel that never ends."""

import pytest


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
        ("kernel_hang", "hang", "15 s"),
        ("unmodelled", "crash", "wolfpine does not model this"),
        ("syntax_error", "error", "copy.cpp:14: "),
        ("l1_overflow", "error", "beyond max L1 size"),
    ],
)
def test_each_fault_gets_its_status_and_cause(outcome, fault, status, said):
    record = outcome.by("fault")[fault]
    assert record["status"] == status
    assert said in record["message"]


def test_the_good_cases_between_them_pass(outcome):
    assert outcome.statuses[1::2] == ["pass"] * 8
    assert outcome.code == 1


def test_no_process_is_left(outcome, module_probe):
    assert module_probe.processes() == []
