"""What import-linter cannot see: names in strings, and private attributes of public classes."""

import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def sources(*folders):
    return {path: path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.py")}


def private_attributes(text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Name):
            yield node.id


def test_the_core_names_no_plugins_package():
    packages = "|".join(path.name for path in ROOT.glob("plugins/*/ttprobe_*"))
    assert [path for path, text in sources("core").items() if re.search(packages, text)] == []


def test_the_core_names_no_plugins_device_or_instrument_and_no_op():
    names = "sim|ttsim|wolfpine|mock|guards|sanitizer|watcher|kernel-time|bevpool|matmul|softmax|gelu|topk"
    others = r"\[sim\]|generated/watcher"  # an extra to install, and a folder of ttnn's
    found = {
        path.name: named
        for path, text in sources("core").items()
        if (named := re.findall(rf"\b(?:{names})\b", re.sub(others, "", text), re.IGNORECASE))
    }
    assert found == {}


def test_plugins_and_examples_use_no_private_name_of_the_core():
    bases = [
        "_contract/device.py",
        "_contract/instrument.py",
        "_ttnn/device.py",
        "_ttnn/in_worker/session.py",
    ]
    names = {
        name for base in bases for name in private_attributes((ROOT / "core/ttprobe" / base).read_text())
    }
    private = {name for name in names if re.match("_[a-z]", name)} - {"_ttnn"}  # that one is ttnn's
    assert {"_cluster_descriptor", "_held_at_open"} <= private
    for path, text in sources("plugins", "examples").items():
        assert not re.search(r"\bttprobe(\.tt|\.plugin)?(\._| import _)", text), path
        assert private.isdisjoint(private_attributes(text)), path


WITHOUT_LIBRARIES = """
import sys
sys.modules |= dict.fromkeys("click filelock jinja2 matplotlib psutil tabulate tomli zstandard".split())
import ttprobe._worker.case, ttprobe._worker.main, ttprobe.views
from ttprobe._system.plugins import Plugins
print(Plugins().problems)
"""


def test_a_worker_and_every_plugin_load_in_a_python_without_our_libraries():
    done = subprocess.run([sys.executable, "-c", WITHOUT_LIBRARIES], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")
