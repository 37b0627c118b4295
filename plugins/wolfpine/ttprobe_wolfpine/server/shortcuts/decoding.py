"""Decodes each Tensix instruction and configuration field once, not in every stage and cycle."""

from __future__ import annotations

import functools
from typing import Any

from framework.pe.tensix.backend import TensixBackend
from framework.pe.tensix.util import TensixConfigurationConstants, TensixInstructionDecoder


@functools.cache
def _field(key: str) -> tuple[int, int, int]:
    """A field's word, shift and mask."""
    fields = TensixConfigurationConstants
    return fields.get_addr32(key), fields.get_shamt(key), fields.parse_raw_config_value(0xFFFFFFFF, key)


_exists = functools.cache(TensixConfigurationConstants.exists)


def _config_value(backend: Any, state_id: int, key: str, words: int = 1) -> Any:
    word, shift, mask = _field(key)
    config = backend.config_unit.config[state_id]
    if words == 1:
        return config[word] >> shift & mask
    return [config[word + index] >> shift & mask for index in range(words)]


def _thread_config_value(backend: Any, thread: int, key: str) -> Any:
    if not _exists(key):
        return 0
    word, shift, mask = _field(key)
    return backend.config_unit.get_threadConfig_entry(thread, word) >> shift & mask


def apply() -> None:
    decode = functools.lru_cache(1 << 16)(TensixInstructionDecoder.getInstructionInfo)
    TensixInstructionDecoder.getInstructionInfo = staticmethod(decode)
    TensixBackend.getConfigValue = _config_value
    TensixBackend.getThreadConfigValue = _thread_config_value
