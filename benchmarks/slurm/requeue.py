"""Runs examples/sweep.sbatch on a real Slurm, and checks that every case is recorded exactly once.

Two nodes have two stand-in cards each, and six tasks share them. One task is killed with SIGKILL and then
requeued. Another is requeued while it runs, as pre-emption does. The cards are found and chosen by the real
`card` device, over a made-up /dev and /sys; the cases run on numpy.

The cluster has a network namespace of its own, with loopback alone, so this needs root:

    apt install --no-install-recommends slurmctld slurmd slurm-client munge iproute2
    python benchmarks/slurm/requeue.py
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import shlex
import shutil
import signal
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from cluster import PROGRAMS, cluster, slurm, wait_until

TOP = Path(__file__).resolve().parents[2]
NODES = {"node1": ("0000:01:00.0", "0000:02:00.0"), "node2": ("0000:81:00.0", "0000:82:00.0")}
PARTS, CASES = 6, 120
KILLED, PREEMPTED = 2, 3
PROBE = f'''
"""Notes where and when each case ran."""
import os, time
import numpy
from ttprobe import hookimpl

@hookimpl
def parameters():
    return {{"n": list(range({CASES}))}}

@hookimpl
def setup_tensors(case):
    time.sleep(0.5)
    return numpy.full(4, float(case.n))

@hookimpl
def build_op(tensors):
    return lambda: tensors + tensors

@hookimpl
def reference(tensors):
    return 2 * tensors

@hookimpl
def metrics():
    names = {{"node": "SLURMD_NODENAME", "card": "TT_VISIBLE_DEVICES", "task": "SLURM_ARRAY_TASK_ID"}}
    where = {{name: os.environ[variable] for name, variable in names.items()}}
    return {{**where, "restarts": int(os.environ.get("SLURM_RESTART_COUNT", 0)), "at": time.time()}}
'''


def plug_cards(root: Path, addresses: tuple[str, ...]) -> list[Path]:
    """One node's /dev and /sys. Returns the device files."""
    nodes = [root / f"dev/tenstorrent/{number}" for number in range(len(addresses))]
    for node, address in zip(nodes, addresses, strict=True):
        device = root / "sys/bus/pci/devices" / address
        link = root / f"sys/class/tenstorrent/tenstorrent!{node.name}/device"
        for folder in (device, node.parent, link.parent):
            folder.mkdir(parents=True, exist_ok=True)
        (device / "vendor").write_text("0x1e52\n")
        node.touch()
        link.symlink_to(device)
    return nodes


def install_probe_command(folder: Path) -> None:
    """A `probe` that sees the cards of the node that it runs on, and leaves its process id."""
    script, here = folder / "bin/probe", shlex.quote(str(folder))
    script.parent.mkdir()
    script.write_text(
        f"#!/bin/sh\necho $$ > {here}/task$SLURM_ARRAY_TASK_ID.pid\n"
        f'HOST_PCI_ROOT={here}/$SLURMD_NODENAME exec {shlex.quote(sys.executable)} -m ttprobe "$@"\n'
    )
    script.chmod(0o755)
    for name, first in (("PATH", script.parent), ("PYTHONPATH", TOP / "tests/support/site")):
        os.environ[name] = os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))
    os.environ.update(TTPROBE_STATE=str(folder / "state"), TT_SMI_RESET_COMMAND="false")
    os.environ.pop("TT_VISIBLE_DEVICES", None)


def recorded(part: object = "*") -> list[dict[str, Any]]:
    """Every whole line of a case, read without ttprobe's reader, which would hide a repeat."""
    lines = [line for path in Path("parts").glob(f"{part}.jsonl") for line in path.read_text().splitlines()]
    records = [json.loads(line) for line in lines if line.endswith("}")]
    return [record for record in records if record["type"] == "case"]


