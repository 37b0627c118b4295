"""Kernel probes for Tenstorrent accelerators.

A probe needs these names and the helpers in `ttprobe.tt`. Devices, output formats and observers use
`ttprobe.plugin`. Every other module is private.
"""

from ttprobe._api import run
from ttprobe._errors import NotReady, UsageError
from ttprobe._hooks import hookimpl
from ttprobe._model import Case, Param, Skip, Target, Variant, Work
from ttprobe._results import Results
from ttprobe._timing.combine import combine
from ttprobe._tolerance import Tolerance
from ttprobe._version import __version__

__all__ = [
    "Case",
    "NotReady",
    "Param",
    "Results",
    "Skip",
    "Target",
    "Tolerance",
    "UsageError",
    "Variant",
    "Work",
    "__version__",
    "combine",
    "hookimpl",
    "run",
]
