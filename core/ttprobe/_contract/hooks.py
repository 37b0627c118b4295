"""The hooks. An implementation takes any subset of its hook's arguments."""

from __future__ import annotations

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import pluggy

from ttprobe._contract.device import Device
from ttprobe._contract.errors import UsageError, suggest
from ttprobe._contract.instrument import Instrument
from ttprobe._contract.nouns import Case, Target, Variant
from ttprobe._contract.precision import Precision
from ttprobe._contract.progress import Progress

hookimpl = pluggy.HookimplMarker("ttprobe")
_hookspec = pluggy.HookspecMarker("ttprobe")


@dataclass(frozen=True)
class Format:
    """An output format of a report."""

    name: str
    suffix: str
    """The ending of `--out` that selects it, such as ".csv"."""
    render: Callable[[Any], str]
    """Turns a `ttprobe.Results` into text."""


class ProbeHooks:
    """A probe is a module with these functions. Only `setup_tensors` and `build_op` are required."""

    @_hookspec(firstresult=True)
    def parameters(self, target: Target) -> Mapping[str, Any] | None:
        """Name -> a list of values to sweep, or a `Param`."""

    @_hookspec(firstresult=True)
    def cases(self, target: Target, given: Case) -> Iterable[Mapping[str, Any]] | None:
        """Explicit cases, where the default sweep is not a product.

        If it takes `given`, it lists the legal cases for each combination of the parameters' values.
        """

    @_hookspec(firstresult=True)
    def requires(self, case: Case, target: Target) -> Mapping[str, Any] | None:
        """The device set-up: `grid`, `mesh`, `fabric`, and any option of `ttnn.open_device`."""

    @_hookspec(firstresult=True)
    def setup_tensors(self, device: Any, case: Case) -> Any:
        """Anything; it is passed on as `tensors`."""

    @_hookspec(firstresult=True)
    def build_op(
        self, device: Any, case: Case, tensors: Any
    ) -> Callable[[], Any] | Variant | Mapping[str, Callable[[], Any] | Variant] | None:
        """A call without arguments or a `Variant`; or a dict of them by name, measured side by side."""

    @_hookspec(firstresult=True)
    def reference(self, case: Case, tensors: Any) -> Any:
        """The expected tensor, a tuple of them, or a dict by variant. It runs before any call."""

    @_hookspec(firstresult=True)
    def metrics(self, case: Case, tensors: Any, variant: str, output: Any) -> Mapping[str, Any] | None:
        """Further figures to record, untimed. `output` is on the host."""

    @_hookspec(firstresult=True)
    def estimate(self, case: Case, target: Target) -> float | None:
        """A rough cost, from which a search starts. Lower is more promising."""

    @_hookspec(firstresult=True)
    def as_python(self, case: Case, variant: str) -> str | None:
        """The winner of a search, as Python to paste into a model."""

    @_hookspec(firstresult=True)
    def report(self, results: list[dict[str, Any]]) -> Any:
        """The probe's own `tables`, `figures` and `findings`, as plain data, from its stored records."""


class PluginHooks:
    """A module in the entry point group `ttprobe.plugins` has one or more of these."""

    @_hookspec
    def devices(self) -> Iterable[type[Device]] | None:
        """Device classes, for `--device`."""

    @_hookspec
    def instruments(self) -> Iterable[type[Instrument]] | None:
        """Instrument classes, for `--with`."""

    @_hookspec
    def commands(self) -> Iterable[Any] | None:
        """click commands, which become `probe NAME`."""

    @_hookspec
    def formats(self) -> Iterable[Format] | None:
        """Output formats of a report."""

    @_hookspec(firstresult=True)
    def terminal_table(self, results: Any, width: int, colour: bool) -> str | None:
        """What a run prints of its `results`, above the count of statuses."""

    @_hookspec
    def sections(
        self, records: list[dict[str, Any]], results: Any, format: str, canvas: Any
    ) -> Iterable[Any] | None:
        """Further `ttprobe.views.Section`s of a report, about one probe's `records` on one kind of device.

        `results` is all that was read, and `format` is "table", "markdown" or "html". On the page,
        `canvas` draws a `Chart` in its look, with `new_axes()` and `svg_of(figure)`. Elsewhere it is None.
        """

    @_hookspec(firstresult=True)
    def precision(self, op: Any) -> Precision | None:
        """The error that this `tt.Op` may make, or None if it is not known. Asked just before it runs."""

    @_hookspec(firstresult=True)
    def sfpi(self, install: Any, progress: Progress) -> Any:
        """The `Sfpi` with which that `TtnnInstall` is to compile kernels. It may raise `NotReady`."""

    @_hookspec(firstresult=True)
    def lookahead(self, runners: list[Any]) -> Any:
        """A `commands.Lookahead` for a run, given a `commands.Runner` for each of its prepared devices."""

    @_hookspec(firstresult=True)
    def script(self, context: Any) -> int | None:
        """If that click context's PROBE is a script, do the command's work and return its exit status."""

    @_hookspec(firstresult=True)
    def choices(self, call: Any) -> Iterable[Mapping[str, str]] | None:
        """Candidates for a script's `call.op`, best first. Each maps an argument to the code of its value."""

    @_hookspec
    def observe(self, record: dict[str, Any]) -> None:
        """Called with each record once it is in the result file."""


