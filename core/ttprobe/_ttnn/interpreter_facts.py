"""A script that prints, as JSON, what an interpreter has installed, without importing any of it.

Its argument maps each distribution to look for to its module. It runs where ttprobe may be absent, so it
uses the standard library alone.
"""

from __future__ import annotations

import json
import platform
import sys
from importlib import metadata, util
from pathlib import Path


def describe(distribution_name: str, module: str) -> dict[str, str | None] | None:
    spec = util.find_spec(module)
    if spec is None or spec.origin is None:  # A bare folder of that name is not the package.
        return None
    folder = Path(spec.origin).resolve().parent
    try:
        distribution = metadata.distribution(distribution_name)
    except metadata.PackageNotFoundError:
        # A module of another name could be anybody's: only metadata shows that it is this distribution's.
        return {"folder": str(folder), "version": "unknown"} if module == distribution_name else None
    facts: dict[str, str | None] = {"folder": str(folder), "version": distribution.version}
    if module == "ttnn" and Path(str(distribution.locate_file(module))).resolve() == folder:
        facts["record"] = distribution.read_text("RECORD")
    return facts


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    found = {name: describe(name, module) for name, module in json.loads(sys.argv[1]).items()}
    facts = {
        "python_version": platform.python_version(),
        "system": platform.system(),
        "packages": {name: package for name, package in found.items() if package},
    }
    print("\n" + json.dumps(facts))
