"""The time and the peak memory of checking an output, right and wrong, from 32x32 to 4096x4096.

Time is processor time, the best of several runs. Memory is what the check allocates,
over the output's float64 size.
"""

from __future__ import annotations

import time
import tracemalloc

import numpy as np

from ttprobe._contract.tolerance import Tolerance
from ttprobe._measure.verdict import Output, judge
from ttprobe._measure.verdict.number_formats import FLOATS

# 1296x1296 has a tenth of the elements of 4096x4096.
SIDES = (32, 1296, 4096)
CASES = (
    ("bfloat16", "right"),
    ("bfloat16", "rows of many scales"),
    ("bfloat16", "one wrong element"),
    ("bfloat16", "all wrong"),
    ("bfloat16", "all NaN"),
    ("bfloat8_b", "right"),
    ("bfloat8_b", "all wrong"),
    ("int32", "right"),
)


def build(dtype: str, kind: str, side: int) -> tuple[Output, np.ndarray]:
    rng = np.random.default_rng(0)
    if dtype == "int32":
        integers = rng.integers(1000, size=(side, side))
        return Output(integers.astype(np.int32), dtype), integers
    reference = rng.standard_normal((side, side))
    computed = reference + 0.01 * reference[::-1]
    if kind == "rows of many scales":
        scales = 10 ** rng.uniform(-3, 3, (side, 1))
        reference *= scales
        computed *= scales
    form = FLOATS[dtype]
    values = form.round(computed, form.step(computed)).astype(np.float32)
    if kind == "one wrong element":
        values[5, 7] += 2
    elif kind == "all wrong":
        values = values[:, ::-1].copy()
    elif kind == "all NaN":
        values[:] = np.nan
    return Output(values, dtype), reference


def cost(output: Output, reference: np.ndarray) -> tuple[bool, float, float]:
    seconds = []
    for _ in range(200 if reference.size < 10_000 else 3):
        start = time.process_time()
        verdict = judge([output], [reference], Tolerance())
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    judge([output], [reference], Tolerance())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return verdict.passed, min(seconds), peak / (8 * reference.size)


def first_check_seconds() -> float:
    """A process's first check meets a cold allocator, which the best of several runs would hide."""
    output, reference = build("bfloat16", "right", SIDES[-1])
    start = time.process_time()
    judge([output], [reference], Tolerance())
    return time.process_time() - start


def main() -> int:
    first = first_check_seconds()
    print("| Output | Verdict | 32x32 (ms) | 1296x1296 (ms) | 4096x4096 (ms) | Growth | Memory |")
    print("|---|---" + "|---:" * 5 + "|")
    met = first <= 1
    for dtype, kind in CASES:
        (_, small, _), (_, tenth, _), (passed, large, memory) = (cost(*build(dtype, kind, s)) for s in SIDES)
        print(
            f"| {dtype}, {kind} | {'pass' if passed else 'fail'} | {small * 1e3:.2f} | {tenth * 1e3:.0f} "
            f"| {large * 1e3:.0f} | {large / tenth:.1f}x | {memory:.1f}x |",
            flush=True,
        )
        met &= large <= 1 and memory <= 3 and large / tenth <= 13
    print(f"\nA process's first check, of a right 4096x4096 bfloat16 output, takes {first * 1e3:.0f} ms.")
    print(f"Within 1 s, 3x the memory and linear growth: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
