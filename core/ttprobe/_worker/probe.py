"""Imports one probe, and calls its hooks and no other's."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ttprobe._contract.errors import ContractError
from ttprobe._contract.hooks import ProbeHooks, hooks_of
from ttprobe._contract.nouns import Case, Skip
from ttprobe._contract.plain import plain
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.records import Params
from ttprobe._system.discovery import probe_root


class Probe:
    def __init__(self, ref: ProbeRef) -> None:
        self.ref = ref
        self.root = probe_root(ref)
        module = _import_file(Path(ref.file)) if ref.file else _import_module(ref.module or "")
        self.hooks = hooks_of(module, ProbeHooks)
        for required in ("setup_tensors", "build_op"):
            if required not in self.hooks:
                raise ContractError(f"It has no {required}() hook. Add one, marked @hookimpl.")

    def takes(self, hook: str, argument: str) -> bool:
        return hook in self.hooks and any(
            argument in each.argnames for each in self.hooks[hook].get_hookimpls()
        )

    def call(self, hook: str, **arguments: Any) -> Any:
        return self.hooks[hook](**arguments) if hook in self.hooks else None

    def plain_answer(self, hook: str, case: Params, **arguments: Any) -> Any:
        try:
            return plain(self.call(hook, case=Case(case), **arguments))
        except Skip:
            return None


def _import_module(name: str) -> ModuleType:
    if not name:
        raise ContractError("Its entry point names no module. Write one after the `=`.")
    if ":" in name:
        raise ContractError(
            f"Its entry point must name a module. Write {name.partition(':')[0]!r}, without the colon."
        )
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    """As `python file.py` would run it, except that its `__main__` block stays out."""
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.parent))
    if sys.pycache_prefix is None:
        sys.dont_write_bytecode = True  # no __pycache__ in the user's folder
    name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "_ttprobe_file"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
