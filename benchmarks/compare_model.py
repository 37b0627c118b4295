"""How often `probe compare` cries wolf, and how often it sees a 5% slowdown, on a modelled card.

Each trial measures an op three times with the real sampling code: as OLD, unchanged, and 5% slower. The real
comparison then judges the last two against the first. The clock is that of clock_model.py, with 3% noise.
"""

from __future__ import annotations

import argparse
import random
from collections import Counter

from clock_model import DRIFT, LONGEST, OPS_US, Clock

from ttprobe import Results
from ttprobe._measure.sampling import PRECISE, QUICK, Pair, Policy, choose_lengths, estimate_call_us, measure
from ttprobe_report.compare.matching import compare

NOISE = 0.03
SLOWDOWN = 1.05
# A measurement at this noise lasts about a second.
DRIFT_PER_S = DRIFT


def measured(call_us: float, rng: random.Random, policy: Policy) -> Results:
    clock = Clock(call_us, rng, DRIFT_PER_S, NOISE)
    lengths = choose_lengths(estimate_call_us(Pair(1, 4, clock.run)), LONGEST, policy)
    time = measure({"op": Pair(*lengths, clock.run)}, policy, clock.now)["op"]
    case = {"run_id": "run", "case_id": "case", "probe": "model", "params": {}, "device": {"kind": "card"}}
    variant = {"variant": "op", "variants": ["op"], "status": "pass", "time": {**time, "method": "trace"}}
    return Results(cases=[case | variant])


def verdicts(
    call_us: float, trials: int, policy: Policy = PRECISE, between_runs: float = 0.0
) -> tuple[Counter[str], Counter[str]]:
    """How often each verdict was given on the unchanged op, and on the slower one."""
    rng = random.Random(f"compare {call_us}")
    unchanged: Counter[str] = Counter()
    slowed: Counter[str] = Counter()
    for _ in range(trials):
        old, same, slower = (
            measured(call_us * factor * rng.gauss(1, between_runs), rng, policy)
            for factor in (1, 1, SLOWDOWN)
        )
        unchanged[compare(old, same).cases[0].verdict] += 1
        slowed[compare(old, slower).cases[0].verdict] += 1
    return unchanged, slowed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--quick", action="store_true", help="use the policy of `probe run --quick`")
    parser.add_argument(
        "--between-runs", type=float, default=0, metavar="PERCENT", help="scatter that shifts a whole run"
    )
    options = parser.parse_args()
    policy = QUICK if options.quick else PRECISE
    print("| Op (us) | Unchanged: slower | inconclusive | 5% slower: slower | inconclusive |")
    print("|---:" * 5 + "|")
    met = True
    for call_us in OPS_US:
        counts = verdicts(call_us, options.trials, policy, options.between_runs / 100)
        rates = [count[name] / options.trials for count in counts for name in ("slower", "inconclusive")]
        print(f"| {call_us} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)
        met &= rates[0] < 0.01 and rates[2] >= 0.95
    print(f"\nUnder 1% false alarms, and 95% of slowdowns caught: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