def run_array() -> list[str]:
    """The last state of each task."""
    words = [str(PARTS), "parts", "where.py", "--device=host-card", "--compile-ahead=0"]
    job = slurm("sbatch", "--parsable", f"--array=1-{PARTS}", str(TOP / "examples/sweep.sbatch"), *words)

    def states(jobs: str) -> list[str]:
        return slurm("squeue", "-h", "--array", "--states=all", "-j", jobs, "-o", "%T").split()

    wait_until(lambda: min(len(recorded(KILLED)), len(recorded(PREEMPTED))) >= 3, "the first cases")
    os.kill(int(Path(f"task{KILLED}.pid").read_text()), signal.SIGKILL)
    slurm("scontrol", "requeue", f"{job}_{PREEMPTED}")
    wait_until(lambda: states(f"{job}_{KILLED}") == ["FAILED"], "Slurm to notice the kill")
    slurm("scontrol", "requeue", f"{job}_{KILLED}")
    wait_until(lambda: not slurm("squeue", "-h"), "the array to end", 400)
    return states(job)


def record_problems(records: list[dict[str, Any]]) -> list[str]:
    times = Counter(record["params"]["n"] for record in records)
    problems = [f"case {n} is recorded {times[n]} times" for n in range(CASES) if times[n] != 1]
    return problems + [
        f"case {record['params']['n']} is a {record['status']}: {record.get('message')}"
        for record in records
        if record["status"] != "pass"
    ]


def card_problems(records: list[dict[str, Any]]) -> list[str]:
    """Also prints where each start of each task ran."""
    starts = defaultdict(list)
    for where in (record["metrics"] for record in records if record.get("metrics")):
        starts[where["task"], where["restarts"], where["node"], where["card"]].append(where["at"])
    for (task, restarts, node, card), moments in sorted(starts.items()):
        print(f"task {task}, start {restarts + 1}: {len(moments):2} cases on {node}, card {card}")
    problems, shared_nodes = [], set()
    for one, other in itertools.combinations(starts, 2):
        at_once = min(starts[one]) < max(starts[other]) and min(starts[other]) < max(starts[one])
        if at_once and one[2] == other[2]:
            shared_nodes.add(one[2])
            if one[3] == other[3]:
                problems.append(f"tasks {one[0]} and {other[0]} had card {one[3]} of {one[2]} at once")
    problems += [f"{node} never ran two tasks at once" for node in NODES if node not in shared_nodes]
    for task in (KILLED, PREEMPTED):
        if {start[1] for start in starts if start[0] == str(task)} != {0, 1}:
            problems.append(f"task {task} did not run cases both before and after its requeue")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    if not parser.parse_args().isolated:
        if missing := [program for program in PROGRAMS if not shutil.which(program)]:
            parser.error(f"{', '.join(missing)} not found. The top of this file says what to install.")
        if os.geteuid():
            parser.error("it needs root, for a network namespace and for slurmd.")
        os.execvp("unshare", ["unshare", "--net", "--uts", sys.executable, __file__, "--isolated"])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemons are stopped
    folder = Path(tempfile.mkdtemp(prefix="ttprobe-slurm-"))
    folder.chmod(0o755)  # munged insists
    print(f"Working in {folder}, which is kept if anything goes wrong.", flush=True)
    os.chdir(folder)
    Path("where.py").write_text(PROBE)
    install_probe_command(folder)
    with cluster(folder / "slurm", {node: plug_cards(folder / node, cards) for node, cards in NODES.items()}):
        print(slurm("sinfo", "--version"), flush=True)
        states = run_array()
    problems = record_problems(recorded()) + card_problems(recorded())
    if states != ["COMPLETED"] * PARTS:
        problems.append(f"the tasks ended as {', '.join(states)}")
    if (reported := len(slurm("probe", "report", "parts", "--format", "csv").splitlines()) - 1) != CASES:
        problems.append(f"probe report shows {reported} cases")
    print("\n".join(problems) or f"{CASES} cases, each recorded exactly once; no two tasks shared a card")
    if not problems:
        shutil.rmtree(folder)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
