"""ttnn's own prefetcher and dispatcher run on sim, and a call is timed by replaying its trace."""

import pytest

COUNTS = "1", "20", "7", "3"
"""Between them, their traces go round both of the dispatcher's rings."""


@pytest.fixture(scope="module")
def outcome(module_run):
    return module_run("launching.py", f"launches={','.join(COUNTS)}")


def test_a_calls_time_is_its_kernels_and_the_gaps_between_them(outcome):
    for count, record in outcome.by("launches").items():
        time = record["time"]
        assert (record["status"], time["traced"], time["programs"]) == ("pass", True, count)
        gap_us = (time["value"] - time["kernel_cycles"]) / count / 1350
        assert 0.4 < gap_us < 0.75  # a traced Llama layer on a card has 0.47 to 0.71, on more cores
    assert f"{outcome.cases[0]['time']['value'] / 1350:.2f}" in outcome.stdout.partition("est. us")[2]


def test_what_the_dispatcher_did_earlier_moves_no_cycle(outcome, run):
    backwards = run("launching.py", f"launches={','.join(COUNTS[::-1])}")
    assert [each["time"] for each in backwards.cases[::-1]] == [each["time"] for each in outcome.cases]


def test_a_probes_own_trace_runs_on_a_p100a_and_is_not_called_traced(run):
    (record,) = run("launching.py", "launches=3", "own_trace", device="sim:p100a").cases
    assert (record["status"], record["device"]["dram_banks"]) == ("pass", 7)
    assert (record["time"]["traced"], record["time"]["programs"]) == (False, 3)
    assert record["message"].endswith("its kernels alone: it replays a trace of its own")


def test_a_trace_starts_from_the_state_that_reset_makes(run):
    (record,) = run("launching.py", "carried").cases
    assert (record["status"], record["time"]["traced"]) == ("pass", True)


def test_an_n300_dispatches_from_its_ethernet_cores_in_any_order_with_the_same_cycles(run):
    forwards, backwards = (
        run("launching.py", f"launches={counts}", "dispatch=eth", device="sim:n300").by("launches")
        for counts in ("1,20", "20,1")
    )
    for count, record in forwards.items():
        assert (record["status"], record["device"]["grid"], record["time"]["traced"]) == (
            "pass",
            [8, 8],
            True,
        )
        assert (record["time"]["programs"], record["time"]) == (count, backwards[count]["time"])
