"""The matmuls of a probe that `probe capture` wrote, in its order."""

from __future__ import annotations

import ast
from dataclasses import fields
from pathlib import Path
from typing import Any

from ttprobe import UsageError
from ttprobe_matmul.space.model_call import ModelCall, Unusable
from ttprobe_matmul.space.nouns import Matmul
from ttprobe_matmul.space.profile import Entry

_FIELDS = {field.name for field in fields(Matmul)}


def read(path: Path) -> list[Entry]:
    """It is not run: each case's `tune` states its matmul."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError) as error:
        raise UsageError(f"profile={path} cannot be read as a captured probe: {error}.") from None
    entries = [
        Entry(_call(function.name, str(keyword.value.value)), rows=[function.lineno])
        for function in tree.body
        if isinstance(function, ast.FunctionDef)
        for decorator in function.decorator_list
        for keyword in getattr(decorator, "keywords", ())
        if keyword.arg == "tune" and isinstance(keyword.value, ast.Constant) and keyword.value.value
    ]
    if not entries:
        raise UsageError(f"profile={path} has no matmul to tune. Give a probe that `probe capture` wrote.")
    return entries


def _call(case: str, words: str) -> ModelCall | Unusable:
    matmul = matmul_of(words)
    return ModelCall(matmul, captured=case) if matmul else Unusable("its `tune` lacks m, k or n")


def matmul_of(words: str) -> Matmul | None:
    pairs = (word.partition("=")[::2] for word in words.split())
    values: dict[str, Any] = {
        name: int(text) if text.isdecimal() else {"yes": True, "no": False}.get(text, text)
        for name, text in pairs
        if name in _FIELDS
    }
    usual = {"out_dtype": values.get("a_dtype", "bfloat16")}
    return Matmul(**{**usual, **values}) if values.keys() >= set("mkn") else None
