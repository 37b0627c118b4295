"""What share of the configs that models used does the space hold? Give Tracy ops_perf_results files.

A config counts once for each distinct matmul. It is held if the generator, told only the matmul, yields one
with the same family, cores, blocks and subblocks.
"""

import sys
from collections import Counter
from pathlib import Path

from ttprobe_matmul.space import profile
from ttprobe_matmul.space.families import Wanted
from ttprobe_matmul.space.model_call import Unusable
from ttprobe_matmul.space.nouns import Chip
from ttprobe_matmul.space.parameters import TOP
from ttprobe_matmul.space.shortlist import legal, shortlist

P150 = Chip(grid=(11, 10), dram_banks=8, l1_bytes=1_461_120, l1_banks=110)


def kind(call):
    if isinstance(call, Unusable) or call.lacking:
        return "not read"
    if call.minimal is not None:
        return "minimal_matmul, another op"
    if not call.config:
        return "left to ttnn"
    listed = shortlist(call.matmul, P150, Wanted(), TOP)
    if call.config in listed:
        return f"held, and among the {TOP} most promising"
    return "held" if call.config in legal(call.matmul, P150, Wanted()) else "NOT held"


if __name__ == "__main__":
    total = Counter()
    for path in map(Path, sys.argv[1:]):
        kinds = Counter(kind(entry.call) for entry in profile.read(path))
        print(f"{path.name}: {dict(kinds)}")
        total += kinds
    print(f"All: {dict(total)}")
