"""Writes choices as a tuned module, and as edits."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources

from ttprobe_ops.layout import INDENT, docstring, lines, literal
from ttprobe_ops.model.phases import Called
from ttprobe_ops.model.tuning.orders import Changes, Placement, Trial

_TABLE = "CHOICES: dict[tuple[str, str, str, str], Any] = {"
_RESHARDS = {
    "reshard_input": "before it, on each input that is no weight: x = ttnn.to_memory_config(x, {})",
    "reshard_output": "after it: y = ttnn.to_memory_config(y, {})",
}


@dataclass(frozen=True)
class Site:
    """The calls that share a key."""

    key: str
    name: str
    source: str
    layer: str
    calls: int

    @property
    def call(self) -> str:
        return str(json.loads(self.key)[2].rpartition(" #")[0])


@dataclass(frozen=True)
class Choice:
    site: Site
    written: Trial
    chosen: Trial

    @property
    def gain(self) -> float:
        return (self.written.time or 0) / (self.chosen.time or 1)


def sites_of(calls: Sequence[Called]) -> dict[str, Site]:
    counts, found = Counter(call.label for call in calls), dict[str, Site]()
    for call in calls:
        if call.label and call.label not in found:
            found[call.label] = Site(call.label, *call.site, " > ".join(call.path), counts[call.label])
    return found


def module_text(placement: Placement, choices: list[Choice], *about: str) -> str:
    template = resources.files(__package__).joinpath("tuned.py").read_text("utf-8").partition("\n")[2]
    before, _, after = template.partition(f"{_TABLE}}}")
    chosen, entries = {choice.site.key: choice for choice in choices}, []
    for key, choice in chosen.items():
        entries.append(f"\n{INDENT}# {choice.gain:.2f} times as fast alone")
        entries.append(_entry(key, choice.chosen.changes | placement.get(key, {})))
    if rest := [_entry(key, changes) for key, changes in placement.items() if key not in chosen]:
        entries += [f"\n{INDENT}# The rest only say where an output goes.", *rest]
    return "".join([docstring(*about), "\n", before, _TABLE, *entries, "\n}", after])


def _entry(key: str, changes: Changes) -> str:
    *head, last = lines(f"({', '.join(map(literal, json.loads(key)))})", depth=1)
    members = ", ".join(f"{literal(name)}: {code}" for name, code in changes.items())
    first, *rest = lines(f"{{{members}}}", f"{last.strip()}: lambda: ", 1)
    return "\n".join(["", *head, first, *rest]) + ","


def edits(sites: dict[str, Site], placement: Placement, choices: list[Choice]) -> Iterator[str]:
    """In the order of the script's lines. A placement that all of a line's calls share is said once."""
    chosen = {choice.site.key: choice for choice in choices}
    by_line: dict[tuple[str, int, str], list[Site]] = defaultdict(list)
    for site in sites.values():
        file, _, number = site.source.rpartition(":")
        by_line[file, int(number), site.name].append(site)
    for _, own in sorted(by_line.items()):
        first, *others = (placement.get(site.key, {}) for site in own)
        shared = first if "memory_config" in first and all(other == first for other in others) else {}
        yield from (f"{own[0].source}, {own[0].name}: {name}={code}" for name, code in shared.items())
        for site in own:
            choice = chosen.get(site.key)
            changes = (choice.chosen.changes if choice else {}) | placement.get(site.key, {})
            if changes := {name: code for name, code in changes.items() if shared.get(name) != code}:
                gain = f" {choice.gain:.2f} times as fast with" if choice else ""
                layer = f" in {site.layer}" if site.layer else ""
                yield f"{site.source}{layer}, {site.call}, {site.calls}x:{gain}"
                yield from (INDENT + _edit(name, code) for name, code in changes.items())


def _edit(name: str, code: str) -> str:
    return _RESHARDS[name].format(code) if name in _RESHARDS else f"{name}={code},"
