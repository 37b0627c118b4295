"""A simulated call that cannot be traced lacks its dispatch, which no view may take for a gain."""

import pytest

from ttprobe import Experiment, UsageError
from ttprobe.views.table import render_table
from ttprobe_tune import ranking
from views.samples import case, run


def timed(params, cycles, traced, **fields):
    time = {"value": cycles, "unit": "cycles", "method": "simulated", "traced": traced}
    return case(params, time=time, **fields)


@pytest.mark.parametrize("traced", [True, False])
def test_it_has_a_ratio_only_to_another_untraced_call(read, traced):
    both = {"variants": ["host", "lib"]}
    records = [
        timed({}, 1800, False, variant="host", **both),
        timed({}, 2400, traced, variant="lib", baseline=True, **both),
    ]
    table = render_table(read(run(), *records), width=200)
    assert "untraced: only its kernels" in table
    assert ("0.750" in table) != traced
    assert (next(iter(Experiment(records))).ratio("host", "lib") is None) == traced
    assert ranking.are_comparable(*records) != traced


def test_it_does_not_win_over_a_traced_call():
    records = [timed({"n": 1}, 1800, False), timed({"n": 2}, 2400, True)]
    assert ranking.passing(records) == records[::-1]
    assert ranking.front(records) == records[1:]
    assert Experiment(records).best("op").params["n"] == 2
    assert Experiment(records[:1]).best("op").params["n"] == 1


def test_a_call_that_can_no_longer_be_traced_is_not_called_faster(probe, write):
    old, new = write("a.jsonl", run(), timed({}, 2400, True)), write("b.jsonl", run(), timed({}, 1800, False))
    with pytest.raises(UsageError, match=r"cannot be compared.*untraced"):
        probe("compare", old, new)
