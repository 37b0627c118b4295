"""What this ttnn's compute kernels may call. Its headers tell, where a source build's version may not."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path

import ttnn

from ttprobe._ttnn.install import own_root

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)


def has_compute_api(name: str) -> bool:
    """Whether the code of the headers in `api/compute` has that name. Comments do not count."""
    return name.encode() in _names()


@functools.cache
def _names() -> frozenset[bytes]:
    root = os.environ.get("TT_METAL_RUNTIME_ROOT") or own_root(Path(ttnn.__file__).resolve().parent)
    folder = Path(root, "tt_metal/hw/inc/api/compute")
    if not (headers := list(folder.rglob("*.h"))):
        raise FileNotFoundError(f"This ttnn has no headers in {folder}.")
    code = b"\n".join(_COMMENT.sub(b"", header.read_bytes()) for header in headers)
    return frozenset(re.findall(rb"\w+", code))
