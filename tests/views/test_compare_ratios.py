"""A ratio fails the gate only where one of its times does."""

import pytest

from ttprobe import Experiment
from ttprobe_report.compare.matching import compare
from views.samples import card_case, pair, report, run


def on_card(cmm, lib, spread):
    return pair({}, cmm, lib, lambda params, us, **fields: card_case(params, us, spread, **fields))


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (on_card(20, 20, 0.05), on_card(21.8, 18.2, 0.05), "inconclusive"),
        (on_card(20, 20, 0.002), on_card(20.3, 19.7, 0.002), "inconclusive"),
        (pair({}, 10_000, 10_000), pair({}, 10_190, 9_810), "inconclusive"),
        (pair({}, 2_000, 2_700), pair({}, 2_000, 2_700), "same"),
        (pair({}, 10_000, 10_000), pair({}, 10_000, 9_000), "worse"),
    ],
)
def test_a_ratio_moves_only_if_one_of_its_times_did(read, old, new, verdict):
    def side(records):
        (case,) = Experiment(records)
        figure = {"name": "cmm / lib", "better": "lower", **case.ratio("cmm", "lib")}
        return read(run(), *records, report(figures=[figure]))

    assert [figure.verdict for figure in compare(side(old), side(new)).figures] == [verdict]
