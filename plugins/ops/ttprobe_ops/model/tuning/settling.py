"""Runs a script with its choices, and drops those that do not hold in the whole of it."""

from __future__ import annotations

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable

from ttprobe_ops.conclusion import error_of
from ttprobe_ops.model.outcome import Profile
from ttprobe_ops.model.phases import Called
from ttprobe_ops.model.tuning.orders import Placement, Trial, owner_of, winner
from ttprobe_ops.model.tuning.placement import Group
from ttprobe_ops.model.tuning.ran import Ran
from ttprobe_ops.model.tuning.writing import Choice, sites_of

_MOST_PLACEMENTS = 3
_MOST_CHECKS = 6
_LEAST_GAIN = 1.01
_LEAST_LOSS = 0.005
"""Of the script's time, for a placement to be worth another run without it."""
_ROUNDING_LUCK = 1.02
"""Sums in another order round another way, which moves an output's error by about this much either way."""


_Say = Callable[[str], None]


def settle(
    run: Callable[[list[Choice]], Ran],
    written: Ran,
    tried: dict[str, list[Trial]],
    max_error: float | None,
    say: _Say,
) -> tuple[list[Choice], Ran]:
    """The choices that hold in the whole script, and its run with them."""
    allowed: dict[str, float | None] = dict.fromkeys(tried, max_error)
    sites = sites_of(written.calls)
    for _ in range(_MOST_CHECKS):
        found = (
            Choice(sites[key], tried[key][0], winner(tried[key], error)) for key, error in allowed.items()
        )
        if not (choices := [choice for choice in found if choice.chosen.changes]):
            break
        tuned = run(choices)
        if not (why := objection(written, tuned, max_error)):
            return choices, tuned
        for choice in suspects(written, tuned, choices):
            say(f"Dropped a choice for {choice.site.call} at {choice.site.source}: with it, {why}.")
            if (choice.chosen.error or 0) > (choice.written.error or 0):
                allowed[choice.site.key] = None  # an exact one may still do
            else:
                del allowed[choice.site.key]
    return [], written


def place(
    run: Callable[[Placement], Ran], written: Ran, chosen: Ran, max_error: float | None, say: _Say
) -> tuple[Placement, Ran]:
    """The placement that holds on top of the `chosen` run, and the script's run with both."""
    groups, sites = chosen.flow.plan(), sites_of(written.calls)
    best: tuple[Placement, Ran] = {}, chosen
    left: list[tuple[str, Placement]] = []
    """Why outputs were left out, and the placement that still had them."""
    for _ in range(_MOST_PLACEMENTS):
        if not (placement := chosen.flow.changes(groups)):
            break
        placed = run(placement)
        if why := _harm(written, placed, max_error):
            blamed = _harmful(chosen, placed, groups) or groups
        else:
            best = (placement, placed) if _is_faster(best[1], placed) else best
            why, blamed = "it and its readers are slower", _slower(chosen, placed, groups)
        if not blamed:
            break
        sources = sorted({sites[owner_of(key)[0]].source for group in blamed for key in group.keys})
        left.append((f"Left outputs at {', '.join(sources)} in DRAM: in L1, {why}.", placement))
        groups = [group for group in groups if group not in blamed]
    for line, _ in itertools.takewhile(lambda each: each[1] is not best[0], left):
        say(line)
    return best


def _harmful(before: Ran, placed: Ran, groups: list[Group]) -> list[Group]:
    """Those of the call that went wrong, or else of the calls that are less exact."""
    if (at := _first_fault(before, placed)) is not None:
        keys = {call.label for call in before.calls[at : at + 1]}
    else:
        pairs = zip(before.calls, placed.calls, strict=False)
        keys = {old.label for old, new in pairs if _error(new) > _ROUNDING_LUCK * _error(old)}
    return [group for group in groups if any(owner_of(key)[0] in keys for key in group.keys | group.readers)]


def _error(call: Called) -> float:
    return error_of(call.row.get("accuracy"))


