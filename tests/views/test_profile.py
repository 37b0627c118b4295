"""Profiles in the terminal and in Markdown."""

import copy
import random
import re

import pytest

from ttprobe._results.reading import ResultSet
from ttprobe.views.table import render_table
from ttprobe_report.markdown import render_markdown
from views.profiles import linear, op, profile, rivals, split_profile, tensor, with_shares
from views.samples import HOSTILE, card_case, case, pair, run


def shown(*records):
    """The table, with each run of blanks as one."""
    table = render_table(ResultSet([run()], list(records)))
    assert max(map(len, table.split("\n"))) <= 100
    return " ".join(table.split())


def wrong(line=21, **fields):
    return linear(line, status="fail", error=0.13, message="13% is over the limit", **fields)


def test_the_op_table_has_every_figure_and_the_sum():
    unchecked = op("reshape", 22, 0, status="unchecked", accuracy=None, accumulated=None, message="no golden")
    text = shown(case(cycles=15000, ops=with_shares(linear(), op(cycles=3000, count=3), wrong(), unchecked)))
    for expected in (
        "# op line calls status cycles share error accumulated",
        "1 linear mlp.py:19 1 pass 6,000 40% 2.0e-03 4.0e-03",
        "2 add mlp.py:10 3 pass 3,000 20%",
        "3 linear mlp.py:21 1 fail 6,000 40% 1.3e-01 2.6e-01",
        "fail (row 3, ttnn.linear at mlp.py:21): 13% is over the limit",
        "unchecked (row 4): no golden",
        "Sum of 6 ops: 15,000 simulated cycles. The whole call: 15,000 simulated cycles.",
        "1 linear 300 KiB 32x1024 bf16 L1, 1024x512 bfp8 DRAM width-sharded, 1x512 bf16 DRAM",
        "-> 32x512 bf16 DRAM 2 add",
        "2 add 12.0 KiB 32x512, 32x512 -> 32x512 (all bf16 DRAM)",
        "1 linear HiFi2 4 35% compute 3 linear HiFi2",
    ):
        assert expected in text


def test_a_cards_ops_are_not_called_simulated_and_untimed_ones_are_counted():
    timed = [op(time={"value": 2.5, "unit": "us", "method": method}) for method in ("trace", "eager")]
    text = shown(card_case(us=4.0, ops=[*timed, op(time=None)]))
    assert "Sum of 2 timed of 3 ops, each timed alone: 5.00 us. The whole call: 4.00 us." in text
    assert "2.50 eager" in text
    assert "simulated" not in text
    assert "Sum of" not in shown(case(time=None, ops=[op(time=None)]))


def test_the_line_profile():
    text = shown(case(cycles=9000, profile=profile()))
    for expected in (
        "67% of its time is at reader.cpp:7. Advice: Issue several reads",
        "Simulated cycles of one core, the mean of 4",
        "reader 2,000 7,000 NoC reads (67%), the launch (11%)",
        "reader.cpp:7 reader 6,000 67% noc_async_read_barrier NoC reads",
        "reader.cpp:6 reader 1,500 17% noc_async_read_tile",
        "Engines busy: matrix 5%, vector 0%.",
        "3.0 MiB over the NoC and 2.0 MiB to or from DRAM",
        "Slowest core: (1,0) with 11,250 simulated cycles, 1.25 times the mean of 9,000.",
    ):
        assert expected in text
    assert "Advice" not in shown(case(profile=profile(advice=None)))
    assert "Profile" not in shown(case())


def test_a_lines_repeats_fold_and_a_wrong_one_stays_apart():
    ops = [op(line=10 + at % 4, cycles=10) for at in range(2000)]
    ops[1501] = op(line=11, cycles=10, status="fail", error=0.5)
    ops[1600] = op(line=10, cycles=10, error=0.01)
    ops[1602]["accuracy"]["rel_l2"] = None  # as NaN is stored
    text = shown(case(cycles=20000, ops=with_shares(*ops)))
    assert "1 add mlp.py:10 500 pass 5,000 25% 1.0e-02" in text
    assert "2 add mlp.py:11 499 pass 4,990 25% 2.0e-03" in text
    assert "3 add mlp.py:12 500 pass 5,000 25% no value" in text
    assert "1502 add mlp.py:11 1 fail 10 <1% 5.0e-01" in text
    assert "Sum of 2,000 ops: 20,000" in text


