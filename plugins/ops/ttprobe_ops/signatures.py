"""Reads a call's arguments as ttnn's own signature of the op does."""

from __future__ import annotations

import enum
import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

DESTINATIONS = re.compile(r"(optional_|preallocated_)?(out|output|output_tensors?)|optional_tensor")
"""Arguments that are only written, so what they held is no input."""
# nanobind writes a default as a backslash and its index.
_PARAMETER = re.compile(r"(?:^|, )(\*(?=,)|\w+(?=: ))(?:(?!, (?:\*,|\w+: )).)*")
_DEFAULT = re.compile(r"= \\=?(\d+)")
_PLAIN = (bool, int, float, str, enum.Enum)


class _Overload(NamedTuple):
    by_place: list[str]
    names: set[str]
    defaults: dict[str, Any]


def as_ttnn_reads(
    operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
    """The leading arguments, the named ones that are not at their default, and the op's plain defaults.

    A required argument counts as leading even if it was named, since a golden function has other names.
    """
    leading, named = list(args), dict(kwargs)
    defaults: dict[str, Any] = {}
    for overload in _overloads(operation):
        named_or_not = {*overload.by_place[: len(args)], *kwargs} - {"queue_id", "cq_id"}
        required = overload.names - overload.defaults.keys()
        if len(args) <= len(overload.by_place) and required <= named_or_not <= overload.names:
            for word in overload.by_place[len(args) :]:
                if word not in required:
                    break
                leading.append(named.pop(word))
            defaults = {word: value for word, value in overload.defaults.items() if isinstance(value, _PLAIN)}
            break
    given = {word: value for word, value in named.items() if not _is_default(value, defaults.get(word))}
    return leading, given, defaults


def _is_default(value: Any, default: Any) -> bool:
    return value is None or (isinstance(value, _PLAIN) and value == default)


@functools.cache
def _overloads(operation: Any) -> list[_Overload]:
    overloads = []
    for text, _, values in getattr(operation.function.__call__, "__nb_signature__", ()):
        overload, by_name_only = _Overload([], set(), {}), False
        for found in _PARAMETER.finditer(text.partition("(")[2].rpartition(") ->")[0]):
            if found[1] == "*":
                by_name_only = True
                continue
            overload.names.add(found[1])
            if not by_name_only:
                overload.by_place.append(found[1])
            if index := _DEFAULT.search(found[0]):
                overload.defaults[found[1]] = values[int(index[1])]
        overloads.append(overload)
    return overloads
