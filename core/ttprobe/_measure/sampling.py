"""Time a call from replays of two lengths, whose difference is free of the replay's fixed cost."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ttprobe._measure.median import FEWEST_SAMPLES, median_of

KEPT_SAMPLES = 200
_MOST_SAMPLES = 20_000
_MOST_WARMUP_ROUNDS = 200
_LOOK_GROWTH = 1.25


@dataclass(frozen=True, kw_only=True)
class Policy:
    precision: float = 0.005
    """Sample until both ends of the median's 95% interval are within this share of it."""
    budget_s: float = 2.0
    """Sampling time for each variant. It is overrun only to get the six samples that an interval needs."""
    min_samples: int = 30
    """No claim of precision rests on fewer."""
    warmup_s: float = 0.05
    """An idle card lowers its clock, so replay for this long first."""
    replay_us: float = 2000.0
    """The long replay should last about this long, which dwarfs the host's jitter."""


PRECISE = Policy()
QUICK = Policy(precision=0.02, budget_s=0.2, min_samples=10, warmup_s=0.01, replay_us=500.0)


@dataclass(frozen=True)
class Pair:
    """Two lengths in calls; `run(length)` replays that many once, blocking, and returns the seconds."""

    short: int
    long: int
    run: Callable[[int], float]

    def __post_init__(self) -> None:
        if not 1 <= self.short < self.long:
            raise ValueError(f"Lengths need 1 <= short < long, not {self.short} and {self.long}.")

    def call_us(self, short_s: float, long_s: float) -> float:
        return (long_s - short_s) * 1e6 / (self.long - self.short)


def choose_lengths(call_us: float, longest: int, policy: Policy) -> tuple[int, int]:
    """The short and the long length for a call of about `call_us`."""
    if longest < 2:
        raise ValueError(f"Two lengths need room for 2 calls, not {longest}.")
    # Lengths 1 and 2 would more than double the noise; 1 and 4 add a third to it.
    long = min(longest, max(4, math.ceil(policy.replay_us / max(call_us, 1e-3))))
    return max(1, long // 10), long


def estimate_call_us(pair: Pair) -> float:
    """A rough, positive time for one call: enough to choose lengths by."""
    replays = [(pair.run(pair.short), pair.run(pair.long)) for _ in range(3)]
    short_s, long_s = (min(seconds) for seconds in zip(*replays, strict=True))
    # Noise can swallow the difference; the floor then keeps a slow op from getting a very long trace.
    return max(pair.call_us(short_s, long_s), long_s * 1e6 / pair.long / 10, 1e-3)


def measure(
    pairs: Mapping[str, Pair], policy: Policy, now: Callable[[], float] = time.perf_counter
) -> dict[str, dict[str, Any]]:
    """Sample the variants in alternation, and give each one's `time` record."""
    if not pairs:
        return {}
    _warm_up(pairs, policy, now)
    series = {name: _Series(pair) for name, pair in pairs.items()}
    deadline = now() + policy.budget_s * len(pairs)
    next_look = policy.min_samples
    was_precise = False
    for count in range(1, _MOST_SAMPLES + 1):
        for one in series.values():
            one.sample()
        if count >= next_look:
            # Stopping at the first narrow interval would pick those that are narrow by luck, and they
            # miss too often. So look seldom, and stop only when two looks in a row agree.
            precise = all(median_of(one.samples).within(policy.precision) for one in series.values())
            if precise and was_precise:
                break
            was_precise = precise
            next_look = math.ceil(count * _LOOK_GROWTH)
        if count >= min(FEWEST_SAMPLES, policy.min_samples) and now() >= deadline:
            break
    return {name: one.record(policy) for name, one in series.items()}


def _warm_up(pairs: Mapping[str, Pair], policy: Policy, now: Callable[[], float]) -> None:
    until = now() + policy.warmup_s
    for _ in range(_MOST_WARMUP_ROUNDS):
        for pair in pairs.values():
            pair.run(pair.short)
            pair.run(pair.long)
        if now() >= until:
            return


@dataclass
class _Series:
    """One variant's replays, in the order taken."""

    pair: Pair
    shorts: list[float] = field(default_factory=list)
    longs: list[float] = field(default_factory=list)
    samples: list[float] = field(default_factory=list)

    def sample(self) -> None:
        pair = self.pair
        # The lengths take turns to go first, so that neither always pays for the change of variant.
        if len(self.samples) % 2:
            long_s, short_s = pair.run(pair.long), pair.run(pair.short)
        else:
            short_s, long_s = pair.run(pair.short), pair.run(pair.long)
        self.shorts.append(short_s)
        self.longs.append(long_s)
        self.samples.append(pair.call_us(short_s, long_s))

    def record(self, policy: Policy) -> dict[str, Any]:
        pair, samples, count = self.pair, self.samples, len(self.samples)
        median = median_of(samples)
        precise = count >= max(policy.min_samples, FEWEST_SAMPLES) and median.within(policy.precision)
        noisy = (
            count < FEWEST_SAMPLES
            or not median.within(2 * policy.precision)
            or _drifted(samples, 4 * policy.precision * median.value)
        )
        if median.value <= 0:
            # The call is lost in the noise. All that is known is an upper bound, the fixed cost included.
            samples = [seconds * 1e6 / pair.long for seconds in self.longs]
            median = median_of(samples)._replace(low=0.0)
        # The least sample would be the one whose short replay was held up, so use the fastest of each.
        fastest = pair.call_us(min(self.shorts), min(self.longs))
        kept = min(count, KEPT_SAMPLES)
        return {
            "value": _tidy(median.value),
            "unit": "us",
            "min": _tidy(min(max(fastest, 0.0), median.value)),
            "interval": [_tidy(max(median.low, 0.0)), _tidy(median.high)],
            "samples": [_tidy(samples[i * count // kept]) for i in range(kept)],
            "count": count,
            "lengths": [pair.short, pair.long],
            "stopped": "precision" if precise else "budget",
            "noisy": noisy,
        }


def _drifted(samples: list[float], limit_us: float) -> bool:
    """Whether the two halves of the measurement disagree, beyond chance and by more than the limit."""
    half = len(samples) // 2
    lower, upper = sorted([median_of(samples[:half]), median_of(samples[half:])])
    return upper.low > lower.high and upper.value - lower.value > limit_us


def _tidy(microseconds: float) -> float:
    return float(f"{microseconds:.6g}")
