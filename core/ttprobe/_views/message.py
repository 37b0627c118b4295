"""A line under a probe's table, with the rows that it is about."""

from __future__ import annotations

from dataclasses import dataclass, field

_LABELS_SHOWN = 4


@dataclass
class Message:
    """One message, for all the rows that have it."""

    status: str
    text: str
    labels: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    @property
    def heading(self) -> str:
        labels = [name for name in self.labels if name]
        rest = [f"and {len(labels) - _LABELS_SHOWN:,} more"] if len(labels) > _LABELS_SHOWN else []
        return f"{self.status} ({'; '.join(labels[:_LABELS_SHOWN] + rest)})" if labels else self.status

    @property
    def sentence(self) -> str:
        return f"{self.heading}: {self.text}" if self.text else self.heading
