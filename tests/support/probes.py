"""Probe sources for the `host` device, and ways to wait on them."""

import contextlib
import os
import select
import textwrap

import psutil

_HEAD = """\
import ctypes, os, signal, subprocess, sys, time
import numpy as np
from ttprobe import Param, Skip, Tolerance, UsageError, Variant, Work, hookimpl

def stall():
    # Tell the test that we are here, if it listens, and never return.
    if os.environ.get("BELL"):
        with open(os.environ["BELL"], "w") as bell:
            bell.write("!")
    while True:
        time.sleep(60)
"""
_HOOKS = {
    "parameters": ("target", "return {'n': [1, 2, 3]}"),
    "cases": ("target", None),
    "requires": ("case, target", None),
    "setup_tensors": ("device, case", "return np.arange(1.0, 9.0)"),
    "build_op": ("device, case, tensors", "return lambda: 2 * tensors"),
    "reference": ("case, tensors", "return 2 * tensors"),
    "metrics": ("case, tensors, variant, output", None),
    "report": ("results", None),
    "estimate": ("case, target", None),
    "as_python": ("case, variant", None),
}


def source(top="", **bodies):
    """A probe that doubles numbers, for n of 1 to 3. A keyword replaces a hook's body; None drops it.

    `cases` takes `given` if its body uses it.
    """
    assert bodies.keys() <= _HOOKS.keys()
    parts = ['"""Doubles."""\n' + _HEAD, textwrap.dedent(top)]
    for hook, (arguments, default) in _HOOKS.items():
        if (body := bodies.get(hook, default)) is not None:
            arguments += ", given" * (hook == "cases" and "given" in body)
            indented = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
            parts.append(f"@hookimpl\ndef {hook}({arguments}):\n{indented}\n")
    return "\n".join(parts)


def at_n(n, statement):
    """A `build_op` body whose call runs `statement` in one case."""
    return f"def call():\n    if case.n == {n}:\n        {statement}\n    return 2 * tensors\nreturn call"


@contextlib.contextmanager
def stalled(cli, *words, env=None):
    """Start a command, and give its process once the probe has reached `stall()`."""
    bell = cli.root / "bell"
    os.mkfifo(bell)
    ear = os.open(bell, os.O_RDWR)
    process = cli.start(*words, env={"BELL": bell, **(env or {})})
    try:
        assert select.select([ear], [], [], 60)[0], "the probe never stalled"
        yield process
    finally:
        os.close(ear)
        bell.unlink()
        if process.returncode is None:
            process.kill()
            process.communicate()


def survivors(cli, seconds=30):
    """The command's processes that are still there once all have had time to end."""
    for _ in range(int(seconds / 0.02)):
        if not (alive := cli.processes()):
            break
        psutil.wait_procs(alive, 0.02)
    return cli.processes()
