import re

import pytest

from ttprobe.views.columns import Column, Table
from ttprobe.views.table import render_table, summary
from ttprobe.views.terminal import fitted
from views.samples import CARD, SIM, card_case, case, failure, hostile, pair, report, run, unrun


def rows(table):
    return [line.split() for line in table.splitlines()]


def test_constants_are_shown_once_and_times_are_set_against_the_baseline(read):
    records = [
        *pair({"kb": 8, "shape": "fc2"}, 3000, 4000, metrics={"m": 64, "ring": 16}),
        *pair({"kb": 16, "shape": "fc2"}, 2000, 4000, metrics={"m": 64, "ring": 32}),
    ]
    assert render_table(read(run(), *records)).splitlines() == [
        "demo on sim (blackhole, 2x2 cores)",
        "Cycles are a simulator's estimate, not a measurement of silicon.",
        "parameters: dispatch=worker shape=fc2",
        "metrics: m=64",
        "",
        "kb  variant  status       PCC   rel L2  max ULP  differing  cycles  vs lib  ring",
        "--  -------  ------  --------  -------  -------  ---------  ------  ------  ----",
        " 8  cmm      pass    0.999990  3.0e-03        3         12   3,000   0.750    16",
        " 8  lib      pass    0.999990  3.0e-03        3         12   4,000   1.000    16",
        "16  cmm      pass    0.999990  3.0e-03        3         12   2,000   0.500    32",
        "16  lib      pass    0.999990  3.0e-03        3         12   4,000   1.000    32",
    ]


def test_rows_are_in_natural_order_whichever_device_finished_first(read):
    cfgs = ["8x3", "8x12", "16x3"]
    records = [card_case({"cfg": cfg}, device={**CARD, "id": at % 2}) for at, cfg in enumerate(cfgs)]
    table = render_table(read(run(), *records))
    assert table == render_table(read(run(), *reversed(records)))
    assert [row[:2] for row in rows(table)[-3:]] == [["8x3", "0"], ["8x12", "1"], ["16x3", "0"]]


def test_a_card_time_has_its_interval_and_its_marks(read):
    doubtful = {"noisy": True, "method": "eager", "stopped": "budget", "kernel_us": 7.5}
    roofline = {"share": 0.42, "bound": "dram", "tflops": 12.5, "gbps": 215.0}
    ours, theirs = pair({}, 10.0, 20.0, card_case, roofline=roofline)
    ours["time"] |= doubtful
    table = render_table(read(run(), ours, theirs), width=200)
    assert "10.00 9.96..10.04 noisy eager budget 7.50 12.5 215.0 42% dram" in " ".join(table.split())
    assert "eager: timed without a trace" in table
    assert "0.500" not in table, "an eager time has no ratio to a traced one"
    assert "simulator" not in table


@pytest.mark.parametrize(
    ("record", "sentence"),
    [
        (case(time=None, device={**SIM, "kind": "ttsim"}), "checks results and gives no time"),
        (case(time=None, accuracy=None, status="compiled"), "Compiled only"),
        (unrun(), "Nothing was timed"),
    ],
)
def test_it_says_when_there_is_no_time(read, record, sentence):
    table = render_table(read(run(), record))
    assert sentence in table
    assert "cycles" not in table


@pytest.mark.parametrize("width", [40, 72, 100])
@pytest.mark.parametrize("name", ["short", "long" * 40])
def test_what_does_not_fit_moves_to_a_further_table(read, width, name):
    metrics = [{f"metric_{at}": f"value_{at}_{row}" for at in range(12)} for row in range(2)]
    records = [case({"name": name[: -1 - row] + "Z"}, metrics=metrics[row]) for row in range(2)]
    table = render_table(read(run(), *records), width=width)
    assert max(map(len, table.splitlines())) <= width
    assert all(value in table for row in metrics for value in row.values())
    assert table.count("Z") >= 2


