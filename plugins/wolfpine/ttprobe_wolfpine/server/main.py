"""Runs wolfpine's Blackhole server with the fixes. ttnn starts it, as a child of the worker."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

from framework.sim.blackhole.__main__ import main as serve

from ttprobe_wolfpine import limits
from ttprobe_wolfpine.server import launches, noc
from ttprobe_wolfpine.server.costs import COSTS
from ttprobe_wolfpine.server.fixes import FIXES
from ttprobe_wolfpine.server.riscv import cores
from ttprobe_wolfpine.server.shortcuts import SHORTCUTS


def main(patches: Iterable[Callable[[], None]] = (*SHORTCUTS, *FIXES, *COSTS)) -> None:
    worker = os.getppid()
    threading.Thread(target=_exit_with, args=(worker,), daemon=True).start()
    try:
        cores.apply()
        noc.apply()
        for patch in patches:
            patch()
        launches.count_cycles(Path(sys.argv[1]) / limits.LAUNCH_LOG)
        serve([])
        return
    except launches.TooLarge as error:
        verdict = f"skip: {error}"
    except NotImplementedError as error:
        place = traceback.extract_tb(error.__traceback__)[-1].name
        verdict = f"crash: wolfpine does not model this ({error or place}). Try --device ttsim"
    except Exception as error:
        traceback.print_exc()
        verdict = f"crash: wolfpine stopped: {type(error).__name__}: {error}"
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
