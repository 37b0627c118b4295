"""`Variant(dtype=...)`: the dtypes that the outputs must have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ttprobe._contract.errors import ContractError, suggest
from ttprobe._measure.verdict.number_formats import FLOATS, INTEGERS

_KNOWN = [*FLOATS, *INTEGERS]


def wanted_dtypes(dtype: Any) -> list[str | None] | str | None:
    """One name for all outputs, or a list with one for each. None allows any."""
    if isinstance(dtype, (list, tuple)):
        return [None if each is None else _known_name(each) for each in dtype]
    return None if dtype is None else _known_name(dtype)


def dtype_name(dtype: Any) -> str:
    """Of a ttnn, torch or numpy dtype, or of its name."""
    if isinstance(dtype, type) and issubclass(dtype, np.generic):
        dtype = np.dtype(dtype)
    return str(getattr(dtype, "name", dtype)).strip().rpartition(".")[2].lower()


def coarser(read: str, held: str) -> str:
    """A readback may widen a float dtype, but the values were rounded to the one that the device held."""
    return held if read in FLOATS and held in FLOATS and FLOATS[held].bits < FLOATS[read].bits else read


def wrong_dtype(wanted: list[str | None] | str | None, found: Sequence[str]) -> str | None:
    each = wanted if isinstance(wanted, list) else [wanted] * len(found)
    if len(each) != len(found):
        return f"the call gave {len(found)} output(s), and the Variant has a dtype for {len(each)}"
    for number, (asked, actual) in enumerate(zip(each, found, strict=True)):
        if asked not in (None, actual):
            name = f"output {number}" if len(found) > 1 else "the output"
            return f"{name} is {actual}, and the Variant's dtype is {asked}"
    return None


def _known_name(dtype: Any) -> str:
    if (name := dtype_name(dtype)) not in _KNOWN:
        raise ContractError(f"A Variant's dtype cannot be {dtype!r}. {suggest(name, _KNOWN)}")
    return name
