"""Answers the host's reads without building a message word by word."""

from __future__ import annotations

import functools
from typing import Any

from framework.bridge import protocol

_build = protocol.build_msg


@functools.lru_cache(256)
def _head(size: int) -> bytes | None:
    """What stands before so many bytes of data, if they end the message."""
    message: bytes = _build(protocol.CMD_READ, data=b"\xff" * size)
    return message[:-size] if message.endswith(b"\xff" * size) else None


def _reply(command: int, *, data: bytes | None = None, **fields: Any) -> Any:
    if command == protocol.CMD_READ and data and not fields and (head := _head(len(data))):
        return head + data
    return _build(command, data=data, **fields)


def apply() -> None:
    protocol.build_msg = _reply
