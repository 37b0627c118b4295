"""bootstrap CACHE FULL [LIGHT]: readies the environment FULL, or failing that LIGHT, and prints which.

It runs before anything is installed, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import signal
import sys
from pathlib import Path

from environments import update_full, update_light
from steps import Failed, Steps, say


def ready_environment(cache: Path, full: Path, light: Path | None = None) -> Path:
    steps = Steps(cache, full.with_suffix(".lock"))
    try:
        update_full(steps, full)
    except Failed as failure:
        if light is None or full.exists():  # If it exists, ttnn can be had: the fault lies elsewhere.
            raise
        say(f"{failure}\nGoing on without ttnn: probes can be listed, but not run.")
        update_light(steps, light)
        return light
    return full


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cache, *environments = map(Path, sys.argv[1:])
    try:
        print(ready_environment(cache, *environments))
    except Failed as failure:
        say(f"{failure}\nttprobe is not set up. See docs/install.md.")
        return 2
    except OSError as error:
        say(f"Cannot write to {cache}: {error}. Set TTPROBE_CACHE to a writable folder with 5 GB free.")
        return 2
    except KeyboardInterrupt:
        say("\nThe set-up was interrupted. The next call takes it up again.")
        return 130
    return 0


sys.exit(main())
