"""Is a mistake in a kernel caught, and does the report name its line or its buffer?

    probe run benchmarks/mistakes/sweep.py [mistake=template.no_push]

Nearly every case should be a `fail` or a `hang`, so the exit status is 1. The report gives the score.
"""

import dataclasses
import inspect
import re
import shutil
import string
import types
from pathlib import Path

from planted import MISTAKES

import ttprobe
import ttprobe_setup
from ttprobe import Case, Param, hookimpl
from ttprobe.plugin import cache_dir
from ttprobe_bevpool import kernel as bevpool
from ttprobe_bevpool import pool
from ttprobe_matmul import cmm, cmm_sweep

TEMPLATES = Path(ttprobe_setup.__file__).parent / "templates"
template = types.ModuleType("template")
template.__file__ = str(TEMPLATES / "kernel.py")
exec(string.Template((TEMPLATES / "kernel.py.in").read_text()).substitute(kernels="kernels"), vars(template))


@dataclasses.dataclass
class Host:
    """A probe whose kernels get the mistake, and where it keeps their folder."""

    probe: types.ModuleType
    module: types.ModuleType
    variable: str
    values: dict

    def __post_init__(self):
        self.folder = getattr(self.module, self.variable)

    def call(self, hook, target=None, **arguments):
        offer = self.probe.parameters
        defaults = {name: each.default for name, each in _call(offer, target=target or SMALL).items()}
        return _call(getattr(self.probe, hook), case=Case(defaults | self.values), target=target, **arguments)


class Overlay:
    """Stands for the kernels' folder. A kernel that the mistake does not touch stays compiled."""

    def __init__(self, folder, name):
        mistake, self.folder = MISTAKES[name], folder
        self.changed, self.file = cache_dir() / "mistakes" / name, mistake.file
        shutil.copytree(folder, self.changed, dirs_exist_ok=True)
        text = (folder / mistake.file).read_text()
        assert text.count(mistake.old) == 1, f"{mistake.old!r} is not once in {mistake.file}"
        (self.changed / mistake.file).write_text(text.replace(mistake.old, mistake.new))

    def __truediv__(self, name):
        is_touched = name == self.file or self.file.endswith(".hpp")
        return (self.changed if is_touched else self.folder) / name


SMALL = ttprobe.Target("blackhole", (2, 2), 8, True, 1 << 20)
HOSTS = {
    "template": Host(template, template, "KERNELS", {"tiles": 6, "depth": 2}),
    "cmm": Host(cmm_sweep, cmm, "_KERNELS", {"cfgs": "2x2", "lib": False}),
    "bevpool": Host(bevpool, pool, "_KERNELS", {"lib": False}),
}


def _call(hook, **arguments):
    return hook(**{name: arguments[name] for name in inspect.signature(hook).parameters})


def _host(case):
    return HOSTS[case.mistake.partition(".")[0]]


@hookimpl
def parameters():
    names = [*HOSTS, *MISTAKES]
    return {"mistake": Param(names, "a kernel's name alone plants none", names)}


@hookimpl
def requires(case, target):
    return _host(case).call("requires", target)


@hookimpl
def setup_tensors(device, case):
    host = _host(case)
    setattr(
        host.module,
        host.variable,
        Overlay(host.folder, case.mistake) if case.mistake in MISTAKES else host.folder,
    )
    return host.call("setup_tensors", device=device)


@hookimpl
def build_op(device, case, tensors):
    built = _host(case).call("build_op", device=device, tensors=tensors)
    return next(iter(built.values())) if isinstance(built, dict) else built


@hookimpl
def reference(case, tensors):
    return _host(case).call("reference", tensors=tensors)


def _is_named(name, record):
    """Only the first hazard counts, since that is the one in the message."""
    mistake = MISTAKES[name]
    text = (HOSTS[name.partition(".")[0]].folder / mistake.file).read_text()
    line = text[: text.index(mistake.old)].count("\n") + 1
    said = "".join(hazard["message"] for hazard in record.get("hazards", [])[:1])
    return any(
        re.search(rf"\b{re.escape(each)}\b", said)
        for each in (f"{mistake.file}:{line}", mistake.buffer)
        if each
    )


@hookimpl
def report(results):
    rows = []
    for record in results:
        if (name := record["params"]["mistake"]) in MISTAKES:
            is_caught = record["status"] in ("fail", "hang")
            outcome = "caught" if is_caught else "harmless" if MISTAKES[name].harmless else "MISSED"
            kind = next((hazard["kind"] for hazard in record.get("hazards", [])), "")
            rows.append({"mistake": name, "outcome": outcome, "by": kind, "named": _is_named(name, record)})
    counts = {each: sum(row["outcome"] == each for row in rows) for each in ("caught", "harmless", "MISSED")}
    finding = (
        f"Of {len(rows)} mistakes, {counts['caught']} were caught, {counts['harmless']} are harmless and "
        f"{counts['MISSED']} were missed. "
        f"{sum(row['named'] for row in rows)} reports name the line or the buffer."
    )
    return {"findings": [finding], "tables": [{"title": "Mistakes", "rows": rows}]}
