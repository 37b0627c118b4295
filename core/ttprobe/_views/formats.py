"""The bundled output formats. Every command loads this plugin, so a renderer is imported on first use."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from ttprobe._contract.format import Format
from ttprobe._contract.hooks import hookimpl

if TYPE_CHECKING:
    from ttprobe._results.reading import ResultSet

_SUFFIXES = {"table": ".txt", "markdown": ".md", "csv": ".csv", "junit": ".xml", "html": ".html"}


@hookimpl
def formats() -> list[Format]:
    return [_lazy_format(name, suffix) for name, suffix in _SUFFIXES.items()]


def _lazy_format(name: str, suffix: str) -> Format:
    def render(results: ResultSet) -> str:
        module = importlib.import_module(f"ttprobe._views.{name}")
        rendered: str = getattr(module, f"render_{name}")(results)
        return rendered

    return Format(name, suffix, render)
