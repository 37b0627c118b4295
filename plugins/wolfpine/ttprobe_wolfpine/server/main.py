"""Runs wolfpine's Blackhole server with the fixes. ttnn starts it, as a child of the worker."""

from __future__ import annotations

import os
import signal
import sys
import textwrap
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

from framework.sim.blackhole.__main__ import main as serve

from ttprobe_wolfpine import limits, server_process
from ttprobe_wolfpine.server import cores, launches, noc, reasons, refusals
from ttprobe_wolfpine.server.costs import COSTS
from ttprobe_wolfpine.server.fixes import FIXES
from ttprobe_wolfpine.server.inside import tensix
from ttprobe_wolfpine.server.observing import Deadlock, Observer
from ttprobe_wolfpine.server.shortcuts import SHORTCUTS

_NOT_SHOWN_LIVE = "[server] "


def main(patches: Iterable[Callable[[], None]] = (*SHORTCUTS, *FIXES, *COSTS)) -> None:
    worker = os.getppid()
    threading.Thread(target=_exit_with, args=(worker,), daemon=True).start()
    scratch = Path(sys.argv[1])
    cores.apply()
    noc.apply()
    for patch in patches:
        patch()
    refusals.apply()
    tensix.apply()
    launches.count_cycles(scratch / limits.LAUNCH_LOG, observer := Observer(scratch))
    try:
        serve([])
        (scratch / server_process.PID_FILE).unlink(missing_ok=True)
        return
    except launches.TooLarge as error:
        verdict = f"skip: {error}"
    except Deadlock:
        observer.stop(None)
        verdict = "hang: wolfpine found a deadlock"
    except Exception as error:
        print(textwrap.indent(traceback.format_exc(), _NOT_SHOWN_LIVE), file=sys.stderr)
        verdict = f"crash: {reasons.reason(error)}"
        if fault := reasons.fault(error):
            observer.stop(fault)
            verdict = "fail: wolfpine stopped the program"
    print(f"\n{limits.VERDICT_PREFIX} {' '.join(verdict.split())}", file=sys.stderr, flush=True)
    if os.getppid() == worker:
        os.kill(worker, signal.SIGKILL)  # it would wait for our answer for ever


def _exit_with(worker: int) -> None:
    """As shipped, the server outlives a killed host and spins at full CPU."""
    while os.getppid() == worker:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    main()
