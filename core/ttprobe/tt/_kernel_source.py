"""Tells ttnn where a kernel's source is: in a file, or in a string."""

from __future__ import annotations

import functools
import json
import linecache
import os
import re
from pathlib import Path
from typing import Any

import ttnn

from ttprobe._system.source_files import quoted_includes
from ttprobe.tt._kernel_path import _compilable_folder, _compilable_path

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
    headers = [folder / name for name in quoted_includes(source) if os.path.isfile(folder / name)]
    for header in headers:
        header.open("rb").close()  # a worker notes the kernel files that are opened, for --resume
    return {**arguments, "compiler_include_paths": [_compilable_folder(folder)]} if headers else arguments
