"""The supervisor tells a server's death from its good end."""

import os
import subprocess

import pytest

from ttprobe_wolfpine import server_process


@pytest.mark.parametrize(
    ("end", "said"),
    [
        ("kill -SEGV $$", "died of SIGSEGV."),
        ("kill -KILL $$", "died of SIGKILL (killed, perhaps for lack of memory)."),
        ("exit 3", "died with exit status 3;"),
        (f"rm {server_process.PID_FILE}", None),
    ],
)
def test_a_death_is_named_and_a_good_end_is_none(tmp_path, end, said):
    server_process.write_script(["sh", "-c", f"ulimit -c 0; echo; read line; {end}"], tmp_path)
    assert server_process.death(tmp_path) is None
    with subprocess.Popen(tmp_path / "run.sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        assert server_process.death(tmp_path) is None
        server.stdin.close()
        os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)  # like ttnn, leave it unreaped
        death = server_process.death(tmp_path)
    assert said in death if said else death is None


def test_a_server_that_ends_with_its_worker_has_not_died(tmp_path):
    server_process.write_script(["true"], tmp_path)
    subprocess.run(["sh", "-c", "./run.sh; true"], cwd=tmp_path, check=True)
    assert (tmp_path / server_process.PID_FILE).exists()
    assert server_process.death(tmp_path) is None
