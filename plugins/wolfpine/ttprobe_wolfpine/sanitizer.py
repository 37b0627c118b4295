"""The instrument `sanitizer`: the server's checks of each launch, as hazards with the kernels' lines."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttprobe import UsageError, hookimpl
from ttprobe.plugin import Call, Device, Hazard, Instrument, Remark
from ttprobe_wolfpine import exchange, faults
from ttprobe_wolfpine.device import Wolfpine
from ttprobe_wolfpine.source_lines import SourceLines

if TYPE_CHECKING:
    from ttprobe_wolfpine.checked_call import Suspects


@hookimpl
def instruments() -> list[type[Instrument]]:
    return [Sanitizer]


class Sanitizer(Instrument):
    name = "sanitizer"

    def __init__(self) -> None:
        self._lines = SourceLines()
        self._suspects: dict[str, Suspects] = {}

    def is_default(self, device: Device) -> bool:
        return isinstance(device, Wolfpine)

    def prepare(self, device: Device) -> None:
        if not isinstance(device, Wolfpine):
            raise UsageError(f"The sanitizer works only on wolfpine. On {device.name}, use --sanitize.")

    def explain_hang(self, scratch: Path, log: str) -> list[Hazard]:
        path = scratch / exchange.STOPPED
        return [Hazard(*each) for each in json.loads(path.read_text())] if path.exists() else []

    explain_crash = explain_hang

    @contextlib.contextmanager
    def around_case(self, device: Any) -> Iterator[None]:
        self._suspects.clear()
        yield

    def watch(self, device: Any, call: Call) -> Iterator[Hazard | Remark]:
        from ttprobe_wolfpine.checked_call import CheckedCall, Suspects

        checked = CheckedCall(call)
        checked.make()
        self._suspects.setdefault(call.name, Suspects()).add(checked)
        yield from faults.hazards(checked.faults, self._lines)
        for risk in faults.hazards(checked.risks, self._lines):
            yield Remark(f"one of ttnn's own kernels takes a risk, which did no harm here: {risk.message}")
        if checked.has_unknown_kernels:
            yield Remark("sanitizer: a kernel's compiled file was not found, so its buffers went unchecked")

    def inspect(self, device: Any, call: Call) -> Iterator[Hazard | Remark]:
        if not (suspects := self._suspects.get(call.name)):
            return
        races = faults.hazards(suspects.races, self._lines)
        if races and call.wrong:
            yield from races
            return
        yield from (Remark(f"one of ttnn's own kernels has a race: {race.message}") for race in races[:1])
        # Poison in an output that is checked would have shown.
        if call.variant.checked and (call.wrong or not call.has_reference):
            yield from faults.hazards(suspects.shown(call), self._lines)