def test_the_count_of_differing_elements_gives_way_aloud(read):
    table = render_table(read(run(), case()), width=48)
    assert "No room for: differing" in table


def test_one_variants_metric_does_not_pass_for_all(read):
    ours, theirs = pair({}, 3000, 4000)
    table = render_table(read(run(), {**ours, "metrics": {"ring": 77}}, theirs))
    assert "metrics:" not in table
    assert [row[-1] for row in rows(table)[-2:]] == ["77", "1.000"]


def test_rounding_does_not_make_a_correlation_perfect(read):
    assert "0.999999" in render_table(read(run(), case(accuracy={"pcc": 0.99999999})))


def test_equal_messages_are_grouped_and_logs_are_named(read):
    skips = [unrun({"kb": kb}) for kb in range(6)]
    table = render_table(read(run(), *skips, unrun({"kb": 9}, "crash", "SIGSEGV", log="logs/ttnn.log")))
    assert table.endswith(
        "skip (kb=0; kb=1; kb=2; kb=3; and 2 more): does not fit\ncrash (kb=9): SIGSEGV\n  log: logs/ttnn.log"
    )


def test_error_maps_are_bounded_and_unexpected_faults_come_first(read):
    records = [case({"n": n}, status="fail" if n == 4 else "xfail", failure=failure()) for n in range(5)]
    table = render_table(read(run(), *records))
    assert [line for line in table.splitlines() if line.startswith(("Where", "Not drawn"))] == [
        "Where it is wrong: fail (n=4)",
        "Where it is wrong: xfail (n=0)",
        "Where it is wrong: xfail (n=1)",
        "Not drawn: 2 more error maps. See `probe report --format html`.",
    ]
    assert "columns 32-63" in table


def test_the_report_follows(read):
    figure = {
        "name": "exposed",
        "value": 1.5,
        "unit": "us",
        "params": {"op": "add"},
        "interval": [1.25, 1.75],
    }
    tables = [{"title": "By block", "rows": [{"block": 0, "error": 0.25}]}]
    said = report(findings=["8x3 is best."], tables=tables, figures=[figure], winner="8x3", error="KeyError")
    table = render_table(read(run(), case(), said))
    assert ["0", "0.25"] in rows(table)
    assert ["exposed", "op=add", "1.5", "us", "1.25..1.75"] in rows(table)
    assert table.endswith("winner: 8x3\n8x3 is best.\nThe probe's report failed: KeyError")


def test_user_text_stays_text(read):
    table = render_table(read(*hostile()), width=400)
    assert table.replace("\n", "").isprintable()
    assert r"bell\x07\x1b[31m\n" in table
    assert render_table(read(run(), case({"n": "1e3"}), case({"n": "007"}))).count("\n1e3") == 1


def test_colour_changes_nothing_else(read):
    results = read(run(), case({"n": 1}), case({"n": 2}, status="fail"))
    coloured = render_table(results, colour=True)
    assert "\x1b[31mfail" in coloured
    for code in (0, 1, 31, 32):
        coloured = coloured.replace(f"\x1b[{code}m", "")
    assert coloured == render_table(results)


def test_the_summary():
    assert summary({"skip": 1, "pass": 8, "fail": 0}) == "8 pass, 1 skip"
    assert summary({}) == "no cases"


def test_a_figure_names_only_the_parameters_that_vary(read):
    figure = {"name": "gain", "value": 2, "params": {"n": 1, "size": "small"}}
    cases = [case({"n": n, "size": "small"}) for n in (1, 2)]
    assert ["gain", "n=1", "2"] in rows(render_table(read(run(), *cases, report(figures=[figure]))))


def test_figures_that_fit_one_table_are_not_parted_by_wide_keys():
    names = Column("config", ["x" * 70], key=True)
    figures = [Column(name, ["1234567890"]) for name in ("time", "error", "mark")]
    assert re.search(r"time +error +mark", fitted(Table("", [names, *figures]), 100))
