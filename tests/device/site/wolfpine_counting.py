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
    from framework.network.tt_noc import NUI

    from ttprobe_wolfpine.server.main import main
    from ttprobe_wolfpine.server.patching import around

    @around(NUI, "send_response")
    def count(original, router, request, response):
        if request.action.name == "READ" and request.data_length_bytes % 1088 == 0:
            with open(os.environ["READS"], "a") as reads:
                print(request.data_length_bytes, file=reads)
        return original(router, request, response)

    main()
