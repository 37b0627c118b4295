"""The space of `probe tune model.py` for a matmul. Only the script's process imports what it needs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ttprobe import hookimpl


@hookimpl
def choices(call: Any) -> Iterator[dict[str, str]] | None:
    if not call.matmul or call.op.name not in ("ttnn.linear", "ttnn.matmul"):
        return None
    from ttprobe_matmul.candidates import candidates

    return candidates(call)
