"""Picks the mistake, and what else is worth telling, from the findings of a launch of custom kernels."""

from __future__ import annotations

import math
from collections.abc import Callable

from ttprobe_sim import inits
from ttprobe_sim.findings import Checked, Fault, Site
from ttprobe_sim.source_lines import SourceLines

SLACK = "slack"
"""Among the races: a wait that got more signals than it asked for. It is no fault, only worth a trial."""

_OF_THE_COMPUTE_KERNEL = ("dst_", "no_startup", "no_init")
_BEFORE_THE_POP = ("not_waited", "popped_early")
_OF_DATA = ("not_landed", "not_freed", "overwritten", "race", "missed_value")


def of_any_call(checked: Checked, lines: SourceLines) -> list[Fault]:
    """What is wrong even if the output is right."""
    sure = [fault for fault in checked["faults"] if not _is_one_line(fault, lines)]
    if sure or any(inits.unset(use, lines) for use in checked["uses"]):
        return of_a_failure(checked, sure, lambda fault: True, lines)
    return []


def of_a_failure(
    checked: Checked, sure: list[Fault], is_possible: Callable[[Fault], bool], lines: SourceLines
) -> list[Fault]:
    """The mistake first. A clue counts only if it came before all that is sure, or if nothing is."""
    lines.prepare(site for use in checked["uses"] for site in use["sites"])
    sure = _in_order([*sure, *filter(None, (inits.unset(use, lines) for use in checked["uses"]))])
    # A right kernel may read without a wait, if it knows in another way. Harm or a pop shows that it did not.
    poppers = {each["processor"] for each in sure if each["kind"] == "over_popped"}
    early = [
        each
        for each in checked["races"]
        if each["kind"] in _BEFORE_THE_POP
        and is_possible(each)
        and (each["did_harm"] or each["processor"] in poppers)
    ]
    mismatches = filter(None, (inits.mismatch(use, lines) for use in checked["uses"]))
    clues = _in_order([*filter(is_possible, checked["clues"]), *early, *mismatches])
    if clues and not (sure and _explains_itself(sure[0], clues[0])):
        first = clues[0]
        return [each for each in clues if (each["kind"], each["sites"]) == (first["kind"], first["sites"])]
    # What a compute kernel does after its first mistake follows from that.
    of_compute = [each for each in sure if each["kind"].startswith(_OF_THE_COMPUTE_KERNEL)]
    if unstarted := [each for each in of_compute if each["kind"] == "no_startup"]:
        of_compute.insert(0, min(unstarted, key=lambda each: _line_number(each, lines)))
    sure = [each for each in sure if each not in of_compute or each["sites"] == of_compute[0]["sites"]]
    return traced([each for each in sure if not any(_follows(each, cause) for cause in sure)], checked)


def _follows(fault: Fault, cause: Fault) -> bool:
    if cause["kind"] == "no_startup":  # the units then take other bytes than the kernel means
        is_its = "compute" in fault["processor"] and _core(fault) == _core(cause)
        return is_its and fault["kind"] != "no_startup"
    # A read that is too long runs into the next one's place before it runs out of the buffer.
    kinds = cause["kind"], fault["kind"]
    return kinds == ("stray_write", "overlapping_reads") and cause["instructions"][0] in fault["instructions"]


def of_a_trial(races: list[Fault], usual: Checked, slowed: Checked) -> list[Fault]:
    """Why the output changed when one side of `races` was slow. That may have set off another race."""

    def what(fault: Fault) -> object:
        return fault["kind"], fault["instructions"], fault["did_harm"]

    known = [what(each) for each in (*usual["races"], *usual["faults"])]
    # Its sides have changed places, or it now does harm.
    new = [each for each in (*slowed["races"], *slowed["faults"]) if what(each) not in known]
    new = [each for each in new if each["kind"] != SLACK]
    sides = [sorted(each["instructions"]) for each in new]
    if own := [each for each in races if sorted(each["instructions"]) in sides]:
        return traced(own, usual)
    if harmful := [each for each in new if each["did_harm"]]:
        return traced(harmful, slowed)
    fault = races[0].copy()
    fault["kind"] = "timing"
    fault["text"] = "gives another output when {0} or {1} is slow. The race that does it was not found"
    return [fault]


