"""Finds the user's file and line in what the kernel compiler said."""

from __future__ import annotations

import re

from ttprobe._system.paths import unlinked

_ERROR = re.compile(r"^(?:.*?Log: )?(\S[^\n]*?):(\d+):\d+: (?:fatal )?error: (.*)", re.MULTILINE)
_PLACE = re.compile(r"(?:^|from |Log: )(/[^\n:]*|<\w+ string>):(\d+)[:,]", re.MULTILINE)
_TTNNS_OWN = re.compile(r"/(?:tt_metal/(?:hw|tt-llk)|sfpi|tt-metal-cache\d*)/")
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
    return f"kernel does not compile: {unlinked(file) if file.startswith('/') else file}:{line}: {cause}"
