"""Kernel probes for Tenstorrent accelerators.

A probe needs these names and the helpers in `ttprobe.tt`. Every other kind of plugin also uses
`ttprobe.plugin`. Every other module is private.
"""

from ttprobe._api import Results, run
from ttprobe._contract.errors import NotReady, UsageError
from ttprobe._contract.hooks import hookimpl
from ttprobe._contract.nouns import Case, Param, Skip, Target, Variant, Work
from ttprobe._contract.tolerance import Tolerance
from ttprobe._contract.version import __version__
from ttprobe._results.combine import combine
from ttprobe._results.experiment import Experiment

__all__ = [
    "Case",
    "Experiment",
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
