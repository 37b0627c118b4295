"""The instrument `lines`: where each processor's cycles go, by source line."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ttprobe import UsageError, hookimpl
from ttprobe.plugin import Attachment, Call, Detail, Device, Instrument, Remark
from ttprobe_wolfpine import exchange
from ttprobe_wolfpine.device import Wolfpine
from ttprobe_wolfpine.profile.bound import conclude
from ttprobe_wolfpine.profile.timeline import Timeline
from ttprobe_wolfpine.profile.totals import Totals
from ttprobe_wolfpine.source_lines import SourceLines

_TIMED_CALL = 2


@hookimpl
def instruments() -> list[type[Instrument]]:
    return [Lines]


class Lines(Instrument):
    name = "lines"

    def __init__(self) -> None:
        self._lines = SourceLines()
        self._calls = Counter[str]()

    def profiles(self, device: Device) -> bool:
        return isinstance(device, Wolfpine)

    def prepare(self, device: Device) -> None:
        if not isinstance(device, Wolfpine):
            raise UsageError(
                f"Only wolfpine can profile by line, and {device.name} cannot. Leave out `lines`."
            )

    @contextlib.contextmanager
    def around_case(self, device: Any) -> Iterator[None]:
        self._calls.clear()
        yield

    def watch(self, device: Any, call: Call) -> Iterator[Detail | Attachment | Remark]:
        self._calls[call.name] += 1
        if self._calls[call.name] != _TIMED_CALL:
            return
        scratch = call.session.scratch  # type: ignore[attr-defined]
        (scratch / exchange.SAMPLED).unlink(missing_ok=True)
        (scratch / exchange.SAMPLE).touch()
        try:
            call()
        except Exception:
            self._calls[call.name] -= 1  # it is made again if there was no room for its output
            raise
        finally:
            (scratch / exchange.SAMPLE).unlink()
        totals, timeline = Totals(self._lines), Timeline()
        for launch in exchange.take(scratch / exchange.SAMPLED):
            timeline.add(launch, totals.add(launch))
        if totals.programs:
            yield Detail("profile", conclude(totals))
            yield Attachment("timeline.json", timeline.text())
            yield Attachment("sources.json", totals.sources())
        if timeline.cut_at is not None:
            yield Remark(f"the timeline stops at cycle {timeline.cut_at:,}, for its size")
