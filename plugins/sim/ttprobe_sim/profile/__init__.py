"""The instrument `lines`: where each processor's cycles go, by source line."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ttprobe import UsageError, hookimpl
from ttprobe.plugin import Attachment, Call, Detail, Device, Instrument, Remark
from ttprobe_sim.device import Sim
from ttprobe_sim.source_lines import SourceLines

if TYPE_CHECKING:
    from ttprobe_sim.profile.totals import Totals

_TIMED_CALL = 2


@hookimpl
def instruments() -> list[type[Instrument]]:
    return [Lines]


class Lines(Instrument):
    name = "lines"

    def __init__(self) -> None:
        self._lines = SourceLines()
        self._calls = Counter[str]()
        self._totals: dict[str, Totals] = {}

    def profiles(self, device: Device) -> bool:
        return isinstance(device, Sim)

    def prepare(self, device: Device) -> None:
        if not isinstance(device, Sim):
            raise UsageError(f"Only sim can profile by line, and {device.name} cannot. Leave out `lines`.")

    @contextlib.contextmanager
    def around_case(self, device: Any) -> Iterator[None]:
        self._calls.clear()
        self._totals.clear()
        yield

    def watch(self, device: Any, call: Call) -> Iterator[Attachment | Remark]:
        self._calls[call.name] += 1
        if self._calls[call.name] != _TIMED_CALL:
            return
        from ttprobe_sim.profile.timeline import Timeline  # these need numpy, and every command loads this
        from ttprobe_sim.profile.totals import Totals

        session: Any = call.session
        session.measured.pop(call.name, None)  # an earlier case's
        session.library.profile(True)
        try:
            call()
            words = session.library.timeline()
        except Exception:
            self._calls[call.name] -= 1  # it is made again if there was no room for its output
            raise
        finally:
            session.library.profile(False)
        totals, timeline = Totals(self._lines, words), Timeline(words)
        for launch in session.launches:
            timeline.add(launch, totals.add(launch))
        if totals.programs:
            self._totals[call.name] = totals
            yield Attachment("timeline.json", timeline.text())
            yield Attachment("sources.json", totals.sources())
        if timeline.cut_at is not None:
            yield Remark(f"the timeline stops at cycle {timeline.cut_at:,}, for its size")

    def inspect(self, device: Any, call: Call) -> Iterator[Detail]:
        from ttprobe_sim.profile.bound import conclude

        session: Any = call.session
        if totals := self._totals.pop(call.name, None):
            yield Detail("profile", conclude(totals, session.target(), session.measured.get(call.name)))
