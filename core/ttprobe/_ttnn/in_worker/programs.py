"""Watches what `ttnn.generic_op` launches: which files it is made of, and what the program cache overlooks.

The cache's key holds neither the lengths of each core's runtime arguments nor the include paths. A hit with
a longer list corrupts memory, and one with other paths runs the other kernel.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ttnn

from ttprobe._contract.errors import ContractError
from ttprobe._system.source_files import USED, headers_of

COUNTS_DEFINE = "TTPROBE_ARGUMENT_COUNTS"
"""`tt.Program` carries the lengths in it, so that they are part of the key outside a probe too."""


class _Overlooked(NamedTuple):
    lengths: tuple[int, ...]
    folders: tuple[tuple[Path, ...], ...]


_Key = tuple[tuple[str, int], ...]

_launch = ttnn.generic_op.function
_cached: dict[_Key, list[_Overlooked]] = {}
"""The first of each list has ttnn's own key."""
_calls: list[dict[_Key, _Overlooked]] = []


def watch() -> None:
    ttnn.generic_op.function = _watched


@contextlib.contextmanager
def of_one_call() -> Iterator[None]:
    """Only a probe makes two variants share a cache. One call's launches will share it in any script."""
    _calls.append({})
    try:
        yield
    finally:
        _calls.pop()


@contextlib.contextmanager
def at_no_cost() -> Iterator[None]:
    """Around launches that were seen before, whose host time counts."""
    if all(len(alike) == 1 for alike in _cached.values()):
        ttnn.generic_op.function = _launch
    try:
        yield
    finally:
        watch()


@functools.wraps(_launch)
def _watched(*args: Any, **kwargs: Any) -> Any:
    placed = list(_programs([*args, *kwargs.values()]))
    kernels = [kernel for _, program in placed for kernel in program.kernels]
    key = tuple((chips, ttnn.compute_program_descriptor_hash(program)) for chips, program in placed)
    own = _Overlooked(
        tuple(length for kernel in kernels for length in _lengths(kernel)),
        tuple(tuple(kernel.compiler_include_paths) for kernel in kernels),
    )
    if _calls:
        _refuse_a_clash(_calls[-1].setdefault(key, own), own)
    if own not in (alike := _cached.setdefault(key, [])):
        alike.append(own)
        for kernel in kernels:
            _note_headers(kernel)
    if not (number := alike.index(own)):
        return _launch(*args, **kwargs)
    program = placed[0][1]
    given, program.custom_program_hash = program.custom_program_hash, hash((key, number)) % 2**64
    try:
        return _launch(*args, **kwargs)
    finally:
        program.custom_program_hash = given


def _programs(arguments: list[Any]) -> Iterator[tuple[str, Any]]:
    for argument in arguments:
        if isinstance(argument, ttnn.ProgramDescriptor):
            yield "", argument
        elif isinstance(argument, ttnn.MeshProgramDescriptor):
            yield from ((str(chips), program) for chips, program in argument)


def _lengths(kernel: Any) -> Iterator[int]:
    yield len(kernel.common_runtime_args)  # a custom_program_hash leaves these out too
    if any(name == COUNTS_DEFINE for name, _ in kernel.defines):
        return
    arguments = kernel.runtime_args
    for core in ttnn.corerange_to_cores(kernel.core_ranges) if len(arguments) else ():
        try:
            yield len(arguments[core.x][core.y])
        except (IndexError, RuntimeError):  # that core has none
            yield 0


def _refuse_a_clash(first: _Overlooked, later: _Overlooked) -> None:
    grown = [pair for pair in zip(first.lengths, later.lengths, strict=False) if pair[0] < pair[1]]
    if grown:
        raise ContractError(
            f"The call launches one program with {grown[0][0]} runtime argument(s) on a core, and then with "
            f"{grown[0][1]}. generic_op's program cache takes them for the same, and corrupts memory. Pad "
            "the lists to one length, or put the length in a define, as tt.Program does."
        )
    if first.folders != later.folders:
        raise ContractError(
            "The call launches one program with two lists of compiler_include_paths. generic_op's program "
            "cache takes them for the same, and runs the first twice. Give each a define of its own."
        )


def _note_headers(kernel: Any) -> None:
    """ttnn's logs name a kernel's file, and none of its headers."""
    folders, source = list(kernel.compiler_include_paths), kernel.kernel_source
    if kernel.source_type.name != "SOURCE_CODE":
        places = Path(source), Path(os.environ.get("TT_METAL_KERNEL_PATH", ""), source)
        if not (file := next(filter(os.path.isfile, places), None)):
            source = ""  # one of ttnn's own, which a define may give a header
        else:
            folders.insert(0, file.parent)
            source = file.read_text(encoding="utf-8-sig", errors="replace")
    by_macro = "".join(f"\n#include {value}" for _, value in kernel.defines)
    for header in headers_of(source + by_macro, folders):
        sys.audit(USED, header)
