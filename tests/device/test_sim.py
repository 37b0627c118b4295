"""The `sim` device under real ttnn. tests/sim has the machine alone."""

import re


def test_neither_the_order_nor_the_hosts_vector_instructions_change_a_value_or_a_cycle(run):
    forwards = run("stock_ops.py", "k=128,64")
    backwards = run("stock_ops.py", "k=64,128", env={"TTPROBE_SIM_SIMD": "portable"})
    assert forwards.statuses == backwards.statuses == ["pass"] * 2
    assert [(r["metrics"], r["time"]) for r in backwards.cases[::-1]] == [
        (r["metrics"], r["time"]) for r in forwards.cases
    ]


def test_a_launch_that_never_ends_is_left_to_the_timeout_and_says_where_it_runs(run):
    (record,) = run("long_launch.py", "--timeout", "5").cases
    assert record["status"] == "hang"
    assert re.search(
        r"no data has moved since .* keeps running \(.* on core \(0,0\), at .*copy\.cpp:\d+\)",
        record["message"],
    )


def test_dprint_is_heard_while_the_kernel_runs_and_up_to_a_stop(run):
    coloured = {"TT_METAL_DPRINT_CORES": "0,0", "CI": "true"}
    outcome = run("printing.py", "--live", "--timeout", "20", env=coloured)
    assert outcome.statuses == ["unchecked", "hang", "fail", "fail"]
    assert outcome.stderr.count("line 299") == 2
    assert re.findall(r"about to (\w+)", outcome.stderr) == ["wait", "stray", "leave"]
    assert not re.search("Opening user mode device driver|Traceback", outcome.stderr)
    assert "Times include the cost of TT_METAL_DPRINT_CORES." in " ".join(outcome.stdout.split())
