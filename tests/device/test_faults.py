"""One bad case costs one case, with real ttnn and a real kernel that never ends."""

import pytest

from ttprobe_sim.device import COST_MODEL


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
        ("unmodelled", "crash", "sim does not model this use of the CSR 0x5a5"),
        ("syntax_error", "error", "copy.cpp:17: "),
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


def test_every_record_names_the_cost_model(outcome):
    assert {record["device"]["cost_model_revision"] for record in outcome.cases} == {COST_MODEL}


def test_no_process_is_left(outcome, module_probe):
    assert module_probe.processes() == []
