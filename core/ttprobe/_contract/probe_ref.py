"""Apart from the messages, which `probe list` would be slow to import."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ProbeRef:
    """Where a probe is: in an installed `module`, or in a `file`."""

    id: str
    module: str | None = None
    file: str | None = None
    package: str | None = None
    version: str | None = None

    @property
    def label(self) -> str:
        return f"{self.id} (package {self.package})" if self.package else self.id
