"""Says what each core of a hung device waits for, from the last waypoint that each processor passed."""

from __future__ import annotations

from ttprobe.plugin import Hazard
from ttprobe_checks.watcher_log import Core, Dump, Launch, Processor, cores_text

# The waypoints are those of ttnn 0.81's kernel headers. One that ends in W stands before a wait.
_WAITS = {
    "CWFW": "waits in cb_wait_front for pages in a circular buffer",
    "CRBW": "waits in cb_reserve_back for room in a circular buffer",
    "RCWF": "waits for pages in a remote circular buffer",
    "RCRB": "waits for room in a remote circular buffer",
    "NSW": "waits in noc_semaphore_wait for a semaphore to take a value",
    "NSMW": "waits in noc_semaphore_wait_min for a semaphore to reach a value",
    "NSDW": "waits to count a semaphore down",
    "NRBW NBTW": "waits in a read barrier for its NoC reads to arrive",
    "NWBW NWTW": "waits in a write barrier for its NoC writes to be acknowledged",
    "NWFW NPWW NFTW": "waits for its NoC writes to leave",
    "NABW": "waits in noc_async_atomic_barrier for its atomics to be acknowledged",
    "NFBW NFCW NFDW NFEW NFFW": "waits in noc_async_full_barrier for its NoC traffic to end",
    "RP2W NAOW NARW NASW NATW NAUW NAVW NRDW": "is issuing a NoC read",
    "NAWW NWPW NWVW NWIW NSSW": "is issuing a NoC write",
    "NMWW NMLW NSNW NSLW NIMW": "is issuing a NoC multicast",
    "NSIW": "is issuing noc_semaphore_inc",
    "FWSW MWSW": "waits for a free slot in a fabric connection",
    "MWDW": "waits in tile_regs_acquire for the packer to release the destination registers",
    "UABW UPAW UPMW UPRW UPTW UPUW UPHW": "is unpacking a tile",
    "DPW": "waits for the host to take its DPRINT",
    "PASW": "is held by PAUSE()",
    "NKFW": "has ended, and is in the check for unfinished NoC traffic",
    "R": "is starting",
    "W": "is not in its kernel",
    "KD NKFD D NTW NTD": "has ended",
}
_MEANINGS = {waypoint: text for waypoints, text in _WAITS.items() for waypoint in waypoints.split()}
_COMPUTE_THREADS = {2: "unpack", 3: "math", 4: "pack"}
_UNMARKED = {"unpack": "cb_wait_front", "pack": "cb_reserve_back"}
"""Waits that pass no waypoint in a compute kernel."""


def waits(dumps: list[Dump]) -> list[Hazard]:
    """One hazard for each group of like cores. The smallest comes first, since the rest often wait for it."""
    if not dumps or not (running := dumps[-1].running()):
        return []
    moving = any(dump.running() != running for dump in dumps[:-1])
    cores_by_story: dict[tuple[str, str, int], list[Core]] = {}
    for core, launch in running.items():
        cores_by_story.setdefault((_story(core, launch), core.kind, core.chip), []).append(core)
    groups: dict[tuple[str, frozenset[Core]], list[Core]] = {}
    for (story, *_), cores in cores_by_story.items():  # chips go together only where their cores are the same
        groups.setdefault((story, frozenset(core._replace(chip=0) for core in cores)), []).extend(cores)
    kind, lead = (
        ("still_running", "kernels still move, so they loop or need a longer --timeout; last seen on")
        if moving
        else ("waiting", "on")
    )
    return [
        Hazard(kind, f"{lead} {cores_text(cores)}: {story}")
        for (story, _), cores in sorted(groups.items(), key=lambda group: len(group[1]))
    ]


def _story(core: Core, launch: Launch) -> str:
    # In the order that data usually flows: NCRISC reads, and BRISC writes.
    processors = sorted(launch.processors, key=lambda processor: processor.number == 0)
    compute = [each for each in processors if _thread(core, each)]
    parts = [_doing(core, processor) for processor in processors]
    if len(compute) == len(_COMPUTE_THREADS) and all(_is_between_waits(each.waypoint) for each in compute):
        first = processors.index(compute[0])
        whole = f"{compute[0].kernel} runs, or waits in {' or '.join(_UNMARKED.values())}"
        parts[first : first + len(compute)] = [whole]
    parts += [f"buffer {cb} had {pushed} pushed and {popped} popped" for cb, pushed, popped in launch.buffers]
    return "; ".join(parts)


def _doing(core: Core, processor: Processor) -> str:
    thread = _thread(core, processor)
    who, waypoint = f"{processor.kernel} ({thread})" if thread else processor.kernel, processor.waypoint
    if waypoint in _MEANINGS:
        return f"{who} {_MEANINGS[waypoint]}"
    if not _is_between_waits(waypoint):  # the user's own, or a newer ttnn's
        return f"{who} last passed the waypoint {waypoint}"
    unmarked = f", or waits in {_UNMARKED[thread]}" if thread in _UNMARKED else ""
    return f"{who} runs{unmarked}"


def _thread(core: Core, processor: Processor) -> str:
    return _COMPUTE_THREADS.get(processor.number, "") if core.kind == "worker" else ""


def _is_between_waits(waypoint: str) -> bool:
    """It has entered its kernel, or has come through a wait."""
    return waypoint == "K" or (waypoint not in _MEANINGS and f"{waypoint[:-1]}W" in _MEANINGS)
