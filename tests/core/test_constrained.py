"""A probe's cases may depend on what was typed."""

import itertools
import shlex
from types import SimpleNamespace

import pytest

import ttprobe
from support.cli import HOST_SITE
from support.probes import source
from ttprobe import Param, Skip, Target, UsageError
from ttprobe._contract.errors import ContractError
from ttprobe._contract.messages import Describe
from ttprobe._worker.description import description_of
from ttprobe._worker.planning import space_of

TARGETS = {
    name: Target("blackhole", (columns, 10), 8, False, 1) for name, columns in (("worker", 11), ("eth", 12))
}


def divisors(given, target):
    if given.m == 7:
        raise Skip("prime")
    if given.m == 9:
        raise UsageError("Not nine.")
    for block in range(2, 5):
        if 100 // (given.m - 10) and given.m % block == 0:
            yield {"block": block, "kind": "even" if block % 2 == 0 else "odd"}


def probe_of(cases=divisors, declared=None):
    hooks = {"parameters": lambda target: declared or {"m": 12}, "cases": cases}
    return SimpleNamespace(root=None, takes=lambda *_: True, call=lambda hook, **given: hooks[hook](**given))


def expand(line, *probe, singles=(), **values):
    space = space_of(probe_of(*probe), TARGETS, "worker")
    cases = space.expand(shlex.split(line), values, list(singles))
    return [tuple(value for name, value in case.items() if name != "dispatch") for case in cases], space


@pytest.mark.parametrize(
    ("line", "options", "expected", "notices"),
    [
        ("", {}, [(12, 2), (12, 3), (12, 4)], []),
        ("m=4,6", {}, [(4, 2), (4, 4), (6, 2), (6, 3)], []),
        ("odd M=6", {}, [(6, 3)], []),
        ("", {"m": [8], "block": [4]}, [(8, 4)], []),
        ("block=3..6", {}, [(12, 3), (12, 4)], ["Left out block=5,6: the probe lists no such case."]),
        ("m=4,6 block=3", {}, [(6, 3)], ["No listed case has block=3 for m=4."]),
        ("m=5,6,11", {}, [(6, 2), (6, 3)], ["The probe lists no case for m=5, or for 1 more such."]),
        ("", {"singles": ["m=15", "block=4", "m=8"]}, [(15, 3), (12, 4), (8, 2)], []),
        ("block=2,4", {"singles": ["m=8"]}, [(8, 2), (8, 4)], []),
    ],
)
def test_words_choose_the_points_and_pick_among_their_rows(line, options, expected, notices):
    cases, space = expand(line, **options)
    assert ([case[:2] for case in cases], space.notices, space.unknown) == (expected, notices, {})


@pytest.mark.parametrize(
    ("line", "singles", "cause"),
    [
        ("m=8 block=3", [], r"no case with block=3\. It lists block=2,4\."),
        ("odd block=4", [], r"no case with block=4 together with kind=odd\. It lists block=3\."),
        ("", ["m=6", "m=8 block=3"], "--case 'm=8 block=3': The probe lists no case with block=3"),
        ("block=two", [], "whole number"),
        ("m=9 mm=1", [], r"Not nine\. 'mm=1' is no declared parameter\. Did you mean 'm'\?"),
    ],
)
def test_a_value_that_no_legal_case_has_is_refused(line, singles, cause):
    with pytest.raises(UsageError, match=cause):
        expand(line, singles=singles)


def test_a_misspelt_name_is_unknown_and_a_listed_one_is_offered():
    assert "Did you mean 'block'?" in expand("blok=2")[1].unknown["blok=2"]


def test_a_point_that_cannot_be_listed_costs_no_other():
    cases, space = expand("m=7,10,15")
    assert cases == [(15, 3, "odd")]
    assert [(each.params["m"], each.params["block"], each.status) for each in space.unlisted] == [
        (7, None, "skip"),
        (10, None, "error"),
    ]


def test_with_no_case_at_all_the_points_are_skipped_and_no_listed_name_is_blamed():
    cases, space = expand("m=5 block=2")
    assert (cases, space.unknown, [each.status for each in space.unlisted]) == ([], {}, ["skip"])


def test_rows_fill_in_a_declared_parameter_and_a_typed_one_picks():
    probe = (lambda given, target: [{"grid": (2, 2)}, {"grid": (4, 2)}]), {"grid": Param(None)}
    assert expand("", *probe)[0] == [([2, 2],), ([4, 2],)]
    assert expand("grid=4x2", *probe)[0] == [([4, 2],)]
    with pytest.raises(UsageError, match="no case with grid=8x8"):
        expand("grid=8x8", *probe)


def test_each_dispatch_is_listed_for_its_own_grid():
    cases, _ = expand("dispatch=worker,eth", lambda given, target: [{"columns": target.grid[0]}])
    assert cases == [(12, 11), (12, 12)]


@pytest.mark.parametrize(
    ("line", "rows", "error", "cause"),
    [
        ("m=1..3", lambda: itertools.repeat({}), ContractError, "over 100,000 cases for m=1"),
        ("m=1..3", lambda: [{}] * 50_001, UsageError, "over 100,000 cases in all"),
        ("m=1..100000 dispatch=worker,eth", list, UsageError, "200,000 combinations"),
        ("", lambda: [{"M": 1}], ContractError, "gives 'M', and the parameter is 'm'"),
    ],
)
@pytest.mark.slow
def test_what_cannot_be_listed_is_refused(line, rows, error, cause):
    with pytest.raises(error, match=cause):
        expand(line, lambda given, target: rows())


def test_defaults_that_list_nothing_are_no_broken_probe_but_an_exception_is():
    def describe(m):
        return description_of(probe_of(divisors, {"m": m}), Describe(TARGETS["worker"], "worker"))

    assert (describe(7).notes, describe(9).notes) == (["Skipped m=7: prime"], ["Not nine."])
    with pytest.raises(ContractError, match=r"cases\(\) failed for m=10: ZeroDivisionError"):
        describe(10)


FROM_FILE = source(
    parameters="return {'sizes': Param(None, file=True)}",
    cases="""
        if given.sizes is None:
            raise UsageError("Give sizes=FILE.")
        return [{"n": int(line)} for line in open(given.sizes)]
        """,
)


@pytest.mark.slow
def test_cases_from_a_file_are_shown_sharded_resumed_and_run_from_python(probe, monkeypatch):
    words = probe.write("a.py", FROM_FILE), "sizes=" + probe.write("sizes.txt", "1\n2\n3\n")
    assert "With those words it runs 3 cases" in probe("show", *words, "--device", "host").stdout
    assert list(probe.run(*words, "--shard", "1/2", "--out", "r.jsonl").by("n")) == [1, 3]
    resumed = probe.run(*words, "--out", "r.jsonl", "--resume")
    assert (list(resumed.by("n")), "2 cases done" in resumed.stderr) == ([1, 3, 2], True)
    missing = probe.run("a.py", "sizes=absent.txt")
    assert (missing.code, "sizes=absent.txt: cannot read that file" in missing.stderr) == (2, True)

    monkeypatch.syspath_prepend(HOST_SITE)
    monkeypatch.chdir(probe.folder)
    for name in ("PYTHONPATH", "TTPROBE_STATE"):
        monkeypatch.setenv(name, probe.environment[name])
    (case,) = ttprobe.run("a.py", params={"sizes": "sizes.txt", "n": 2}, device="host", quiet=True).cases
    assert case["case_id"] == resumed.by("n")[2]["case_id"]
