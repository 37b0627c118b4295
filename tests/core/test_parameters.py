"""Words on the command line become cases."""

import itertools
import random
import shlex
from pathlib import Path

import numpy as np
import pytest

from ttprobe import Case, Param, UsageError
from ttprobe._contract.errors import ContractError
from ttprobe._contract.text import params_text
from ttprobe._worker.space import Space
from ttprobe_matmul.space import parameters as configs

DECLARED = {
    "rows": 32,
    "scale": 0.5,
    "packed": False,
    "fast_math": True,
    "shape": Param("fc2", choices=("fc1", "fc2", "qkv")),
    "cfgs": [(8, 3)],
    "defs": Param((), comma_list=True),
    "limit": Param(None, choices=(1, 2)),
    "label": "plain",
    "calibration": Param(None, file=True),
}
EXPLICIT = [{"kind": "a", "nb": 1}, {"kind": "a", "nb": 4}, {"kind": "b", "nb": 4, "extra": 7}]


def expand(line, declared=DECLARED, explicit=None, singles=(), **values):
    space = Space(declared, explicit)
    cases = list(space.expand(shlex.split(line), values, list(singles)))
    for refusal in space.unknown.values():
        raise UsageError(refusal)
    return cases


def column(name, *arguments, **options):
    return [case[name] for case in expand(*arguments, **options)]


@pytest.mark.parametrize(
    ("line", "name", "values"),
    [
        ("", "dispatch", ["worker"]),
        ("ETH", "dispatch", ["eth"]),
        ("rows=1,2,2,", "rows", [1, 2]),
        ("'ROWS = 1 , +2'", "rows", [1, 2]),
        ("rows=1_024,-3", "rows", [1024, -3]),
        ("rows=1..3,7-8", "rows", [1, 2, 3, 7, 8]),
        ("rows=-1..1", "rows", [-1, 0, 1]),
        ("rows=32..100:32", "rows", [32, 64, 96]),
        ("rows=1..16:X4", "rows", [1, 4, 16]),
        ("scale=1,1e-3,.25", "scale", [1.0, 0.001, 0.25]),
        ("packed", "packed", [True]),
        ("packed packed=yes", "packed", [True]),
        ("packed=True,NO", "packed", [True, False]),
        ("packed=1,yes,on,Y", "packed", [True]),
        ("no-fast-math", "fast_math", [False]),
        ("fast-math=off", "fast_math", [False]),
        ("shape=FC1,Qkv", "shape", ["fc1", "qkv"]),
        ("fc1 QKV", "shape", ["fc1", "qkv"]),
        ("'cfgs=8x3, 8X6,'", "cfgs", [[8, 3], [8, 6]]),
        ("'cfgs=16 \N{MULTIPLICATION SIGN} 2'", "cfgs", [[16, 2]]),
        ("defs=A,B=1", "defs", [["A", "B=1"]]),
        ("defs=", "defs", [[]]),
        ("limit=None,2", "limit", [None, 2]),
        ("'label=caf\u00e9 au lait'", "label", ["caf\u00e9 au lait"]),
        ("label=007", "label", ["007"]),
        ("rows=1_000..1_001", "rows", [1000, 1001]),
        ("""'label:=" a,b"'""", "label", [" a,b"]),
        ("""'defs:=["A,B",""]'""", "defs", [["A,B", ""]]),
        ("limit:=null", "limit", [None]),
    ],
)
def test_input_as_people_type_it(line, name, values):
    assert repr(column(name, line)) == repr(values)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("row=1", "no parameter 'row'. Did you mean 'rows'"),
        ("pakced", "Did you mean 'packed'"),
        ("shape=qvk", "not one of the choices. Did you mean 'qkv'"),
        ("dispatch=workr", "Did you mean 'worker'"),
        ("packed=ture", "Did you mean 'true'"),
        ("rows", "needs a value, as in rows=32"),
        ("rows=", "has no value"),
        ("rows=1.5", "whole number"),
        ("rows=1,024", "ambiguous: commas separate values"),
        ("rows=8..1", "not a rising range"),
        ("rows=1..8:0", "not a rising range"),
        ("rows=0..8:x2", "not a rising range"),
        ("rows=1 rows=2", "given twice. To sweep both, write rows=1,2"),
        ("scale=nan", "finite number"),
        ("scale:=NaN", "one value in JSON"),
        ("label:=plain", "text in double quotes"),
        ("label:={}", "one value in JSON"),
        pytest.param("label:=" + "[" * 5000, "one value in JSON", id="deep"),
        ("limit:=3", "not one of the choices"),
        ("defs:=1", "must be a list"),
        ("calibration:=1", "must be a path"),
        ("rows=1..1000000 rows=5", "given twice"),
        ("limit=1..1000000", "must each pass the parameter's choices"),
        ("cfgs=8,3", "written like 8x3"),
        ("cfgs=8x", "written like 8x3"),
        ("rows=1..1000000000000", "100,000 cases at most"),
        ("rows=1..9000 scale=1,2,3,4 fc1 fc2 qkv", "108,000 cases"),
    ],
)
def test_a_slip_is_refused_with_its_cause(line, cause):
    with pytest.raises(UsageError, match=cause):
        expand(line)


