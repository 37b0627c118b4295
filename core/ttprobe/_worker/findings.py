"""What the instruments found about one variant, as the fields of its record."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import quote

from ttprobe._contract.errors import ContractError
from ttprobe._contract.instrument import Attachment, Detail, Hazard, Measurement
from ttprobe._contract.plain import plain
from ttprobe._contract.records import AttachmentRecord, HazardRecord, MeasurementRecord, Outcome
from ttprobe._results.rewriting import write_whole

_MOST_OF_A_KIND = 100


class Findings:
    def __init__(self) -> None:
        self.hazards: list[HazardRecord] = []
        self.failed: list[str] = []
        """The instruments that raised."""
        self._measurements: dict[str, MeasurementRecord] = {}
        self._attachments: dict[str, AttachmentRecord] = {}
        self._measured_by: dict[str, str] = {}
        self._owners: dict[str, str] = {}
        self._found_by: list[str] = []
        self._details: dict[str, Any] = {}

    def add(self, instrument: str, finding: object, file_prefix: Path) -> None:
        """An instrument's later finding replaces its earlier one of the same name."""
        if isinstance(finding, Hazard):
            # The first is the cause, and the rest often follow from it.
            if finding._recorded() not in self.hazards and len(self.hazards) < _MOST_OF_A_KIND:
                self.hazards.append(finding._recorded())
                self._found_by.append(instrument)
                self._lead_with_a_line(instrument)
        elif isinstance(finding, Measurement):
            name = self._own_name(instrument, finding.name)
            self._measurements[name] = plain({**vars(finding), "name": name})
            if finding.interval is None:
                del self._measurements[name]["interval"]
            self._measured_by[name] = instrument
        elif isinstance(finding, Attachment):
            name = self._own_name(instrument, finding.name)
            self._attachments[name] = {"name": name, "path": _save(finding.content, file_prefix, name)}
        elif isinstance(finding, Detail):
            self._details[finding.field] = plain(finding.content)
        else:
            raise ContractError(f"it must yield a Measurement, Hazard or Attachment, not {finding!r:.80}")

    def amend(self, outcome: Outcome) -> None:
        if self._measurements:
            outcome["measurements"] = list(self._measurements.values())
            outcome["measured_by"] = self._measured_by
        if self.hazards:
            outcome["hazards"] = self.hazards
        if self._attachments:
            outcome["attachments"] = list(self._attachments.values())
        for field in ("ops", "profile"):
            if field in self._details:
                outcome[field] = self._details[field]
        if "time" in self._details and (time := outcome.get("time")):
            outcome["time"] = self._details["time"] | time
        if self.failed:
            outcome["failed_instruments"] = self.failed

    def _lead_with_a_line(self, instrument: str) -> None:
        """Of two instruments, the one that can name the line leads the message."""
        if (
            self.hazards[-1]["source"]
            and not self.hazards[0]["source"]
            and self._found_by.count(instrument) == 1
        ):
            self.hazards.insert(0, self.hazards.pop())

    def _own_name(self, instrument: str, name: str) -> str:
        """A name that another instrument has used first gets this one's before it."""
        if name not in self._owners and [*self._owners.values()].count(instrument) >= _MOST_OF_A_KIND:
            raise ContractError(
                f"a variant takes {_MOST_OF_A_KIND} names from it. Put the rest in one Attachment"
            )
        return name if self._owners.setdefault(name, instrument) == instrument else f"{instrument}.{name}"


def _save(content: bytes | str, prefix: Path, name: str) -> str:
    """Returns the file's path from the result file's folder, so that both can be moved together."""
    path = prefix.with_name(f"{prefix.name}-{quote(name, safe='')}")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content.encode() if isinstance(content, str) else content)
    return "/".join(path.parts[-3:])
