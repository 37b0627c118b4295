"""What one run of a script tells the tuner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from ttprobe_ops.conclusion import error_of
from ttprobe_ops.model.outcome import Profile, outcome_of
from ttprobe_ops.model.phases import Called
from ttprobe_ops.model.tuning.orders import Changes, Trial, owner_of
from ttprobe_ops.model.tuning.placement import Flow, Step


@dataclass
class Ran(Profile):
    tried: dict[str, list[Trial]] = field(default_factory=lambda: defaultdict(list))
    trying: tuple[str, Changes] | None = None
    distances: list[float] = field(default_factory=list)
    """Of each output from that of the script as written."""
    outcome: dict[str, Any] = field(default_factory=dict)
    tunable: set[str] = field(default_factory=set)
    flow: Flow = field(default_factory=Flow)
    reshards: list[Called] = field(default_factory=list)

    def conclude(self) -> None:
        """Reshards count in its time. Without them, its calls are those of the script as written."""
        self.outcome = outcome_of(self)
        self.reshards = [call for call in self.calls if owner_of(call.label)[1]]
        self.calls = [call for call in self.calls if not owner_of(call.label)[1]]

    def _on_tunable(self, key: str) -> None:
        self.tunable.add(key)

    def _on_step(self, step: dict[str, Any]) -> None:
        self.flow.add(Step(**step))

    def _on_freed(self, tensors: list[Hashable]) -> None:
        self.flow.free(tensors)

    def _on_tried(self, key: str, trial: dict[str, Any]) -> None:
        self.tried[key].append(Trial(**trial))
        self.trying = None

    def _on_trying(self, key: str, changes: Changes) -> None:
        self.trying = key, changes

    def _on_output(self, distance: float) -> None:
        self.distances.append(distance)

    @property
    def time(self) -> float:
        return float(self.outcome["time"]["value"])

    @property
    def error(self) -> float:
        return error_of(self.accuracy) if self.accuracy else 0.0

    def costs(self) -> dict[str, float]:
        """The time of all the calls of each label."""
        found: dict[str, float] = defaultdict(float)
        for call in [*self.calls, *self.reshards]:
            found[call.label or ""] += (call.row.get("time") or {}).get("value", 0)
        return found
