"""The hashes behind ids and source checks."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def case_id(probe: str, params: Mapping[str, Any], input_digests: list[str]) -> str:
    return hashlib.sha256(json.dumps([probe, params, input_digests], sort_keys=True).encode()).hexdigest()[
        :16
    ]
