"""What a plugin's command needs to find, run and show a probe, as `probe run` does. See docs/plugins.md."""

from ttprobe._cli.destination import Destination
from ttprobe._cli.options import case_options, run_options, search_options, sweep_options
from ttprobe._cli.output import show, show_section
from ttprobe._cli.running import Run, program
from ttprobe._contract.probe_ref import ProbeRef
from ttprobe._contract.records import Params
from ttprobe._contract.span import Grid, Span, size_of
from ttprobe._supervisor.devices import choose_devices, default_device
from ttprobe._supervisor.interpreter import find_python
from ttprobe._supervisor.pool import spread
from ttprobe._supervisor.runner import Runner
from ttprobe._supervisor.schedule import Batch, Job, Lookahead
from ttprobe._supervisor.search import CaseSource, Space
from ttprobe._system.discovery import installed_probes, probe_root, select_probes
from ttprobe._system.paths import state_dir
from ttprobe._system.plugins import Plugins, discover
from ttprobe._system.progress import StderrProgress

__all__ = [
    "Batch",
    "CaseSource",
    "Destination",
    "Grid",
    "Job",
    "Lookahead",
    "Params",
    "Plugins",
    "ProbeRef",
    "Run",
    "Runner",
    "Space",
    "Span",
    "StderrProgress",
    "case_options",
    "choose_devices",
    "default_device",
    "discover",
    "find_python",
    "installed_probes",
    "probe_root",
    "program",
    "run_options",
    "search_options",
    "select_probes",
    "show",
    "show_section",
    "size_of",
    "spread",
    "state_dir",
    "sweep_options",
]
