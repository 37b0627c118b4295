"""Did two devices give the same bits in the conformance sweep? Exits with 1 unless they did.

python benchmarks/conformance/same_bits.py sim.jsonl ttsim.jsonl
"""

import argparse
import sys

from ttprobe import Results, UsageError


def bits(path):
    """The hash of each op's output, for the ops that gave one, right or wrong."""
    hashes = {
        case["params"].get("op"): (case["metrics"] or {}).get("bits") for case in Results.read(path).cases
    }
    return {op: found for op, found in hashes.items() if op and found}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs=2, metavar="FILE", help="results of sweep.py, with the same --seed")
    paths = parser.parse_args().files
    try:
        first, second = map(bits, paths)
    except UsageError as error:
        parser.error(str(error))
    both = first.keys() & second.keys()
    differing = {op for op in both if first[op] != second[op]}
    print(f"{len(both) - len(differing)} of the {len(both)} ops that both ran have the same bits.")
    for title, ops in (
        ("Different", differing),
        (f"Only in {paths[0]}", first.keys() - both),
        (f"Only in {paths[1]}", second.keys() - both),
    ):
        if ops:
            print(f"{title} ({len(ops)}): {', '.join(sorted(ops))}")
    return 1 if differing or not both else 0


if __name__ == "__main__":
    sys.exit(main())
