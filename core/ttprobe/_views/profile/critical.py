"""A profile's critical path: the work that the call's end had to wait for."""

from __future__ import annotations

from dataclasses import dataclass

from ttprobe._contract.records import CaseRecord
from ttprobe._results.fields import items, number, part, text
from ttprobe._results.profiles import Line

_KERNELS = ("reader", "compute", "writer")


@dataclass(frozen=True)
class CriticalPath:
    """In cycles. It is empty where the record has none."""

    kernels: dict[str, float]
    launch: float | None
    """Before and after each program. The call's time has only what lies between two."""
    _lines: dict[tuple[str, str], float | None]

    @classmethod
    def of(cls, record: CaseRecord) -> CriticalPath:
        profile = part(record, "profile")
        stored = part(profile, "critical_path")
        return cls(
            {name: cycles for name in _KERNELS if (cycles := number(stored.get(name))) is not None},
            number(stored.get("launch")),
            {
                (text(line.get("source")), text(line.get("processor"))): number(line.get("critical"))
                for line in items(profile, "lines")
                if isinstance(line, dict)
            },
        )

    def at(self, line: Line) -> float:
        return self._lines.get((line.source, line.processor)) or 0

    def named(self, lines: list[Line]) -> Line | None:
        """The summary's line. The limiting processor's costliest one may only wait for another."""
        return max(
            (line for line in lines if line.processor == lines[0].processor), key=self.at, default=None
        )

    def longest(self, lines: list[Line], most: int) -> list[Line]:
        """Of those with a tenth of it or more."""
        least = max(sum(self.kernels.values()) / 10, 1)
        return sorted((line for line in lines if self.at(line) >= least), key=self.at, reverse=True)[:most]
