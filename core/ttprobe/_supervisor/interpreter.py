"""The Python that a worker runs in, where ttprobe and the probe need not be installed, and its variables."""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from ttprobe._contract.errors import UsageError

# With -c the working directory leads sys.path, where a user's file could shadow any module.
_START = (
    "import sys; sys.path[:] = filter(None, sys.path); import runpy; "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
)


def module_command(python: str, module: str, *arguments: str) -> list[str]:
    return [python, "-u", "-c", _START, module, *arguments]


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


def worker_environment(changes: Mapping[str, str | None]) -> dict[str, str]:
    """Ours with those changes, in which None removes a variable. It is for any process that may load ttnn."""
    # ttnn starts MPI, whose TCP transport listens on every interface. A process alone has no use for it.
    # torch's threads would spin after each of its ops, on the CPUs that compile and simulate.
    environment = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ, **changes, "OMPI_MCA_btl": "self"}
    return {name: value for name, value in environment.items() if value is not None}


def shared_modules_environment(python: str, modules: Iterable[str | None], scratch: Path) -> dict[str, str]:
    """Lends our own packages alone. All of site-packages would shadow the other environment's ttnn."""
    if python == sys.executable:
        return {}
    lent = scratch / "modules"
    lent.mkdir()
    packages = {module.partition(".")[0] for module in modules if module and not os.path.isabs(module)}
    for name in {"ttprobe", "pluggy", *packages}:
        spec = importlib.util.find_spec(name)
        if source := spec and next(iter(spec.submodule_search_locations or ()), spec.origin):
            (lent / Path(source).name).symlink_to(source)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(lent), os.environ.get("PYTHONPATH")]))}
