"""`--device wolfpine-counting` appends the size of each NoC read of bfloat8_b tiles to the file in READS."""

import os

from ttprobe import hookimpl
from ttprobe_wolfpine.device import Wolfpine


class WolfpineCounting(Wolfpine):
    name = "wolfpine-counting"
    _server_arguments = (__file__,)


@hookimpl
def devices():
    return [WolfpineCounting]


if __name__ == "__main__":
    from ttprobe_wolfpine.server.main import main
    from ttprobe_wolfpine.server.noc.commands import READ
    from ttprobe_wolfpine.server.noc.interface import Interface
    from ttprobe_wolfpine.server.patching import around

    @around(Interface, "_serve")
    def count(original, interface, command, *arguments):
        if command.kind == READ and command.size % 1088 == 0:
            with open(os.environ["READS"], "a") as reads:
                print(command.size, file=reads)
        return original(interface, command, *arguments)

    main()
