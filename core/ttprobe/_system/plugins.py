"""Loads the plugins that are not probes: devices, instruments, output formats, commands and observers."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from ttprobe._contract.device import Device
from ttprobe._contract.errors import UsageError, suggest
from ttprobe._contract.hooks import Format, PluginHooks, hooks_of
from ttprobe._contract.instrument import Instrument
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.records import AnyRecord
from ttprobe._system.discovery import (
    PLUGIN_GROUP,
    PROBE_GROUP,
    Entry,
    entry_points,
    import_plugin,
    installed_probes,
    plugin_files,
)

Hooks = Mapping[str, Callable[..., Any]]


def plugin_hooks(module: str) -> Hooks:
    if hooks := hooks_of(import_plugin(module), PluginHooks):
        return hooks
    names = ", ".join(f"{name}()" for name in sorted(vars(PluginHooks)) if not name.startswith("_"))
    raise UsageError(f"it has no hook of a plugin: {names}.")


def classes(hooks: Hooks, hook: str, base: type[Device | Instrument]) -> dict[str, Any]:
    """A plugin's devices or instruments, by name."""
    kinds = _listed(hooks, hook)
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
        self._hooks: dict[Entry, Hooks] = {}
        # Ours come first, so that an outside package cannot take over a bundled name.
        for entry in [*sorted(entries, key=lambda entry: entry.package != "ttprobe"), *plugin_files()]:
            with self._blaming(entry):
                self._add(entry, plugin_hooks(entry.module))
        self._observers = self.implementing("observe")

    def _add(self, entry: Entry, hooks: Hooks) -> None:
        devices, instruments = classes(hooks, "devices", Device), classes(hooks, "instruments", Instrument)
        formats = {each.name: each for each in _listed(hooks, "formats")}
        _refuse_taken(devices, self.devices)
        _refuse_taken(instruments, self.instruments)
        _refuse_taken(formats, self.formats)
        self.devices |= devices
        self.instruments |= instruments
        self.instrument_modules |= dict.fromkeys(instruments, entry.module)
        self.formats |= formats
        self._hooks[entry] = hooks

    @contextlib.contextmanager
    def _blaming(self, entry: Entry) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            cause = error if isinstance(error, UsageError) else f"{type(error).__name__}: {error}."
            mend = f"Fix or uninstall {entry.package}" if entry.package else "Fix it, or TTPROBE_PLUGINS"
            self.problems.append(f"{entry.label} is broken: {cause} {mend}.")

    def implementing(self, hook: str) -> dict[Entry, Callable[..., Any]]:
        return {entry: hooks[hook] for entry, hooks in self._hooks.items() if hook in hooks}

    def commands(self, bundled: Collection[str]) -> dict[str, Any]:
        """The click commands that plugins add, by name. It may add to `problems`."""
        import click

        found: dict[str, Any] = {}
        for entry, hooks in self._hooks.items():
            with self._blaming(entry):
                commands = _listed(hooks, "commands")
                for command in commands:
                    if not (isinstance(command, click.Command) and command.name):
                        raise UsageError(f"commands() must list click commands, not {command!r}.")
                _refuse_taken([command.name for command in commands], [*bundled, *found])
                found |= {command.name: command for command in commands}
        return found

    def first(self, hook: str, **arguments: Any) -> Any:
        """The first answer that is not None. An outside package is asked before the bundled ones."""
        answers = (each(**arguments) for each in reversed(self.implementing(hook).values()))
        return next((answer for answer in answers if answer is not None), None)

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
                notice(f"{entry.label} failed and is off for this run: {type(error).__name__}: {error}")


def _listed(hooks: Hooks, hook: str) -> list[Any]:
    return [each for returned in hooks[hook]() for each in returned] if hook in hooks else []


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