def test_many_lines_keep_the_slowest_the_least_accurate_and_every_wrong_one():
    ops = [op(line=at, cycles=at, error=0.02 if at == 3 else 0.001) for at in range(1, 2001)]
    ops += [wrong(5000 + at, cycles=1) for at in range(40)]
    ops += [wrong(6000, cycles=1, inputs=[tensor(at, 32)]) for at in range(100)]
    text = shown(case(ops=with_shares(*ops)))
    lines = {int(line) for line in re.findall(r"mlp.py:(\d+) [\d,]+ (?:pass|fail)", text)}
    assert lines == {3, *range(1992, 2001), *range(5000, 5040), 6000}
    assert "mlp.py:6000 100 fail" in text
    assert "Not shown: 1,990 ops, with 99% of the time." in text


def test_a_sweep_is_shown_in_brief_and_hides_no_wrong_op():
    def ops(n):
        return with_shares(op(), *[wrong(n)] * (n > 90))

    text = shown(*(case({"n": n}, ops=ops(n), profile=profile()) for n in range(1, 101)))
    assert re.findall(r"Profile: n=(\d+)", text) == ["91", "92", "93", "94"]
    assert "4 of 100 profiles follow in full. This table has the first 40." in text
    assert "40 ttnn.add at mlp.py:10 100% reader reader.cpp:7 67%" in text
    assert all(f"fail (n={n}): ttnn.linear at mlp.py:{n}" in text for n in range(95, 101))


def test_the_difference_is_given_from_the_slower_variants_limit():
    text = shown(*rivals()).partition("Difference: cmm against lib")[2]
    for expected in (
        "cmm takes 9,000 simulated cycles and lib 14,000: cmm is faster by 5,000.",
        "in ops (2 against 1), programs (2 against 1) and DRAM traffic (6.0 MiB against 2.0 MiB).",
        "lib spends 12,000 more in ttnn.linear, 2,000 more in ttnn.gelu and 9,000 less in ttnn.generic_op.",
        "the reader of lib spends 4,000 more waiting for NoC reads and 1,000 more waiting for the launch.",
        "reader waiting for NoC reads 6,000 10,000 -4,000",
        "unpack waiting for data in a buffer 7,600 12,600 -5,000",  # buffer 0 in one, and 3 in the other
    ):
        assert expected in text

    cmm, lib = rivals()
    cmm |= {"baseline": True, "status": "fail"}
    lib |= {"baseline": False}
    lib["profile"] |= {"bound": "compute", "lines": lib["profile"]["lines"][3:]}
    text = shown(cmm, lib).partition("Difference: lib against cmm")[2]
    assert "cmm is faster by 5,000. The status of cmm is fail." in text
    assert "lib is limited by compute, and cmm by its reader." in text
    assert "the unpack processor of lib spends 5,000 more waiting for data in a buffer." in text


def test_the_critical_path_is_shown_and_splits_the_difference():
    cmm, lib = rivals()
    cmm["profile"] |= {"critical_path": {"reader": 8000, "compute": 1000, "writer": 0, "launch": 700}}
    lib["profile"] |= {"critical_path": {"reader": 500, "compute": 600, "writer": 11900, "launch": 1700}}
    sender = lib["profile"]["lines"][2] | {"source": "sender.cpp:9", "cycles": 200, "waiting": {}}
    lib["profile"]["lines"].append(sender | {"critical": 9000, "call": "async_read"})
    text, _, difference = shown(cmm, lib).partition("Difference: cmm against lib")
    assert "reader 500, compute 600 and writer 11,900. Dispatch takes 1,700 more." in text
    assert re.search(r"sender.cpp:9 writer 200 \S+ 9,000", text)  # though it is not the writer's costliest
    assert "lib spends 4,400 more in data movement and 1,000 more between programs." in difference
    assert "Its path is longest at sender.cpp:9 (9,000, async_read, busy)." in difference
    assert "critical path in compute 1,000 600 +400" in difference


def test_names_and_numbers_that_each_variant_chooses_are_no_difference():
    cmm, lib = rivals()
    cmm["ops"].insert(0, op("allocate_tensor_on_device", cycles=0))
    lib["ops"] = with_shares(linear(cycles=14000))
    lib["profile"] |= {"programs": 1, "dram_bytes": (2 << 20) + 100_000}
    for record, number in ((cmm, 0), (lib, 3)):
        record["profile"]["processors"][0]["waiting"][f"semaphore {number}"] = 5000
    text = shown(cmm, lib).partition("Difference: cmm against lib")[2]
    assert "the reader of lib spends 4,000 more waiting for NoC reads" in text
    assert not re.search("semaphore|By op|ttnn.linear|differs from", text)


