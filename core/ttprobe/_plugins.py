"""Loads the plugins that are not probes: devices, output formats and observers."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ttprobe import _hooks
from ttprobe._device import Device
from ttprobe._discovery import PLUGIN_GROUP, PROBE_GROUP, Entry, ProbeRef, entry_points, installed_probes
from ttprobe._errors import UsageError, suggest

if TYPE_CHECKING:
    from ttprobe._results import Results


@dataclass(frozen=True)
class Format:
    """An output format of `probe report`."""

    name: str
    suffix: str
    """The ending of `--out` that selects it, such as ".csv"."""
    render: Callable[[Results], str]


class Plugins:
    """All installed plugins. A broken one is named in `problems`, and the others still work."""

    def __init__(self, entries: list[Entry] | None = None) -> None:
        entries = entry_points(PLUGIN_GROUP) if entries is None else entries
        self.problems: list[str] = []
        self.devices: dict[str, type[Device]] = {}
        self.formats: dict[str, Format] = {}
        self._observers: dict[str, Any] = {}
        # Ours come first, so that an outside package cannot take over a bundled name.
        for entry in sorted(entries, key=lambda entry: entry.package != "ttprobe"):
            label = f"The plugin {entry.name!r} of package {entry.package}"
            try:
                self._load(label, entry.module)
            except (Exception, SystemExit) as error:
                cause = error if isinstance(error, UsageError) else f"{type(error).__name__}: {error}."
                self.problems.append(f"{label} is broken: {cause} Mend or uninstall {entry.package}.")

    def _load(self, label: str, module: str) -> None:
        manager = _hooks.new_manager(_hooks.PluginHooks)
        _hooks.register(manager, _hooks.PluginHooks, importlib.import_module(module))
        if not any(hook.get_hookimpls() for hook in vars(manager.hook).values()):
            raise UsageError("it has no devices(), formats() or observe() hook.")
        devices = {kind.name.casefold(): kind for found in manager.hook.devices() for kind in found}
        formats = {item.name: item for found in manager.hook.formats() for item in found}
        for name, kind in devices.items():
            if not (name and isinstance(kind, type) and issubclass(kind, Device)):
                raise UsageError(f"devices() must list subclasses of Device that have a name, not {kind!r}.")
        if taken := [*(devices.keys() & self.devices.keys()), *(formats.keys() & self.formats.keys())]:
            raise UsageError(f"the name {taken[0]!r} is already taken.")
        self.devices.update(devices)
        self.formats.update(formats)
        if manager.hook.observe.get_hookimpls():
            self._observers[label] = manager.hook.observe

    def device_class(self, name: str) -> type[Device]:
        if name.casefold() not in self.devices:
            raise UsageError(f"There is no device {name!r}. {suggest(name, self.devices)}")
        return self.devices[name.casefold()]

    def observe(self, record: dict[str, Any], notice: Callable[[str], None]) -> None:
        for label, observer in list(self._observers.items()):
            try:
                observer(record=record)
            except (Exception, SystemExit) as error:
                del self._observers[label]
                notice(f"{label} failed and is off for this run: {type(error).__name__}: {error}")


def discover() -> tuple[list[ProbeRef], Plugins]:
    """The probes and the plugins, from one scan. The plugins' `problems` include clashes of probe ids."""
    entries = entry_points(PROBE_GROUP, PLUGIN_GROUP)
    probes, clashes = installed_probes(entries)
    plugins = Plugins([entry for entry in entries if entry.group == PLUGIN_GROUP])
    plugins.problems[:0] = clashes
    return probes, plugins
