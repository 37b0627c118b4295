"""Replays a search that has an estimate, on a recorded sweep or a made-up space. tune_quality.py runs it."""

import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ttprobe import Results
from ttprobe._cli.inspection import STOCK_P150
from ttprobe._contract.text import params_text
from ttprobe._system.discovery import select_probes
from ttprobe._system.plugins import discover
from ttprobe._worker.planning import space_of
from ttprobe._worker.probe import Probe
from ttprobe_tune.problem import Problem, split
from ttprobe_tune.ranking import duration, fastest

NEAR = 1.03
BUDGET = 30


@dataclass
class Space:
    cases: list[list[dict]]
    """The records of each."""
    estimate: Callable[[list[dict]], list[float | None]]

    def times(self, cases=None):
        return [duration(best) for case in cases or self.cases if (best := fastest(case))]


def as_grids(cases):
    return [{name: [value] for name, value in case[0]["params"].items()} for case in cases]


def replayed(space, seed, *, budget=BUDGET, guided=True, batch=1):
    problem = Problem({}, as_grids(space.cases), budget, seed)
    by_params = {repr(sorted(case[0]["params"].items())): case for case in space.cases}
    if guided:
        problem.search.follow(space.estimate)
    while proposed := [params for waiting in range(batch) if (params := problem.ask(waiting))]:
        for params in proposed:
            problem.learn(by_params[repr(sorted(params.items()))])
    return problem


def searched(space, seed, **how):
    """The best time that `probe tune` finds, over the best of the space."""
    found = replayed(space, seed, **how).ranked()
    return duration(found[0]) / min(space.times()) if found else math.inf


def in_order(space, seed, *, by_estimate):
    """The same for a search that learns nothing: at random, or from the lowest estimate."""
    cases = [case for case in space.cases if fastest(case)]
    random.Random(seed).shuffle(cases)
    if by_estimate:
        costs = space.estimate([case[0]["params"] for case in cases])
        cases = [case for _, case in sorted(zip(costs, cases, strict=True), key=lambda p: p[0] or math.inf)]
    return min(space.times(cases[:BUDGET])) / min(space.times())


def score(space_for, seeds):
    ways = {
        "the search": searched,
        "in batches of 4": lambda *both: searched(*both, batch=4),
        "without the estimate": lambda *both: searched(*both, guided=False),
        "the lowest estimates": lambda *both: in_order(*both, by_estimate=True),
        "at random": lambda *both: in_order(*both, by_estimate=False),
    }
    spaces = list(map(space_for, range(seeds)))
    for name, way in ways.items():
        ratios = [way(space, seed) for seed, space in enumerate(spaces)]
        near = sum(ratio <= NEAR for ratio in ratios)
        print(f"  {name}: {near} of {seeds}; the worst is {max(ratios) - 1:.1%} above the best", flush=True)


def recorded_spaces(path):
    """Each problem in a result file of `probe run`, with the estimate that its probe gives now."""
    results = Results.read(path)
    (name,) = {record["probe"] for record in results.cases}
    (ref,) = select_probes(name, discover()[0])
    probe, device = Probe(ref), results.runs[-1]["device"]
    chip = {field: device[field] for field in ("arch", "dram_banks", "simulated")}
    # A result file does not hold the size of L1.
    targets = {"worker": replace(STOCK_P150, grid=tuple(device["grid"]), **chip)}
    planned = results.runs[-1]["planned"].get(name)
    if planned is None:
        raise SystemExit(f"{path} is from a search. Record the whole space with `probe run`.")
    cases = {}
    for record in results.cases:
        cases.setdefault(record["case_id"], []).append(record)
    if len(cases) < planned:
        raise SystemExit(f"{path} has {len(cases):,} of its {planned:,} cases, so the best may be missing.")
    names = space_of(probe, targets, "worker", listed=False).problem_names
    for params, _ in split(as_grids(cases.values()), names, len(cases)):
        own = [case for case in cases.values() if all(case[0]["params"][n] == v for n, v in params.items())]
        yield (
            params,
            Space(
                own,
                lambda listed: [
                    probe.plain_answer("estimate", case, target=targets["worker"]) for case in listed
                ],
            ),
        )