def hooks_of(module: object, specs: type) -> dict[str, pluggy.HookCaller]:
    """The hooks that a module implements. It refuses the slips that pluggy would let pass in silence."""
    known = {
        name: list(inspect.signature(spec).parameters)[1:]
        for name, spec in vars(specs).items()
        if inspect.isfunction(spec)
    }
    hooks = ModuleType("hooks")
    for name, member in list(vars(module).items()):
        if not (
            inspect.isfunction(member)
            or inspect.isfunction(inspect.getattr_static(member, "__wrapped__", None))
        ):
            continue
        options = getattr(member, "ttprobe_impl", None)
        if options is None:
            if name in known:
                raise UsageError(f"{name}() has a hook's name and no decorator. Add @hookimpl, or rename it.")
            continue
        hook = options.get("specname") or name
        if hook not in known:
            if not options.get("specname") and _is_borrowed(name, member, module, known):
                continue
            raise UsageError(
                f"{hook}() is marked @hookimpl, but there is no such hook. {suggest(hook, known)}"
            )
        _check_arguments(hook, member, known[hook])
        setattr(hooks, name, member if inspect.isfunction(member) else _as_function(member))
    manager = pluggy.PluginManager("ttprobe")
    manager.add_hookspecs(specs)
    manager.register(hooks)
    return {name: caller for name, caller in vars(manager.hook).items() if caller.get_hookimpls()}


def _is_borrowed(name: str, function: Any, module: object, known: Iterable[str]) -> bool:
    """Whether a marked function, under a name that is none of these hooks, is only there to be called."""
    own_name, members = getattr(function, "__name__", name), vars(module)
    imported = function.__module__ != members.get("__name__")
    if any(members.get(hook) is function for hook in known):
        return True
    if name.startswith("_"):
        return imported or own_name != name
    # `import reference as refrence` must not leave a probe unchecked.
    if difflib.get_close_matches(name, [hook for hook in known if hook not in members], cutoff=0.85):
        return False
    is_hook = hasattr(ProbeHooks, own_name) or hasattr(PluginHooks, own_name)
    return is_hook and (imported or own_name != name)


def _as_function(wrapped: Callable[..., Any]) -> Callable[..., Any]:
    """pluggy passes over a hook that is no plain function, as one under `functools.cache` is."""
    return functools.wraps(wrapped)(lambda *arguments: wrapped(*arguments))


def _check_arguments(hook: str, function: Callable[..., Any], offered: list[str]) -> None:
    for argument in inspect.signature(function).parameters.values():
        if argument.name not in offered:
            mend = suggest(argument.name, offered) if offered else "It takes none."
            raise UsageError(f"The hook {hook}() has no argument {argument.name!r}. {mend}")
        if argument.default is not argument.empty:
            raise UsageError(
                f"{hook}() gives {argument.name!r} a default, so it would never be passed. Remove it."
            )
        if argument.kind is not argument.POSITIONAL_OR_KEYWORD:
            raise UsageError(f"{hook}() must take {argument.name!r} as a plain argument, without * or /.")