def test_what_could_mean_two_things_is_refused():
    with pytest.raises(UsageError, match="Write a=l1 or b=l1"):
        expand("l1", {"a": ["l1", "dram"], "b": ["l1", "dram"]})
    with pytest.raises(UsageError, match="it could be 'ab' or 'AB'"):
        expand("a=Ab", {"a": Param("ab", choices=("ab", "AB"))})


def test_a_huge_product_is_refused_without_being_expanded():
    with pytest.raises(UsageError, match="1,000,000,000,000 cases"):
        expand("", dict.fromkeys("abcd", range(1000)))


def test_a_sweep_at_the_limit_is_taken():
    assert sum(1 for _ in Space({"a": range(1000), "b": range(100)}, None).expand([], {}, [])) == 100_000


def test_a_value_outside_an_open_list_is_taken_with_a_hint():
    space = Space({"dtype": ["bfloat16", "float32"]}, None)
    assert [case["dtype"] for case in space.expand(["dtype=bfloat61"], {}, [])] == ["bfloat61"]
    assert "Did you mean 'bfloat16'?" in space.notices[0]


def test_bare_choices_of_a_comma_list_apply_together():
    declared = {"defs": Param((), choices=("A", "B"), comma_list=True)}
    assert column("defs", "a b", declared) == [["A", "B"]]


def test_a_parser_converts_and_gives_its_reason():
    declared = {"mask": Param(1, parser=lambda text: int(text, 16))}
    assert column("mask", "mask=ff,10", declared) == [255, 16]
    with pytest.raises(UsageError, match="mask=g: invalid literal"):
        expand("mask=g", declared)


@pytest.mark.parametrize("declaration", [Param(None, file=True), Param(None, parser=Path), Path("a.json")])
def test_a_path_may_hold_spaces_accents_and_commas(declaration, tmp_path):
    path = tmp_path / "cam\u00e9ra 1, avant.json"
    path.touch()
    assert column("file", shlex.quote(f"file={path}"), {"file": declaration}) == [str(path)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"rows": [1, 2]}, [1, 2]),
        ({"cfgs": [[4, 2], [8, 6]]}, [[4, 2], [8, 6]]),
        ({"cfgs": [[0.5, 1.5]]}, [[0.5, 1.5]]),
        ({"defs": ["A", "B"]}, [["A", "B"]]),
        ({"defs": [["A"], [], ["A", "B"]]}, [["A"], [], ["A", "B"]]),
    ],
)
def test_python_values(values, expected):
    assert column(*values, "", **values) == expected


def test_an_array_is_a_sweep_and_a_tuple_is_one_value():
    cases = expand("", {"a": np.arange(2), "b": (1, 2)})
    assert [(case["a"], case["b"]) for case in cases] == [(0, [1, 2]), (1, [1, 2])]


@pytest.mark.parametrize(
    ("line", "singles", "expected"),
    [
        ("", [], [("a", 1, None), ("a", 4, None), ("b", 4, 7)]),
        ("nb=4", [], [("a", 4, None), ("b", 4, 7)]),
        ("b", [], [("b", 4, 7)]),
        ("b nb=2,3", [], [("b", 2, 7), ("b", 3, 7)]),
        ("", ["nb=4", "nb=4 b"], [("a", 4, None), ("b", 4, 7)]),
        ("kind=a,b", ["nb=4"], [("a", 4, None), ("b", 4, 7)]),
    ],
)
def test_words_pick_or_override_explicit_cases(line, singles, expected):
    cases = expand(line, {}, EXPLICIT, singles)
    assert [(case["kind"], case["nb"], case["extra"]) for case in cases] == expected


