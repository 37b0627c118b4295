"""Finds the user's file and line in what the kernel compiler said."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from ttprobe._system.paths import unlinked

_ERROR = re.compile(r"^(?:.*?Log: )?(\S[^\n]*?):(\d+):\d+: (?:fatal )?error: (.*)", re.MULTILINE)
_PLACE = re.compile(r"(?:^|from |Log: )(/[^\n:]*|<\w+ string>):(\d+)[:,]", re.MULTILINE)
_TTNNS_OWN = re.compile(r"/(?:tt_metal/(?:hw|tt-llk)|sfpi|tt-metal-cache\d*)/")
_MISSING = re.compile(r"([\w./+-]+\.\w+): No such file or directory")
_MOST_PATHS = 3
_UNKNOWN_CONSTANT = re.compile(r"expansion of 'get_named_compile_time_arg_val\(.*?\"(\w+)\"")


def compiler_error(text: str) -> str | None:
    if not (error := _ERROR.search(text)):
        if "linker input file not found" in text:
            return "ttnn cannot compile a kernel with a space in its path. Move it, or use tt.Program"
        return None
    file, line, cause = error[1], error[2], error[3].strip()
    if _TTNNS_OWN.search(file):  # the user's line led here, or a note below names it
        around = [*reversed(_PLACE.findall(text[: error.start(1)])), *_PLACE.findall(text[error.end() :])]
        file, line = next((place for place in around if not _TTNNS_OWN.search(place[0])), (file, line))
    if "__builtin_unreachable" in cause and (unknown := _UNKNOWN_CONSTANT.search(text)):
        cause = f"the program has no constant named {unknown[1]!r}"
    if (missing := _MISSING.fullmatch(cause)) and (paths := _include_paths(Path(missing[1]).name)):
        cause += f". This ttnn has a header of that name as {' and '.join(paths[:_MOST_PATHS])}"
    return f"kernel does not compile: {unlinked(file) if file.startswith('/') else file}:{line}: {cause}"


def _include_paths(name: str) -> list[str]:
    """How a kernel includes each of the loaded ttnn's headers of that name, the kernel API's first."""
    package = os.path.dirname(getattr(sys.modules.get("ttnn"), "__file__", None) or "")
    if not (root := os.environ.get("TT_METAL_RUNTIME_ROOT") or package):
        return []
    api = Path(root, "tt_metal/hw/inc")
    if found := sorted(api.rglob(name)):
        return [f'"{path.relative_to(api)}"' for path in found]
    found = sorted(path for part in ("tt_metal", "ttnn") for path in Path(root, part).rglob(name))
    return [f'"{path.relative_to(root)}"' for path in found]
