"""Finds probes, by entry point or by file, without importing any."""

from __future__ import annotations

import ast
import fnmatch
import functools
import importlib.machinery
import importlib.metadata
import importlib.util
import os
import re
import sys
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from ttprobe._contract.errors import UsageError, suggest
from ttprobe._contract.probe_ref import ProbeRef

PROBE_GROUP = "ttprobe.probes"
PLUGIN_GROUP = "ttprobe.plugins"


@dataclass(frozen=True)
class Entry:
    """An entry point, with the distribution that declares it."""

    name: str
    module: str
    package: str
    version: str
    group: str

    @property
    def label(self) -> str:
        return f"The plugin {self.name!r}" + (f" of package {self.package}" if self.package else "")


def docstring_of(probe: ProbeRef) -> str:
    source = probe.file or locate_module(probe.module or "")
    return _read_docstring(source) if source else ""


def entry_points(*groups: str) -> list[Entry]:
    """Each call reads every installed distribution, so ask for all the groups that you need at once."""
    entries: list[Entry] = []
    seen: set[str] = set()
    for distribution in importlib.metadata.distributions():
        declared = _read(distribution, "entry_points.txt")
        if not any(group in declared for group in groups):
            continue
        # Parsing whole METADATA files would be most of the time of `probe list`.
        header = _read(distribution, "METADATA") or _read(distribution, "PKG-INFO")
        package, version = (_header_field(header, field) for field in ("Name", "Version"))
        if (normalised := re.sub(r"[-_.]+", "-", package).lower()) in seen:
            continue
        seen.add(normalised)
        entries += [
            Entry(name, module, package, version, group)
            for group, name, module in _declarations(declared)
            if group in groups
        ]
    return entries


def plugin_files() -> list[Entry]:
    """Those that TTPROBE_PLUGINS lists, which need no package."""
    names = filter(None, os.environ.get("TTPROBE_PLUGINS", "").split(os.pathsep))
    paths = dict.fromkeys(os.path.abspath(os.path.expanduser(name.strip())) for name in names)
    return [Entry(path, path, "", "", PLUGIN_GROUP) for path in paths]


def import_plugin(module: str) -> ModuleType:
    """An installed module, or a file by its absolute path."""
    if not os.path.isabs(module):
        return importlib.import_module(module)
    if module not in sys.modules:
        loaded = sys.modules[module] = ModuleType(module)
        try:
            loaded.__file__ = module
            exec(compile(Path(module).read_bytes(), module, "exec", dont_inherit=True), vars(loaded))
        except BaseException:
            del sys.modules[module]
            raise
    return sys.modules[module]


def _read(distribution: importlib.metadata.Distribution, name: str) -> str:
    try:
        return distribution.read_text(name) or ""
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")


def _declarations(text: str) -> Iterator[tuple[str, str, str]]:
    """Group, name and value. The standard parser raises on one bad line, which would hide every probe."""
    group = ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            group = line.strip("[] ")
        elif line and not line.startswith("#"):
            name, _, value = line.partition("=")
            yield group, name.strip(), value.strip()


def installed_probes(entries: list[Entry] | None = None) -> tuple[list[ProbeRef], list[str]]:
    """The registered probes by id, and a message for each claim on an id that is already taken."""
    probes: dict[str, ProbeRef] = {}
    clashes = []
    entries = entry_points(PROBE_GROUP) if entries is None else entries
    for entry in sorted(entries, key=lambda entry: (entry.package != "ttprobe", entry.package)):
        if entry.group != PROBE_GROUP:
            continue
        if owner := probes.get(entry.name):
            clashes.append(
                f"Package {entry.package} claims the probe id {entry.name!r}, which {owner.package} already "
                f"has. Rename the entry point in {entry.package}, or uninstall one of them."
            )
        else:
            probes[entry.name] = ProbeRef(entry.name, entry.module, None, entry.package, entry.version)
    return [probes[name] for name in sorted(probes)], clashes


def select_probes(pattern: str, installed: list[ProbeRef]) -> list[ProbeRef]:
    """The probes that an id, a glob or the path of a .py file names."""
    if exact := [probe for probe in installed if probe.id == pattern]:
        return exact
    if pattern.endswith(".py"):
        return [_file_probe(Path(pattern).expanduser())]
    if matches := [p for p in installed if fnmatch.fnmatchcase(p.id.casefold(), pattern.casefold())]:
        return matches
    if Path(f"{pattern}.py").is_file():
        raise UsageError(f"There is no probe {pattern!r}. Did you mean the file {pattern}.py?")
    if pattern.casefold().endswith(".py"):
        raise UsageError(f"A probe's file must end in .py, in lower case. Rename {pattern}.")
    ids = [probe.id for probe in installed]
    by_last_part = [name for name in ids if name.rpartition(".")[2] == pattern]
    advice = f"Did you mean {by_last_part[0]!r}?" if by_last_part else suggest(pattern, ids)
    raise UsageError(f"There is no probe {pattern!r}. {advice}")


def the_only(probes: list[ProbeRef], pattern: str) -> ProbeRef:
    if len(probes) > 1:
        ids = ", ".join(probe.id for probe in probes[:5])
        raise UsageError(f"{pattern!r} names {len(probes)} probes. Name one: {ids}.")
    return probes[0]


def _file_probe(path: Path) -> ProbeRef:
    if not path.is_file():
        siblings = [str(sibling) for sibling in path.parent.glob("*.py")]
        raise UsageError(
            f"There is no file {path}. {suggest(str(path), siblings) if siblings else ''}".strip()
        )
    return ProbeRef(path.name, file=str(path.resolve()))


def locate_module(name: str) -> str | None:
    """A module's source file. `importlib.util.find_spec` would import its parents, and so torch."""
    if os.path.isabs(name):
        return name
    spec = _find_spec(name)
    return spec.origin if spec else None


@functools.cache
def _find_spec(name: str) -> importlib.machinery.ModuleSpec | None:
    parent, _, leaf = name.rpartition(".")
    try:
        if not parent:
            return importlib.util.find_spec(name)
        folders = getattr(_find_spec(parent), "submodule_search_locations", None)
        return importlib.machinery.PathFinder.find_spec(leaf, list(folders)) if folders else None
    except (ImportError, ValueError):
        return None


def _header_field(header: str, field: str) -> str:
    found = re.search(rf"^{field}: *(\S+)", header, re.MULTILINE)
    return found[1] if found else "unknown"


def _read_docstring(path: str) -> str:
    before_code = (tokenize.ENCODING, tokenize.COMMENT, tokenize.NL)
    try:
        with open(path, "rb") as source:
            first = next(
                token for token in tokenize.tokenize(source.readline) if token.type not in before_code
            )
        return str(ast.literal_eval(first.string)).strip() if first.type == tokenize.STRING else ""
    except (OSError, SyntaxError, ValueError, tokenize.TokenError):
        return ""


def probe_root(probe: ProbeRef) -> Path | None:
    """The folder of a probe's own files: a file's folder, or that of its top-level package."""
    if probe.file:
        return Path(probe.file).parent
    spec = _find_spec((probe.module or "").partition(".")[0])
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin).parent if spec and spec.origin else None
