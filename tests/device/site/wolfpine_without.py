"""`--device wolfpine-without:NAME` is wolfpine with one fix, or all of the shortcuts, left out."""

import os

from ttprobe import hookimpl
from ttprobe_wolfpine.device import Wolfpine


class WolfpineWithout(Wolfpine):
    name = "wolfpine-without"
    _server_arguments = (__file__,)

    def __init__(self, argument=""):
        super().__init__()
        self.argument = argument

    def environment(self, setup, scratch):
        return {**super().environment(setup, scratch), "LEFT_OUT": self.argument}


@hookimpl
def devices():
    return [WolfpineWithout]


if __name__ == "__main__":
    from ttprobe_wolfpine.server.main import COSTS, FIXES, SHORTCUTS, main

    patches = (*SHORTCUTS, *FIXES, *COSTS)
    kept = [patch for patch in patches if os.environ["LEFT_OUT"] not in patch.__module__.split(".")]
    assert len(kept) < len(patches)
    main(kept)
