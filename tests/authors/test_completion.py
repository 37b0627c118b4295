import os
import re
import subprocess
import sysconfig

import pytest

from authors.pages import page


@pytest.mark.slow
def test_tab_completes_in_bash(probe, adder):
    probe.install("team", {"adder": adder}, probes={"team.adder": "adder"})
    probe.write("sub/mine.py", adder)
    (enable,) = re.findall(r"^\| bash .*`(.*)`", page("commands.md"), re.MULTILINE)
    typed = ["probe ne", "probe new x --ker", "probe run team.a", "probe check sub/m", "probe report su"]
    # Readline serves a pipe too. Ctrl-A goes to the line's start, so that the line is echoed and not run.
    keys = f"{enable}\n" + "".join(f"{line}\t\x01echo \n" for line in typed)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    bash = probe.start(
        command=["bash", "--norc", "-i"],
        env={"PATH": path, "HISTFILE": os.devnull, "INPUTRC": os.devnull},
        stdin=subprocess.PIPE,
        start_new_session=True,
    )
    assert probe.finish(bash, input=keys).stdout.splitlines() == [
        "probe new",
        "probe new x --kernel",
        "probe run team.adder",
        "probe check sub/mine.py",
        "probe report sub/",
    ]