def _slower(before: Ran, placed: Ran, groups: list[Group]) -> list[Group]:
    old, new = before.costs(), placed.costs()
    losses = [sum(new[key] - old[key] for key in group.keys | group.readers) for group in groups]
    return [group for group, loss in zip(groups, losses, strict=True) if loss > _LEAST_LOSS * before.time]


def _new_faults(written: Profile, tuned: Profile) -> list[int]:
    """The places of the calls that went wrong or lost their time, and had not."""
    pairs = enumerate(zip(written.calls, tuned.calls, strict=False))
    ranks = {"pass": 0, "unchecked": 1, "fail": 2, "error": 3}
    return [
        at
        for at, (old, new) in pairs
        if ranks[new.row["status"]] > ranks[old.row["status"]] or _is_untimed(new) > _is_untimed(old)
    ]


def _is_untimed(call: Called) -> bool:
    """Then its time, or its dispatch, is missing from the total, which would pass for a gain."""
    return bool(re.search("not timed|timed without", call.row["message"] or ""))


def _first_fault(written: Profile, tuned: Profile) -> int | None:
    stopped = len(tuned.calls) if tuned.fault and not tuned.only_asserted else None
    return next(iter(_new_faults(written, tuned)), stopped)


def _harm(written: Ran, tuned: Ran, max_error: float | None) -> str | None:
    if tuned.fault:
        return f"the script {tuned.fault}"
    if [call.site for call in written.calls] != [call.site for call in tuned.calls]:
        return "the script makes other calls, so its times cannot be compared"
    wrong = [tuned.calls[at].row for at in _new_faults(written, tuned)]
    for row in wrong + [call.row for call in tuned.reshards if call.row["status"] in ("fail", "error")]:
        return f"{row['name']} at {row['source']} is {row['status']}: {row['message']}"
    if max_error is not None and max(tuned.distances, default=math.inf) > max_error:
        return (
            f"the outputs move by over {max_error:g}"
            if tuned.distances
            else "no output is read back to compare"
        )
    if max_error is None and tuned.error > _ROUNDING_LUCK * written.error:
        return f"the output's error grows from {written.error:.2%} to {tuned.error:.2%}"
    return None


def _is_faster(one: Ran, other: Ran) -> bool:
    """Whether `other` is."""
    spans = [ran.outcome["time"].get("interval", [ran.time] * 2) for ran in (one, other)]
    return bool(spans[0][0] >= _LEAST_GAIN * spans[1][1])


def objection(written: Ran, tuned: Ran, max_error: float | None) -> str | None:
    return _harm(written, tuned, max_error) or (
        None if _is_faster(written, tuned) else "the script is no faster"
    )


def suspects(written: Profile, tuned: Profile, choices: list[Choice]) -> list[Choice]:
    """The last choice before a fault; else those that are slower in the model; else the less exact half."""
    by_key = {choice.site.key: choice for choice in choices}
    at = _first_fault(written, tuned)
    for call in () if at is None else reversed(written.calls[: at + 1]):
        if call.label in by_key:
            return [by_key[call.label]]
    pairs: dict[str, list[tuple[Called, Called]]] = defaultdict(list)
    for old, new in zip(written.calls, tuned.calls, strict=False):
        pairs[old.label or ""].append((old, new))

    def growth(choice: Choice, part: str, figure: str) -> float:
        old, new = (
            sum((pair[side].row.get(part) or {}).get(figure) or 0 for pair in pairs[choice.site.key])
            for side in (0, 1)
        )
        return float(new / old) if old else 1.0

    slower = [choice for choice in choices if growth(choice, "time", "value") >= 1]
    worse = sorted(choices, key=lambda choice: -growth(choice, "accuracy", "rel_l2"))
    lossy = [choice for choice in worse if growth(choice, "accuracy", "rel_l2") > 1]
    return slower or lossy[: (len(lossy) + 1) // 2] or worse[:1]
