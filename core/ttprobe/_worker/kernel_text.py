"""Tells from a compute kernel's source whether it does plain arithmetic, whose error is known."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ttprobe._measure.verdict.arithmetic import Kind
from ttprobe._system.source_files import quoted_includes

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_API_HEADER = re.compile(r"api/|compute_kernel_api")
_VECTOR_CODE = re.compile(r"sfp[iu]|llk_math|\bTTI?_[A-Z]+\(", re.IGNORECASE)
_TILE_CALL = re.compile(r"\b(\w+?)_(?:tiles?|block)(?:_bcast\w*)?\s*(?:<[^;(){}]*>\s*)?\(")
_KINDS: dict[str, Kind] = {"matmul": "matmul", "reduce": "sum", "mul": "multiply", "add": "add"}
_MOVES = ("copy", "pack", "get", "read", "transpose", "tilize", "untilize", "fast_tilize", "unpack")


def text_of_kernel(kernel: Any) -> str | None:
    """Its code, with its defines and its own headers. None if some of that cannot be found."""
    folders = [Path(folder) for folder in getattr(kernel, "compiler_include_paths", ())]
    source = str(kernel.kernel_source)
    texts = [f"{name} {value}" for name, value in kernel.defines]
    waiting = [source if kernel.source_type.name == "SOURCE_CODE" else f'#include "{source}"']
    folders.append(Path())
    seen = set()
    while waiting:
        texts.append(_COMMENT.sub("", waiting.pop()))
        for name in quoted_includes(texts[-1]):
            if _API_HEADER.match(name) or name in seen:
                continue
            seen.add(name)
            if not (file := next((folder / name for folder in folders if (folder / name).is_file()), None)):
                return None
            folders.insert(0, file.parent)
            waiting.append(file.read_text(encoding="utf-8-sig", errors="replace"))
    return "\n".join(texts)


def calls_of_kernel(text: str) -> set[str]:
    """What it does to tiles, such as `mul`, apart from moving them."""
    return {name for name in _TILE_CALL.findall(text) if not name.startswith(_MOVES)}


def kind_of_kernel(text: str | None) -> Kind | None:
    if text is None or _VECTOR_CODE.search(text):
        return None
    calls = calls_of_kernel(text)
    if calls == {"sub"}:
        return "subtract"
    if not calls <= _KINDS.keys():
        return None
    return next((kind for name, kind in _KINDS.items() if name in calls), None)