def test_a_single_case_takes_first_defaults_and_the_common_words():
    cases = expand("c=5,6", {"a": [1, 2], "b": [3, 4], "c": 0}, singles=["a=2", "c=9"])
    assert [(case["a"], case["b"], case["c"]) for case in cases] == [(2, 3, 5), (2, 3, 6), (1, 3, 9)]


@pytest.mark.parametrize(("text", "cause"), [("rows=1,2", "sweeps rows"), ("label='a", "closing quotation")])
def test_a_wrong_single_case(text, cause):
    with pytest.raises(UsageError, match=cause):
        expand("", singles=[text])


@pytest.mark.parametrize(
    ("declared", "explicit", "cause"),
    [
        ([1], None, "must return a dict"),
        ({"dispatch": "eth"}, None, "belongs to the core"),
        ({"two words": 1}, None, "Python identifier"),
        ({"a": []}, None, "empty list"),
        ({"a": [object()]}, None, "a result file cannot hold"),
        ({"a": float("nan")}, None, "a result file cannot hold"),
        ({"a": [0] * 100_001}, None, "over 100,000 values"),
        ({}, [3], "must return dicts"),
        ({}, itertools.repeat({}), "over 100,000 cases"),
    ],
)
def test_a_wrong_declaration_is_the_fault_of_the_probe(declared, explicit, cause):
    with pytest.raises(ContractError, match=cause):
        Space(declared, explicit)


def test_a_printed_case_can_be_typed_back():
    rng = random.Random(0)
    for _ in range(200):
        case = {
            "rows": rng.randint(-(10**6), 10**6),
            "scale": rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20),
            "packed": rng.random() < 0.5,
            "fast_math": rng.random() < 0.5,
            "shape": rng.choice(["fc1", "qkv"]),
            "cfgs": [rng.randint(0, 99), rng.randint(0, 99)],
            "defs": rng.sample(["A", "B=2", "c d"], rng.randint(0, 3)),
            "limit": rng.choice([None, 1, 2]),
            "label": "x" + "".join(rng.choices("a'\"$=\u00e9 1", k=5)) + "x",
            "calibration": None,
            "dispatch": rng.choice(["worker", "eth"]),
        }
        assert expand(params_text(case)) == [case]


def test_any_text_gives_cases_or_a_refusal():
    rng = random.Random(0)
    pieces = [*"0128,,.-:x =_e\u00b2\u0663", "..", "no", "none", "fc1", "\0"]
    taken = 0
    for _ in range(2000):
        word = rng.choice(list(DECLARED)) + "=" + "".join(rng.choices(pieces, k=rng.randint(0, 5)))
        try:
            taken += bool(expand(shlex.quote(word)))
        except UsageError as error:
            assert str(error).endswith((".", "?")), word
    assert 200 < taken < 1800


def test_a_case_is_read_only_and_can_be_a_cache_key():
    case = Case({"values": [1, [2]], "rows": 3})
    assert (case.values, case["rows"]) == ((1, (2,)), 3)
    assert {case: "hit"}[Case({"rows": 3, "values": [1, [2]]})] == "hit"
    with pytest.raises(AttributeError, match="Did you mean 'rows'"):
        _ = case.row
    with pytest.raises(AttributeError, match="read-only"):
        case.rows = 4


@pytest.mark.parametrize(
    ("declared", "typed", "values"),
    [
        (configs.declared()["m"], "32..128:32", [32, 64, 96, 128]),
        (configs.declared()["rank"], "1-3,7", [1, 2, 3, 7]),
        (None, "1..4:x2", [1, 2, 4]),
        (None, "2024-12", ["2024-12"]),
        (Param(None, parser=lambda text: text.split("..")), "1..3", [["1", "3"]]),
    ],
)
def test_a_range_needs_no_default_to_show_that_numbers_are_meant(declared, typed, values):
    assert [case["m"] for case in Space({"m": declared}, None).expand([f"m={typed}"], {}, [])] == values
