"""Tells whether a script that raised had anything left to run that could be an op."""

from __future__ import annotations

import ast
import linecache
import os
import re
import traceback
from collections.abc import Iterator

_NO_OP = re.compile(
    r"(print|log(ger|ging)?\.\w+|(\w+\.)*(close_\w*device|CloseDevices?|synchronize_device|deallocate))$"
)


def was_at_its_end(error: BaseException) -> bool:
    """False if any of the user's functions that it passed through might have gone on to an op."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if os.path.isfile(each.filename) and not _is_a_librarys(each.filename)]
    return not any(_may_be_an_op(node) for frame in own for node in _left_to_run(frame))


def _is_a_librarys(file: str) -> bool:
    return file.startswith((os.path.dirname(os.__file__), os.path.dirname(__file__))) or "-packages/" in file


def _left_to_run(frame: traceback.FrameSummary) -> list[ast.AST]:
    left: list[ast.AST] = []
    node: ast.AST = ast.parse("".join(linecache.getlines(frame.filename)))
    while found := next(_steps_towards(node, frame.lineno or 0), None):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            left = []  # what follows a definition is its caller's matter
        elif isinstance(node, (ast.For, ast.AsyncFor, ast.While)):
            left.append(node)
        elif isinstance(node, ast.Try):
            left += node.orelse
        node, later = found
        left += later
    return [each for statement in left for each in ast.walk(statement)]


def _steps_towards(node: ast.AST, line: int) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    """The statement within the node that holds the line, and those that follow it in its block."""
    for _, block in ast.iter_fields(node):
        for index, each in enumerate(block if isinstance(block, list) else ()):
            if isinstance(each, ast.stmt) and each.lineno <= line <= (each.end_lineno or line):
                yield each, block[index + 1 :]
            elif isinstance(each, (ast.ExceptHandler, ast.match_case)):
                yield from _steps_towards(each, line)


def _may_be_an_op(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return not _NO_OP.match(ast.unparse(node.func))
    return isinstance(node, (ast.BinOp, ast.AugAssign, ast.Subscript))
