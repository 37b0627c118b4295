"""How often does the search of `probe tune` come within 3% of the best?

    tune_quality.py [SEEDS] [FILE.jsonl ...]

Given result files of whole sweeps, such as `probe run matmul.configs m=192 k=640 n=320 --out FILE.jsonl`, it
replays the real search on each problem in them, with the probe's own estimate and a budget of 30.

Otherwise it replays the search on cmm_space.csv: simulated cycles of 120 configurations, recorded once with

    probe run matmul.cmm_sweep packed=no,yes rot=no,yes v1=no,yes lib=no \\
        cfgs=1x2,1x3,1x4,2x2,2x3,2x4,4x2,4x3,4x4,8x2,8x3,8x4,16x2,16x3,16x4

The search was developed on that space, so it is also run on made-up ones, a new one for each seed. Do not
adjust the search to those: their figures would then say nothing.
"""

import csv
import itertools
import math
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ttprobe.commands import Span
from ttprobe_tune.search import Search

NEAR = 1.03
FORMS = ("product", "constrained rows")


@dataclass
class Problem:
    values: dict[str, list]
    time: Callable[[dict], float]
    legal: Callable[[dict], dict | None]
    """The row that a probe with constraints would list for a point of the product, if any."""

    def rows(self, form):
        rows = [
            dict(zip(self.values, each, strict=True)) for each in itertools.product(*self.values.values())
        ]
        if form != "constrained rows":
            return rows
        return list({repr(row): row for row in map(self.legal, rows) if row}.values())


def recorded(seed=None):
    with Path(__file__).with_name("cmm_space.csv").open() as file:
        (*names, _), *rows = csv.reader(file)
    cycles = {tuple(row[:-1]): int(row[-1]) for row in rows}

    def legal(row):
        fits = math.prod(map(int, row["cfgs"].split("x"))) <= 32
        return row if fits and not (row["cfgs"].startswith("1x") and row["rot"] == "yes") else None

    values = {name: list(dict.fromkeys(key[i] for key in cycles)) for i, name in enumerate(names)}
    return Problem(values, lambda row: cycles[tuple(row.values())], legal)


def _roughness(seed, row):
    return 1 + 0.02 * random.Random(f"{seed}{row}").random()


def valley(seed):
    """Three coupled sizes and two choices. The constraint is a limit on memory."""
    chance = random.Random(seed)
    values = {name: [1, 2, 3, 4, 6, 8, 12, 16] for name in "abc"} | {
        "mode": list("wxyz"),
        "on": [False, True],
    }
    best = [chance.uniform(0, 4) for _ in "abc"]
    extra = {value: chance.uniform(0, 0.2) for value in [*values["mode"], False, True]}

    def time(row):
        a, b, c = (math.log2(row[name]) - at for name, at in zip("abc", best, strict=True))
        bowl = 0.06 * (a * a + b * b + c * c + a * b)
        return (1 + bowl + extra[row["mode"]] + extra[row["on"]]) * _roughness(seed, row)

    def legal(row):
        return row if row["a"] * row["b"] + row["c"] * (1 + row["on"]) <= 48 else None

    return Problem(values, time, legal)


def families(seed):
    """Like matmul configs: a subblock must divide its block, and each family leaves a parameter None."""
    chance = random.Random(seed)
    unused = {"1d": "depth", "2d": "split", "batched": "sub"}
    values = {
        "family": list(unused),
        "grid": [[x, y] for x in (2, 4, 6, 8) for y in (2, 4, 6, 8)],
        "block": [1, 2, 3, 4, 6, 8, 12, 16],
        "sub": [1, 2, 3, 4],
        "depth": [2, 3, 4],
        "split": [1, 2, 4],
    }
    numbers = ("block", "sub", "depth", "split")
    best = {family: {name: chance.choice(values[name]) for name in numbers} for family in unused}
    floor = {family: chance.uniform(1, 1.3) for family in unused}
    cores = chance.uniform(8, 64)

    def time(row):
        family = row["family"]
        off = [math.log2(row[name] / best[family][name]) for name in numbers if name != unused[family]]
        off.append(math.log2(math.prod(row["grid"]) / cores))
        return (floor[family] + 0.08 * sum(map(abs, off))) * _roughness(seed, {**row, unused[family]: None})

    def legal(row):
        row = {**row, unused[row["family"]]: None}
        return row if row["block"] % (row["sub"] or 1) == 0 else None

    return Problem(values, time, legal)


def comes_near(problem, form, budget, seed, *, at_random=False):
    rows = problem.rows(form)
    best = min(map(problem.time, rows))
    random.Random(seed).shuffle(rows)
    if at_random:
        return min(map(problem.time, rows[:budget])) <= NEAR * best
    listed = [{name: [value] for name, value in row.items()} for row in rows]
    search, found = Search([problem.values] if form == "product" else listed, seed), []
    for _ in range(budget):
        found.append(problem.time(params := search.ask()))
        search.tell(params, found[-1])
    return min(found) <= NEAR * best


def long_ranges(seed, count, shape):
    """How far above the best a search of `count` ranges of a billion ends, with 30 cases for each."""
    chance, names, size = random.Random(seed), "abc"[:count], 10**9
    by_ratio = shape == "by ratio"
    best = {name: size ** chance.random() if by_ratio else chance.uniform(1, size) for name in names}

    def time(row):
        if by_ratio:
            return 1 + sum(0.06 * math.log2(row[name] / round(best[name])) ** 2 for name in names)
        off = [(row[name] - best[name]) / size for name in names]
        return 1 + sum(100 * each**2 if shape == "parabola" else 10 * abs(each) for each in off)

    search, found = Search([dict.fromkeys(names, Span.of([range(1, size + 1)]))], seed), []
    for _ in range(30 * count):
        params = search.ask()
        found.append(time(params))
        search.tell(params, found[-1])
    return min(found)


def with_estimates(seeds, files=()):
    import tune_replay

    for file in files:
        tune_replay.score_file(file, seeds)
    for error in () if files else (0.4, 1.2):
        print(
            f"Made-up matmuls, with an estimate whose constants are off by about {math.exp(error):.1f} times:"
        )
        tune_replay.score(lambda seed, error=error: tune_replay.made_up(seed, error), seeds)


def main(seeds=10):
    print(f"tune: the seeds, of {seeds}, that come within 3% of the best")
    for make, budget in ((recorded, 30), (valley, 60), (families, 60)):
        print("Developed on:" if make is recorded else "Not developed on:", make.__name__)
        for form in FORMS:
            found, by_chance = (
                sum(comes_near(make(seed), form, budget, seed, at_random=how) for seed in range(seeds))
                for how in (False, True)
            )
            size = len(make(0).rows(form))
            print(f"  {form}, {budget} of {size:,}: {found} (at random: {by_chance})", flush=True)
    print("Ranges of a billion:")
    for shape in ("parabola", "V", "by ratio"):
        near = [sum(long_ranges(seed, count, shape) <= NEAR for seed in range(seeds)) for count in (1, 2)]
        print(f"  {shape}: {near[0]} with one range, {near[1]} with two", flush=True)
    with_estimates(seeds)


if __name__ == "__main__":
    counts = [int(word) for word in sys.argv[1:] if word.isdigit()]
    if paths := [word for word in sys.argv[1:] if not word.isdigit()]:
        with_estimates(counts[0] if counts else 10, paths)
    else:
        main(*counts)
