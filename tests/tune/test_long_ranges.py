"""Ranges that are searched without being listed."""

import random
import runpy
from pathlib import Path

import pytest

from ttprobe import Param, UsageError
from ttprobe._worker.constrained import ConstrainedSpace
from ttprobe._worker.space import Space
from ttprobe.commands import Span
from ttprobe_tune.ranges import Numbers
from ttprobe_tune.search import Search

BILLION = "a=1..1000000000"


def test_a_span_is_the_sorted_union_of_its_parts():
    chance = random.Random(0)
    for _ in range(100):
        ranges = [
            range(chance.randint(-20, 20), chance.randint(21, 60), chance.randint(1, 7))[
                :: chance.choice([1, -1])
            ]
            for _ in range(chance.randint(1, 4))
        ]
        singles = chance.sample(range(-30, 70), 3)
        span, union = Span.of(ranges, singles), sorted(set(singles).union(*ranges))
        numbers = Numbers(span)
        assert [numbers.at(rank) for rank in range(numbers.count)] == union
        assert [number for number in range(-40, 80) if number in span] == union
    assert not any(value in Span.of([range(5)]) for value in (True, 1.0, "1", None))


@pytest.mark.parametrize(
    ("declared", "explicit", "words", "size"),
    [
        ({"a": 1}, None, [BILLION], 10**9),
        ({"a": [None, 1]}, None, ["a=none,0,7,1..1000000000:2,1..3000000:3"], 2 + 5 * 10**8 + 500_000),
        ({"a": range(10**30, 0, -1), "b": 1}, None, ["b=1..1000000000"], 10**39),
        ({"a": 1}, [{"b": 1}, {"b": True}], [BILLION], 2 * 10**9),
    ],
)
@pytest.mark.slow
def test_it_is_searched_and_a_run_refuses_it(declared, explicit, words, size):
    search = Search(Space(declared, explicit).to_search(words, {}), seed=0)
    assert search.layout.size == size
    proposed = []
    for number in range(30):
        proposed.append(params := search.ask())
        assert search.layout.find(params) == params
        assert search.tell(params, number % 7 or None)
    assert len(set(map(repr, proposed))) == 30
    count = "at least 500,000,000" if "," in words[0] else f"has {size:,}"
    with pytest.raises(UsageError, match=f"{count} cases.*probe tune"):
        Space(declared, explicit).expand(words, {}, [])


def test_a_long_default_can_be_run_in_part():
    space = Space({"a": range(10**12, 0, -1)}, None)
    assert [case["a"] for case in space.expand([], {}, ["", "a=5"])] == [10**12, 5]


@pytest.mark.parametrize(
    ("space", "words", "cause"),
    [
        (Space({}, [{"a": 1}]), [BILLION], r"cases\(\) sets a"),
        (Space({"a": range(10**9)}, [{"a": 1}, {}]), [], r"cases\(\) sets a"),
        (Space({"a": Param(1, parser=int)}, None), [BILLION], "parser"),
        (Space({"a": Param((1,), comma_list=True)}, None), [BILLION], "one list"),
        (ConstrainedSpace({"a": 1}, lambda point: [{}]), [BILLION], "for each combination"),
        (ConstrainedSpace({}, lambda point: [{"a": 0}]), [BILLION], "no case with a in that range"),
    ],
)
def test_what_would_have_to_be_listed_is_refused_with_the_cause(space, words, cause):
    with pytest.raises(UsageError, match=cause):
        space.to_search(words, {})


def test_it_picks_among_listed_cases():
    space = ConstrainedSpace({}, lambda point: [{"a": a} for a in (0, 4, 8)])
    assert [grid["a"] for grid in space.to_search([BILLION], {})] == [[4], [8]]


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["parabola", "V", "by ratio"])
def test_the_search_homes_in(shape):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/tune_quality.py"))
    assert max(benchmark["long_ranges"](seed, 1, shape) for seed in range(3)) <= 1.03