def score_file(path, seeds):
    for params, space in recorded_spaces(Path(path)):
        title = params_text({name: value for name, value in params.items() if value})
        if not (times := space.times()):
            print(f"{path} {title}: no case passed")
            continue
        near = sum(time <= NEAR * min(times) for time in times)
        print(
            f"{path} {title}: {len(space.cases):,} cases, {len(times):,} pass, {near:,} within 3% of the best"
        )
        score(lambda seed, space=space: space, seeds)


def _divisors(number):
    return [each for each in range(1, number + 1) if number % each == 0]


def _configs(m, k, n):
    for family, columns, rows in itertools.product(("2d", "in0", "in1"), range(1, 9), range(1, 9)):
        down, across = {"2d": (rows, columns), "in0": (1, rows * columns), "in1": (rows * columns, 1)}[family]
        height, width = math.ceil(m / down), math.ceil(n / across)
        if math.ceil(m / height) * math.ceil(n / width) <= rows * columns - min(rows, columns):
            continue
        for block, h, w in itertools.product(_divisors(k), _divisors(height), _divisors(width)):
            if h * w <= 8 and 2 * block * (height + width) + height * width <= 700:
                sizes = {"cores": [columns, rows], "per_core": [height, width], "subblock": [h, w]}
                yield {"family": family, "k_block": block, **sizes}


def _model(chance, k, error):
    """The cycles of a config, from constants that are each off by a factor of about e to the `error`."""
    launch, tile, latency, hop, dram, multiply, unpack, subblock, pack, write = (
        usual * chance.lognormvariate(0, error) for usual in (600, 40, 500, 16, 6, 32, 24, 50, 20, 40)
    )
    of_family = {family: chance.lognormvariate(0, error / 3) for family in ("2d", "in0", "in1")}

    def cycles(row):
        (columns, rows), (height, width), (h, w) = row["cores"], row["per_core"], row["subblock"]
        block, cores = row["k_block"], rows * columns
        down, across = {"2d": (rows, columns), "in0": (1, cores), "in1": (cores, 1)}[row["family"]]
        fetch = max(
            latency + tile * block * height * (1 + (across > 1)) + hop * across,
            latency + tile * block * width * (1 + (down > 1)) + hop * down,
            dram * block * (height * down + width * across),
        )
        one = max(block * max(multiply * h * w, unpack * (h + w)), pack * h * w) + subblock
        step = one * height * width / (h * w)
        total = launch + fetch + step + (k // block - 1) * max(fetch, step) + write * height * (width + 4 / h)
        return total * of_family[row["family"]]

    return cycles


def made_up(seed, error, most=1000):
    """A matmul of random size, whose configs are the `most` with the lowest estimates.

    The times come from other constants, with a few percent for each value of a parameter and 2% of roughness,
    of which the estimate knows nothing. One subblock in seven is refused.
    """
    chance = random.Random(f"matmul {seed}")
    m, k, n = (chance.choice([4, 6, 8, 12, 16, 24, 40]) for _ in "mkn")
    estimate, truth = _model(chance, k, 0), _model(chance, k, error)
    rows = sorted(_configs(m, k, n), key=estimate)[:most]

    def quirk(*of):
        return random.Random(f"{seed}{of}")

    def case(row):
        quirks = math.prod(quirk(*pair).lognormvariate(0, error / 25) for pair in row.items())
        time = {"value": truth(row) * quirks * quirk(row).uniform(1, 1.02)}
        is_refused = quirk(row["family"], row["subblock"]).random() < 1 / 7
        outcome = (
            {"status": "error", "message": "ttnn: no"} if is_refused else {"status": "pass", "time": time}
        )
        return [{"case_id": repr(row), "params": row, **outcome}]

    return Space(list(map(case, rows)), lambda listed: list(map(estimate, listed)))
