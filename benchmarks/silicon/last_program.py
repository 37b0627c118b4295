"""A plugin for accuracy.py: the kernel duration of a call's last program."""

from ttprobe import hookimpl
from ttprobe.plugin import Instrument, Measurement


class LastProgram(Instrument):
    name = "last-program"

    def inspect(self, device, call):
        call()
        yield Measurement("last_program", call.session.launches[-1]["phases"][1], "cycles")


@hookimpl
def instruments():
    return [LastProgram]