def traced(faults: list[Fault], checked: Checked) -> list[Fault]:
    """The lapse that brought the first fault about, on each of its cores, in place of all that followed."""
    # It must have a line to be told at: its own, or that of its core's fault.
    lapses = [
        lapse
        for lapse in checked["lapses"]
        if any(
            _brings_about(lapse, each) and (lapse["sites"][0] or _core(each) == _core(lapse))
            for each in faults
        )
    ]
    if not any(_brings_about(lapse, faults[0]) for lapse in lapses):
        return faults
    first = next(lapse for lapse in lapses if _brings_about(lapse, faults[0]))
    alike = [
        each for each in lapses if (each["kind"], each["sites"][0]) == (first["kind"], first["sites"][0])
    ]
    told = [
        _no_wait(each, faults) if each["kind"] == "no_wait" else _or_wrong_semaphore(each, lapses)
        for each in alike
    ]
    rest = [each for each in faults if not any(_brings_about(lapse, each) for lapse in alike)]
    return [*told, *(each for each in rest if each["kind"] not in (*_OF_DATA, "late_reset"))]


def _brings_about(lapse: Fault, fault: Fault) -> bool:
    if lapse["kind"] == "other_noc":
        return fault["kind"].endswith("_in_flight") and lapse["instructions"][1] in fault["instructions"]
    if lapse["kind"] == "short_pop":
        is_its = lapse["instructions"][0][:2] == fault["instructions"][0][:2]
        start, end = lapse["unless_tensor"]
        return (
            is_its and fault["kind"] == "stray_read" and start <= fault.get("unless_tensor", [end])[0] < end
        )
    # Any of the semaphore's signallers may be the other side.
    return fault["kind"] in _OF_DATA and _core(lapse) in (core for core, _, _ in fault["instructions"])


def _core(fault: Fault) -> int:
    return fault["instructions"][0][0]


def _no_wait(lapse: Fault, faults: list[Fault]) -> Fault:
    """A wait that is missing has no line, so this is told at what its core did too early."""
    own = [each for each in faults if each["kind"] in _OF_DATA and _core(each) == _core(lapse)]
    if not own:
        return _reworded(lapse, f"resets a semaphore at {{0}}. {lapse['text']}", lapse["sites"])
    # Its signals race only because its data does.
    early = min(own, key=lambda each: (each["text"].startswith("signals"), "compute" in each["processor"]))
    said = f"{early['text'].partition('. ')[0]}. {lapse['text'].replace('{1}', '{2}')}"
    return _reworded(early, said, [*early["sites"], lapse["sites"][1]])


def _or_wrong_semaphore(lapse: Fault, lapses: list[Fault]) -> Fault:
    """A core that waits twice for one semaphore, and never for another, does not lack a reset."""
    unheeded = [each for each in lapses if each["kind"] == "no_wait" and _core(each) == _core(lapse)]
    if lapse["kind"] != "no_reset" or not unheeded:
        return lapse
    waits, other = (each["text"].partition(". ")[0] for each in (lapse, unheeded[0]))
    said = f"{waits}. {other.replace('{1}', '{2}')}"
    fault = _reworded(lapse, said, [*lapse["sites"], unheeded[0]["sites"][1]])
    fault["kind"] = "wrong_semaphore"
    return fault


def _reworded(fault: Fault, text: str, sites: list[Site | None]) -> Fault:
    fault = fault.copy()
    fault["text"], fault["sites"] = text, sites
    return fault


def _line_number(fault: Fault, lines: SourceLines) -> float:
    line = lines.line(fault["sites"][0])
    return line.number if line else math.inf


def _in_order(faults: list[Fault]) -> list[Fault]:
    return sorted(faults, key=lambda fault: fault["order"])


def _explains_itself(fault: Fault, clue: Fault) -> bool:
    """Unless the clue came earlier, in a kernel whose later faults it can bring about."""
    is_compute = ("compute" in fault["processor"], "compute" in clue["processor"])
    is_related = all(is_compute) or fault["processor"] == clue["processor"] or clue["kind"] == "pushed_early"
    return fault["order"] < clue["order"] or not is_related or fault["kind"] == "no_startup"


def _is_one_line(fault: Fault, lines: SourceLines) -> bool:
    """A loop that reads into one place again and again does not want the data, however it was unrolled."""
    if fault["kind"] != "overlapping_reads":
        return False
    first, second = map(lines.line, fault["sites"])
    return first == second
