"""Loads the plugins that are not probes: devices, instruments, output formats, commands and observers."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from ttprobe._contract import hooks
from ttprobe._contract.device import Device
from ttprobe._contract.errors import UsageError, suggest
from ttprobe._contract.format import Format
from ttprobe._contract.instrument import Instrument
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.records import AnyRecord
from ttprobe._system.discovery import PLUGIN_GROUP, PROBE_GROUP, Entry, entry_points, installed_probes

Kind = TypeVar("Kind", Device, Instrument)


@dataclass(frozen=True)
class Offer:
    """What one plugin adds, by name."""

    devices: dict[str, type[Device]]
    instruments: dict[str, type[Instrument]]
    formats: dict[str, Format]
    commands: Callable[[], list[Any]]
    """Asked only by the command line, since it may import click."""
    observer: Callable[..., object] | None

    @classmethod
    def of(cls, module: str) -> Offer:
        manager = hooks.new_manager(hooks.PluginHooks)
        hooks.register(manager, hooks.PluginHooks, importlib.import_module(module))
        hook = manager.hook
        if not any(each.get_hookimpls() for each in vars(hook).values()):
            raise UsageError("it has no devices(), instruments(), formats(), commands() or observe() hook.")
        return cls(
            devices=_by_name("devices", hook.devices(), Device),
            instruments=_by_name("instruments", hook.instruments(), Instrument),
            formats={item.name: item for found in hook.formats() for item in found},
            commands=lambda: [command for found in hook.commands() for command in found],
            observer=hook.observe if hook.observe.get_hookimpls() else None,
        )


def _by_name(hook: str, returned: list[Any], base: type[Kind]) -> dict[str, type[Kind]]:
    kinds = [kind for found in returned for kind in found]
    for kind in kinds:
        if not (isinstance(kind, type) and issubclass(kind, base) and kind.name):
            raise UsageError(
                f"{hook}() must list subclasses of {base.__name__} that have a name, not {kind!r}."
            )
    return {kind.name.casefold(): kind for kind in kinds}


class Plugins:
    """All installed plugins. A broken one is named in `problems`, and the others still work."""

    def __init__(self, entries: list[Entry] | None = None) -> None:
        entries = entry_points(PLUGIN_GROUP) if entries is None else entries
        self.problems: list[str] = []
        self.devices: dict[str, type[Device]] = {}
        self.instruments: dict[str, type[Instrument]] = {}
        self.instrument_modules: dict[str, str] = {}
        self.formats: dict[str, Format] = {}
        self._offers: dict[Entry, Offer] = {}
        self._observers: dict[Entry, Callable[..., object]] = {}
        # Ours come first, so that an outside package cannot take over a bundled name.
        for entry in sorted(entries, key=lambda entry: entry.package != "ttprobe"):
            try:
                self._add(entry, Offer.of(entry.module))
            except (Exception, SystemExit) as error:
                self._blame(entry, error)

    def _add(self, entry: Entry, offer: Offer) -> None:
        _refuse_taken(offer.devices, self.devices)
        _refuse_taken(offer.instruments, self.instruments)
        _refuse_taken(offer.formats, self.formats)
        self.devices |= offer.devices
        self.instruments |= offer.instruments
        self.instrument_modules |= dict.fromkeys(offer.instruments, entry.module)
        self.formats |= offer.formats
        self._offers[entry] = offer
        if offer.observer:
            self._observers[entry] = offer.observer

    def _blame(self, entry: Entry, error: BaseException) -> None:
        cause = error if isinstance(error, UsageError) else f"{type(error).__name__}: {error}."
        self.problems.append(f"{_label(entry)} is broken: {cause} Fix or uninstall {entry.package}.")

    def commands(self, bundled: Collection[str]) -> dict[str, Any]:
        """The click commands that plugins add, by name. It may add to `problems`."""
        import click

        found: dict[str, Any] = {}
        for entry, offer in self._offers.items():
            try:
                commands = offer.commands()
                if wrong := [
                    each for each in commands if not (isinstance(each, click.Command) and each.name)
                ]:
                    raise UsageError(f"commands() must list click commands, not {wrong[0]!r}.")
                _refuse_taken([command.name for command in commands], [*bundled, *found])
                found |= {command.name: command for command in commands}
            except (Exception, SystemExit) as error:
                self._blame(entry, error)
        return found

    def device_class(self, name: str) -> type[Device]:
        if name.casefold() not in self.devices:
            raise UsageError(f"There is no device {name!r}. {suggest(name, self.devices)}")
        return self.devices[name.casefold()]

    def observe(self, record: AnyRecord, notice: Callable[[str], None]) -> None:
        for entry, observer in list(self._observers.items()):
            try:
                observer(record=record)
            except (Exception, SystemExit) as error:
                del self._observers[entry]
                notice(f"{_label(entry)} failed and is off for this run: {type(error).__name__}: {error}")


def _label(entry: Entry) -> str:
    return f"The plugin {entry.name!r} of package {entry.package}"


def _refuse_taken(names: Collection[str], taken: Collection[str]) -> None:
    for name in names:
        if name in taken:
            raise UsageError(f"the name {name!r} is already taken.")


def discover() -> tuple[list[ProbeRef], Plugins]:
    """The probes and the plugins, from one scan. The plugins' `problems` include clashes of probe ids."""
    entries = entry_points(PROBE_GROUP, PLUGIN_GROUP)
    probes, clashes = installed_probes(entries)
    plugins = Plugins([entry for entry in entries if entry.group == PLUGIN_GROUP])
    plugins.problems[:0] = clashes
    return probes, plugins
