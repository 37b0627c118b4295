import os
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SECONDS = 900


def pytest_collection_modifyitems(items):
    for item in items:
        if HERE in item.path.parents:
            item.add_marker(pytest.mark.device)


def _runner(cli):
    cli.environment["PYTHONPATH"] += f"{os.pathsep}{HERE / 'site'}"

    def run(name, *words, device="sim:2x2", env=None):
        """`name` is an installed probe, a file in the working directory, or one in probes/."""
        path = HERE / "probes" / name
        return cli(
            "run", path if path.is_file() else name, *words, "--device", device, env=env, timeout=SECONDS
        )

    return run


@pytest.fixture
def run(probe):
    return _runner(probe)


@pytest.fixture(scope="module")
def module_run(module_probe):
    return _runner(module_probe)
