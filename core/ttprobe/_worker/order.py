"""What the supervisor asks of the worker for one case."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Order:
    id: str
    params: dict[str, Any]
    leave_out: list[str]
    """Variants that crashed or hung in an earlier attempt."""
    variants: list[str] | None
    seed: int
    tolerance: str | None
    quick: bool
    computes: bool
    save_to: str | None

    def wants(self, variant: str) -> bool:
        return self.variants is None or variant.casefold() in map(str.casefold, self.variants)
