"""Tells a script from a probe, without running it."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

_OF_A_PROBE = {"hookimpl", "setup_tensors", "build_op"}


def is_script(target: str) -> bool:
    """A test's name, or a file that neither has hooks nor borrows them."""
    file, is_test, _ = target.partition("::")
    return file.endswith(".py") and (bool(is_test) or not _may_have_hooks(Path(file).expanduser(), set()))


def _may_have_hooks(path: Path, seen: set[Path]) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return True  # `probe run` says what is wrong with it
    if any(getattr(node, field, None) in _OF_A_PROBE for node in nodes for field in ("id", "attr", "name")):
        return True
    seen.add(path)
    stars = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"]
    for module in filter(None, (node.module for node in stars)):
        lender = next(_files_of(module, path.parent), None)
        if module.startswith("ttprobe_") or (lender and lender not in seen and _may_have_hooks(lender, seen)):
            return True
    return False


def _files_of(module: str, beside: Path) -> Iterator[Path]:
    """Importing its package to ask would import ttnn."""
    for folder in (str(beside), *sys.path):
        stem = Path(folder, *module.split("."))
        yield from filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py")))
