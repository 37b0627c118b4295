"""How a profile's jobs and their cores read."""

from __future__ import annotations

from ttprobe_profile.blocks import listed
from ttprobe_profile.records import ALL, Profile

_MOST_RECTANGLES = 2


def core_text(core: tuple[int, int]) -> str:
    return "({},{})".format(*core)


def cores_text(cores: frozenset[tuple[int, int]]) -> str:
    """Such as "(1,0)-(7,0)", the corners of a rectangle."""
    left, rectangles = set(cores), list[str]()
    while left and len(rectangles) < _MOST_RECTANGLES:
        first = right, bottom = min(left)
        while (first[0], bottom + 1) in left:
            bottom += 1
        rows = range(first[1], bottom + 1)
        while all((right + 1, y) in left for y in rows):
            right += 1
        left -= {(x, y) for x in range(first[0], right + 1) for y in rows}
        rectangles.append("-".join(map(core_text, dict.fromkeys([first, (right, bottom)]))))
    return ", ".join(rectangles) + (f" and {len(left)} more" if left else "")


def kinds_of_cores(profile: Profile) -> dict[str, str]:
    """A core, as "(1,0)", -> the jobs that set it apart, as "jobs A and C"."""
    names: dict[str, list[str]] = {}
    for job in profile.jobs:
        for core in job.cores:
            names.setdefault(core_text(core), []).extend([] if job.name == ALL else [job.name])
    return {
        core: f"{'job' if len(each) == 1 else 'jobs'} {listed(each)}" if each else ""
        for core, each in names.items()
    }
