"""The Slurm recipe's own lines. benchmarks/slurm/requeue.py runs it on a real Slurm."""

import os
import subprocess

from authors.pages import ROOT
from ttprobe._cli.run import command


def task(folder, *words, number):
    (folder / "probe").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (folder / "probe").chmod(0o755)
    environment = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "SLURM_ARRAY_TASK_ID": number}
    recipe = ["bash", ROOT / "examples/sweep.sbatch", *words]
    return subprocess.run(recipe, env=environment, cwd=folder, capture_output=True, text=True)


def test_a_task_resumes_its_own_part_on_a_free_card(tmp_path):
    run, *words = task(tmp_path, "8", "my parts", "*", "--case", "a=1 b=2", number="3").stdout.splitlines()
    given = command.make_context(run, list(words)).params
    assert (run, given["device"], given["resume"]) == ("run", "card", True)
    assert (str(given["out"]), given["shard"]) == ("my parts/3.jsonl", (3, 8))
    assert words[-3:] == ["*", "--case", "a=1 b=2"]


def test_a_job_that_is_no_array_is_told_how_to_be_one(tmp_path):
    done = task(tmp_path, "8", "parts", "team.*", number="")
    assert (done.returncode, done.stdout, "--array=1-N" in done.stderr) == (2, "", True)
