"""Lets a worker run in another Python environment, where ttprobe and the probe need not be installed."""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from ttprobe._contract.errors import UsageError


def find_python(given: str | None) -> str:
    """The interpreter that `--python` names: a command, a file, or an environment's folder."""
    if given is None:
        return sys.executable
    path = Path(given).expanduser()
    if found := shutil.which(path / "bin/python" if path.is_dir() else path):
        return os.path.abspath(found)  # not resolved: a virtual environment's python is a link
    raise UsageError(
        f"--python {given}: there is no such interpreter. Give an environment's folder or its bin/python."
    )


def shared_modules_environment(python: str, modules: Iterable[str | None], scratch: Path) -> dict[str, str]:
    """Lends our own packages alone. All of site-packages would shadow the other environment's ttnn."""
    if python == sys.executable:
        return {}
    lent = scratch / "modules"
    lent.mkdir()
    for name in {"ttprobe", "pluggy", *(module.partition(".")[0] for module in modules if module)}:
        spec = importlib.util.find_spec(name)
        if source := spec and next(iter(spec.submodule_search_locations or ()), spec.origin):
            (lent / Path(source).name).symlink_to(source)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(lent), os.environ.get("PYTHONPATH")]))}
