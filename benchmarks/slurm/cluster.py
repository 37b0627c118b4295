"""A real Slurm on one machine, with all of its files in one folder."""

from __future__ import annotations

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

PROGRAMS = ("unshare", "ip", "mungekey", "munged", "slurmctld", "slurmd", "sbatch")
_SETTINGS = """\
ClusterName=ttprobe
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
GresTypes=tenstorrent
PartitionName=all Nodes=ALL Default=YES
"""


def wait_until(condition: Callable[[], object], what: str, seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.2)


def slurm(*words: str) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@contextmanager
def cluster(folder: Path, cards: Mapping[str, Sequence[Path]]) -> Iterator[None]:
    """`cards` has each node's device files. Call it in new network and UTS namespaces."""
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        raise RuntimeError("Slurm listens on every interface, so it needs a network namespace of its own.")
    socket.sethostname("localhost")
    slurm("ip", "link", "set", "lo", "up")
    slurm("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # glibc resolves nothing with 127.0.0.1 alone
    _configure(folder, cards)
    slurm("mungekey", "--create", f"--keyfile={folder}/munge.key")
    munge_files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
    with ExitStack() as daemons:
        munged = [
            "munged",
            "--foreground",
            *(f"--{flag}={folder}/munge.{e}" for flag, e in munge_files.items()),
        ]
        daemons.enter_context(_daemon(munged, folder / "munged.log"))
        wait_until((folder / "munge.socket").exists, "munged", 30)
        daemons.enter_context(_daemon(["slurmctld", "-D"], folder / "slurmctld.log"))
        for node in cards:
            daemons.enter_context(_daemon(["slurmd", "-D", "-N", node], folder / f"{node}.log"))
        wait_until(lambda: slurm("sinfo", "-h", "-t", "idle", "-o", "%D") == str(len(cards)), "the nodes", 60)
        try:
            yield
        finally:
            slurm("scancel", "--partition=all")
            wait_until(lambda: not slurm("squeue", "-h"), "the jobs to end", 60)


def _configure(folder: Path, cards: Mapping[str, Sequence[Path]]) -> None:
    folder.mkdir()
    nodes, resources = [], []
    for index, (node, files) in enumerate(cards.items()):
        # More CPUs than cards, so that the cards alone limit a node's tasks.
        nodes.append(
            f"NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 Port={6820 + index} "
            f"CPUs={4 * len(files)} Gres=tenstorrent:{len(files)}\n"
        )
        resources += [f"NodeName={node} Name=tenstorrent File={file}\n" for file in files]
    (folder / "slurm.conf").write_text("".join(nodes) + _SETTINGS.format(folder=folder))
    (folder / "gres.conf").write_text("".join(resources))
    for name in [
        name for name in os.environ if name.startswith(("SLURM_", "SBATCH_", "SQUEUE_", "SCANCEL_"))
    ]:
        del os.environ[name]
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")


@contextmanager
def _daemon(command: list[str], log: Path) -> Iterator[None]:
    # In a session of its own, so that it outlives a Ctrl-C for long enough to end the jobs.
    with (
        log.open("w") as stream,
        subprocess.Popen(command, stdout=stream, stderr=stream, start_new_session=True) as process,
    ):
        try:
            yield
        finally:
            process.terminate()
