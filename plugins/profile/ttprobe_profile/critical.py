"""A profile's critical path: the work that the call's end had to wait for."""

from __future__ import annotations

from dataclasses import dataclass

from ttprobe.records import number, part
from ttprobe.views import CaseRecord
from ttprobe_profile.records import Line

_KERNELS = ("reader", "compute", "writer")


@dataclass(frozen=True)
class CriticalPath:
    """In cycles. It is empty where the record has none."""

    kernels: dict[str, float]
    launch: float | None
    """Before and after each program. The call's time has only what lies between two."""

    @classmethod
    def of(cls, record: CaseRecord) -> CriticalPath:
        stored = part(part(record, "profile"), "critical_path")
        return cls(
            {name: cycles for name in _KERNELS if (cycles := number(stored.get(name))) is not None},
            number(stored.get("launch")),
        )

    def longest(self, lines: list[Line], most: int) -> list[Line]:
        """Of those with a tenth of it or more."""
        least = max(sum(self.kernels.values()) / 10, 1)
        return [line for line in lines if line.critical >= least][:most]
