"""Tells ttnn where a kernel's source is: in a file, or in a string."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import linecache
import os
import re
from pathlib import Path
from typing import Any

import ttnn

from ttprobe._contract.errors import suggest
from ttprobe._system.paths import is_one_word, kernel_links_dir
from ttprobe._system.source_files import quoted_includes

_CODE = re.compile(r"\S\s*\n\s*\S|#\s*include\b|\bvoid\s+\w+\s*\(")


def _source_arguments(source: str | os.PathLike[str], role: str, caller: str) -> dict[str, Any]:
    """For `ttnn.KernelDescriptor`. `caller` is the Python file that gave the source."""
    if not (isinstance(source, str) and _CODE.search(source)):
        return {"kernel_source": _compilable_path(source)}
    return _string_arguments(source.removeprefix("\ufeff"), role, os.path.abspath(caller))


@functools.lru_cache(maxsize=256)
def _string_arguments(source: str, role: str, caller: str) -> dict[str, Any]:
    script = "".join(linecache.getlines(caller))
    line, file = 1, f"<{role} string>"
    if script.count(source) == 1:
        line, file = script.count("\n", 0, script.index(source)) + 1, caller
    arguments = {
        "kernel_source": f"#line {line} {json.dumps(file, ensure_ascii=False)}\n{source}\n",
        "source_type": ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
    }
    folder = Path(caller).parent
    if any(os.path.isfile(folder / name) for name in quoted_includes(source)):
        return {**arguments, "compiler_include_paths": [_compilable_folder(folder)]}
    return arguments


def _compilable_path(source: str | os.PathLike[str]) -> str:
    path = Path(os.path.abspath(source))
    if not os.path.isfile(path):
        beside = [file.name for file in path.parent.glob("*.cpp")]
        mend = suggest(path.name, beside) if beside else "Anchor its path at Path(__file__).parent."
        raise FileNotFoundError(f"There is no kernel at {path}. {mend}")
    if not is_one_word(path.name):
        raise ValueError(f"ttnn cannot compile a kernel named {path.name!r}. Keep to letters, digits and _.")
    return str(_compilable_folder(path.parent) / path.name)


def _compilable_folder(folder: Path) -> Path:
    """ttnn puts a path on the compiler's command line unquoted, so a space in it breaks the build."""
    if is_one_word(folder):
        return folder
    # The same link on every run, since the kernel cache's key holds the path.
    link = kernel_links_dir() / hashlib.sha256(bytes(folder)).hexdigest()[:12]
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(folder)
    return link
