"""How near does the search of `probe tune` come to the best, with a quarter of the configurations?

It replays the real search on cmm_space.csv: the cycles on wolfpine of 120 configurations, recorded with

    probe run matmul.cmm_sweep packed=no,yes rot=no,yes v1=no,yes lib=no \\
        cfgs=1x2,1x3,1x4,2x2,2x3,2x4,4x2,4x3,4x4,8x2,8x3,8x4,16x2,16x3,16x4
"""

import csv
import random
import sys
from pathlib import Path

from ttprobe._supervisor.tune.search import Search

NEAR = 1.03


def recorded():
    with Path(__file__).with_name("cmm_space.csv").open() as file:
        names, *rows = csv.reader(file)
    return names[:-1], {tuple(row[:-1]): int(row[-1]) for row in rows}


def searched(seed, names, cycles):
    search = Search(
        [{name: list(dict.fromkeys(key[i] for key in cycles)) for i, name in enumerate(names)}], seed
    )
    found = []
    for done in range(budget := len(cycles) // 4):
        params = search.ask(done / budget)
        found.append(cycles[tuple(params.values())])
        search.tell(params, found[-1])
    return min(found)


def main(seeds=10):
    names, cycles = recorded()
    best, times = min(cycles.values()), list(cycles.values())
    near = sum(searched(seed, names, cycles) <= NEAR * best for seed in range(seeds))
    by_chance = sum(
        min(random.Random(seed).sample(times, len(times) // 4)) <= NEAR * best for seed in range(seeds)
    )
    print(
        f"tune: within 3% of the best in {near} of {seeds} seeds, with {len(times) // 4} of {len(times)} "
        f"configurations ({sum(time <= NEAR * best for time in times)} are that near; at random: {by_chance})"
    )
    return near


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
