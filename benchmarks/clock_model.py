"""Drive the real sampling code with a modelled clock, beside the best of 3 replays of 10 calls.

A replay takes 30 us plus its calls, times 2% Gaussian noise; one in fifty is tripled; and everything slows
steadily, by 1% over a measurement. The truth is the op's noise-free time halfway through the replays
that the method used, which is also its mean and its median over them.
"""

from __future__ import annotations

import argparse
import random
import statistics
from dataclasses import dataclass, field

from ttprobe._measure.sampling import PRECISE, QUICK, Pair, Policy, choose_lengths, estimate_call_us, measure

REPLAY_US = 30.0
NOISE = 0.02
DRIFT = 0.01
TRIPLED = 1 / 50
OPS_US = (2, 5, 20, 50, 200)
LONGEST = 2000


@dataclass
class Clock:
    call_us: float
    rng: random.Random
    drift_per_s: float = 0.0
    noise: float = NOISE
    time_s: float = 0.0
    starts: list[float] = field(default_factory=list)

    def now(self) -> float:
        return self.time_s

    def run(self, length: int) -> float:
        seconds = (REPLAY_US + length * self.call_us) * 1e-6 * (1 + self.drift_per_s * self.time_s)
        seconds *= self.rng.gauss(1, self.noise) * (3 if self.rng.random() < TRIPLED else 1)
        self.starts.append(self.time_s)
        self.time_s += seconds
        return seconds

    def truth(self, replays: int) -> float:
        """The op's time halfway through the last `replays` replays."""
        return self.call_us * (1 + self.drift_per_s * (self.starts[-replays] + self.time_s) / 2)


@dataclass(frozen=True)
class Summary:
    bias: float
    scatter: float
    coverage: float
    samples: float
    seconds: float
    drift: float


def sampled(call_us: float, trials: int, policy: Policy = PRECISE, longest: int = LONGEST) -> Summary:
    rng = random.Random(f"sampled {call_us}")

    def trial(drift_per_s: float) -> tuple[float, bool, int, float]:
        clock = Clock(call_us, rng, drift_per_s)
        lengths = choose_lengths(estimate_call_us(Pair(1, 4, clock.run)), longest, policy)
        time = measure({"op": Pair(*lengths, clock.run)}, policy, clock.now)["op"]
        replays = 2 * time["count"]
        truth, (low, high) = clock.truth(replays), time["interval"]
        seconds = clock.time_s - clock.starts[-replays]
        return time["value"] / truth - 1, low <= truth <= high, time["count"], seconds

    # How long a measurement lasts is not known beforehand, so pilots set the rate of drift.
    drift_per_s = DRIFT / statistics.median(trial(0.0)[3] for _ in range(15))
    errors, covered, counts, seconds = zip(*(trial(drift_per_s) for _ in range(trials)), strict=True)
    return Summary(
        bias=statistics.fmean(errors),
        scatter=statistics.stdev(errors),
        coverage=statistics.fmean(covered),
        samples=statistics.median(counts),
        seconds=statistics.median(seconds),
        drift=drift_per_s * statistics.fmean(seconds),
    )


def best_of_three(call_us: float, trials: int) -> tuple[float, float]:
    """The bias and the scatter of the fastest of 3 replays of 10 calls, divided by 10."""
    rng = random.Random(f"best {call_us}")
    errors = []
    for _ in range(trials):
        clock = Clock(call_us, rng, DRIFT / (3 * (REPLAY_US + 10 * call_us) * 1e-6))
        best_us = min(clock.run(10) for _ in range(3)) * 1e6 / 10
        errors.append(best_us / clock.truth(3) - 1)
    return statistics.fmean(errors), statistics.stdev(errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--longest", type=int, default=LONGEST, help="the most calls in a trace")
    parser.add_argument("--quick", action="store_true", help="use the policy of `probe run --quick`")
    options = parser.parse_args()
    print("| Op (us) | Bias | Scatter | Coverage | Samples | Seconds | Drift | Best of 3: bias | Scatter |")
    print("|---:" * 9 + "|")
    met = True
    for call_us in OPS_US:
        ours = sampled(call_us, options.trials, QUICK if options.quick else PRECISE, options.longest)
        bias, scatter = best_of_three(call_us, options.trials)
        print(
            f"| {call_us} | {ours.bias:+.2%} | {ours.scatter:.2%} | {ours.coverage:.1%} | {ours.samples:.0f} "
            f"| {ours.seconds:.2f} | {ours.drift:.1%} | {bias:+.1%} | {scatter:.1%} |"
        )
        met &= abs(ours.bias) < 0.005 and 0.90 <= ours.coverage <= 0.99
    print(f"\nBias under 0.5% and coverage of 90 to 99%: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
