"""The settings that change results. The worker, the run record, `--resume` and comparisons go by them."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Settings:
    """A field is named after its flag, and is recorded under that name."""

    seed: int = 0
    tolerance: str | None = None
    variants: list[str] | None = None
    quick: bool = False
    with_: list[str] | None = None
    """The instruments that are on."""
    strict: bool = False
    repeat: int | None = None
    """How many calls of each variant are checked, and counted."""

    def recorded(self) -> dict[str, Any]:
        return {name.rstrip("_"): value for name, value in vars(self).items()}

    def wants(self, variant: str) -> bool:
        return self.variants is None or variant.casefold() in map(str.casefold, self.variants)


SETTING_FIELDS = tuple(field.name for field in fields(Settings))
RECORDED_SETTINGS = tuple(name for name in Settings().recorded() if name != "strict")
"""Those in which two parts of one experiment must agree. A run may be resumed with or without `--strict`."""