@pytest.mark.parametrize(
    ("time", "said"),
    [
        ({"value": 10.02, "interval": [10.01, 10.03]}, "Their intervals overlap"),
        ({"value": 10.0}, "the same."),
        ({"value": 30, "interval": [29, 31], "method": "eager"}, "timed in different ways"),
        ({"value": None}, "not both timed"),
    ],
)
def test_no_difference_is_explained_that_the_times_do_not_show(time, said):
    ours, theirs = pair({}, 10.0, 10.0, card_case, ops=[op(), op()])
    theirs |= {"time": theirs["time"] | time, "ops": [op()]}
    text = shown(ours, theirs)
    assert said in text
    assert not re.search("is faster by|spends|differs from", text)


def test_markdown_has_the_profile_and_text_stays_text():
    odd = " ".join(HOSTILE)
    ops = [op(odd, source=odd, message=odd, status="fail", inputs=[tensor(1, dtype=odd)])]
    results = ResultSet([run()], [*rivals(), case({"n": 1}, ops=ops, profile=profile(summary=odd))])
    text = render_markdown(results)
    assert "### Difference: cmm against lib" in text
    assert re.search(r"\| linear +\| mlp.py:19 \| pass +\| +12,000 \|.*\| HiFi2", text)
    assert ("<script>" in text, "a|b" in text, "&lt;script&gt;" in text) == (False, False, True)
    assert all(line.isprintable() for line in (text + render_table(results)).split("\n"))


def damaged(value, chance):
    """With about one part in ten replaced by something of another kind."""
    odd = [None, True, "x", "", [], {}, [None], [[1]], {"a": {}}, 0, -1, 1e308, 1e-320, 2**999, 2**2000]
    if chance.random() < 0.1:
        return copy.deepcopy(chance.choice(odd))
    if isinstance(value, dict):
        return {name: damaged(item, chance) for name, item in value.items() if chance.random() > 0.03}
    return [damaged(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.slow
def test_records_of_any_shape_are_shown():
    chance, headings = random.Random(0), 0
    for number in range(60):
        records = [record for n in range(1 + 2 * (number % 10 == 0)) for record in rivals({"n": n})]
        for record in records:
            record |= {"profile": split_profile()} if number % 2 else {}
            record["ops"] *= 20 if number % 5 == 0 else 1
            record |= {name: damaged(record[name], chance) for name in ("ops", "profile", "time")}
        headings += render_table(ResultSet([run()], records)).count("Difference: ")
    assert headings > 50


def test_jobs_zones_and_calls_have_their_rows():
    text = shown(case(cycles=9000, profile=split_profile()))
    for expected in (
        "A 1 7,000 (0,0) reader: k.cpp (multicasts, reads)",
        "B 7 1,000 (0,1)-(3,1), (1,0)-(3,0) reader: k.cpp (writes)",
        "reader A 2,000 6,000 NoC reads (75%) reader B 500 7,500 semaphore 1 (94%)",
        "k.cpp:7 reader A 6,000 75% 6,000 noc_async_read_barrier NoC reads k.cpp:9 reader B 7,500 94% 500",
        "send reader A 7,000 88% 6,500 k.cpp:5 NoC reads",
        "noc_async_read_barrier reader A 6,000 75% 6,000 NoC reads",
    ):
        assert expected in text


def test_a_difference_is_given_job_by_job_where_the_jobs_are_on_the_same_cores():
    cmm, lib = rivals()
    cmm["profile"], lib["profile"] = split_profile(), split_profile(reads=11000)
    text = shown(cmm, lib).partition("Difference: cmm against lib")[2]
    for expected in (
        "reader on (0,0) waiting for NoC reads 6,000 11,000 -5,000",
        "(1,0)-(3,0) waiting for a semaphore 7,500 12,500 -5,000",
        "critical path in zone send 6,500 11,500 -5,000",
        "critical path in noc_async_read_barrier 6,000 11,000 -5,000",
    ):
        assert expected in text
    lib["profile"]["jobs"][1]["cores"].pop()
    text = shown(cmm, lib).partition("Difference: cmm against lib")[2]
    assert "reader waiting for NoC reads 6,000 11,000 -5,000" in text
    assert "the most critical reader of lib spends 5,000 more waiting for NoC reads" in text
