"""The instruments of a run, on the supervisor's side."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from ttprobe._contract.device import Device
from ttprobe._contract.errors import UsageError, suggest
from ttprobe._contract.instrument import Instrument
from ttprobe._contract.progress import Progress
from ttprobe._contract.records import HazardRecord
from ttprobe._contract.text import printable
from ttprobe._system.error_text import reason
from ttprobe._system.plugins import Plugins

_MOST_HAZARDS = 100


class Instruments:
    """One that raises is named, and is off from then on."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._on: dict[str, Instrument] = {}
        self._modules: dict[str, str] = {}
        self.failed: dict[str, str] = {}
        """Name -> why it is off."""
        self.precision_modules: list[str] = []
        self.required: set[str] = set()
        self.allow_timing = self.allow_compiling_ahead = True
        self.hang_advice: list[str] = []
        """From those that are off, and could be on."""
        self.profilers: set[str] = set()
        """Those that are on because they profile."""

    def choose(
        self,
        plugins: Plugins,
        device: Device,
        wanted: Sequence[str],
        unwanted: Sequence[str],
        profile: bool = False,
    ) -> None:
        asked, refused = (_known(plugins, names) for names in (wanted, unwanted))
        if both := asked & refused:
            raise UsageError(f"--with and --without both name {min(both)}. Leave one out.")
        self._modules = plugins.instrument_modules
        self.precision_modules = [entry.module for entry in plugins.implementing("precision")]
        for name in sorted(plugins.instruments.keys() - refused):
            with self._guarded(name, refusals_pass=True):
                instrument = plugins.instruments[name]()
                usable = device.computes or not instrument.needs_values
                if profile and usable and instrument.profiles(device):
                    self.profilers.add(name)
                    asked.add(name)
                if name in asked or (usable and instrument.is_default(device)):
                    instrument.prepare(device)
                    self._on[name] = instrument
                    if instrument.required:
                        self.required.add(name)
                elif usable and instrument.hang_advice:
                    with contextlib.suppress(UsageError):
                        instrument.prepare(device)
                        self.hang_advice.append(str(instrument.hang_advice))
        untimed = [name for name, instrument in self._on.items() if not instrument.allows_timing]
        self.allow_timing = not untimed
        self.allow_compiling_ahead = all(each.allows_compiling_ahead for each in self._on.values())
        if untimed and (costs := self.time_costs()):
            raise UsageError(f"{costs[0]} is for times, and with {untimed[0]} none is taken. Leave one out.")
        self.failed = {name: why for name, why in self.failed.items() if name in asked}

    @property
    def modules(self) -> dict[str, str]:
        """Name -> the module of its plugin, of those that are on."""
        return {name: self._modules[name] for name in list(self._on)}

    @property
    def installed_modules(self) -> list[str]:
        """Of all instruments. A probe may import from their packages."""
        return [*self._modules.values(), *self.precision_modules]

    def time_costs(self) -> list[str]:
        return [f"--with {name}" for name, instrument in self._on.items() if instrument.changes_times]

    def environment(self, scratch: Path) -> dict[str, str | None]:
        changes: dict[str, str | None] = {}
        for name, instrument in list(self._on.items()):
            with self._guarded(name):
                own = instrument.environment(scratch)
                changes |= {
                    variable: None if own[variable] is None else str(own[variable]) for variable in own
                }
        return changes

    def poll(self, scratch: Path) -> None:
        for name, instrument in list(self._on.items()):
            with self._guarded(name):
                instrument.poll(scratch)

    def explain(self, scratch: Path, log: str, *, hung: bool) -> list[tuple[str, HazardRecord]]:
        """What they know of a hang, or else of a crash: each hazard with its instrument."""
        hazards = []
        for name, instrument in list(self._on.items()):
            with self._guarded(name):
                found = (instrument.explain_hang if hung else instrument.explain_crash)(scratch, log)
                for hazard in itertools.islice(found or (), _MOST_HAZARDS):
                    hazards.append((name, hazard._recorded()))
        return hazards[:_MOST_HAZARDS]

    @contextlib.contextmanager
    def _guarded(self, name: str, *, refusals_pass: bool = False) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            if refusals_pass and isinstance(error, UsageError):
                raise
            self._on.pop(name, None)
            self.failed[name] = f"the instrument {name} raised: {reason(error)}"
            self._progress.notice(printable(f"The instrument {name} raised, and is off: {reason(error)}"))


def _known(plugins: Plugins, names: Sequence[str]) -> set[str]:
    by_flag = {kind.run_flag: name for name, kind in plugins.instruments.items() if kind.run_flag}
    names = [by_flag.get(name, name) for name in names]
    for name in names:
        if name.casefold() not in plugins.instruments:
            raise UsageError(f"There is no instrument {name!r}. {suggest(name, plugins.instruments)}")
    return {name.casefold() for name in names}
