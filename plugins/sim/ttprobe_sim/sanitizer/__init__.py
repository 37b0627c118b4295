"""The instrument `sanitizer`: the simulator's checks of each launch, as hazards with the kernels' lines."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttprobe import UsageError, hookimpl
from ttprobe.plugin import Call, Device, Hazard, Instrument, Remark
from ttprobe_sim import faults, stops
from ttprobe_sim.device import Sim
from ttprobe_sim.source_lines import SourceLines

if TYPE_CHECKING:
    from ttprobe_sim.sanitizer.evidence import Evidence


@hookimpl
def instruments() -> list[type[Instrument]]:
    return [Sanitizer]


class Sanitizer(Instrument):
    name = "sanitizer"
    required = True

    def __init__(self) -> None:
        self._lines = SourceLines()
        self._evidence: dict[str, Evidence] = {}

    def is_default(self, device: Device) -> bool:
        return isinstance(device, Sim)

    def prepare(self, device: Device) -> None:
        if not isinstance(device, Sim):
            raise UsageError(f"The sanitizer works only on sim. On {device.name}, use --sanitize.")
        self._device = device

    def explain_hang(self, scratch: Path, log: str) -> list[Hazard]:
        return stops.hazards(scratch, self._device.lines)

    explain_crash = explain_hang

    @contextlib.contextmanager
    def around_case(self, device: Any) -> Iterator[None]:
        self._evidence.clear()
        yield

    def watch(self, device: Any, call: Call) -> Iterator[Hazard | Remark]:
        from ttprobe_sim.sanitizer.checked_call import CheckedCall
        from ttprobe_sim.sanitizer.evidence import Evidence

        checked = CheckedCall(call)
        checked.make()
        evidence = self._evidence.setdefault(call.name, Evidence(self._lines))
        yield from faults.hazards(evidence.add(checked.launches), self._lines)
        if any(launch.checked["unknown_kernels"] for launch in checked.launches):
            yield Remark("sanitizer: a kernel's compiled file was not found, so its buffers went unchecked")

    def inspect(self, device: Any, call: Call) -> Iterator[Hazard | Remark]:
        if not (evidence := self._evidence.get(call.name)):
            return
        yield from (found := faults.hazards(evidence.decide(call), self._lines))
        if evidence.untried and not found:
            yield Remark(
                f"sanitizer: {evidence.untried} more possible races were not tried with other timings"
            )
        for risk in [] if found else faults.hazards(evidence.risks[:1], self._lines):
            is_right = call.has_reference and not call.wrong
            outcome = "though the output is right" if is_right else "which may or may not have done harm"
            yield Remark(f"one of ttnn's own kernels takes a risk, {outcome}: {risk.message}")
