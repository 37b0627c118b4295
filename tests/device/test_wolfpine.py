"""The shortcuts and the limits of the wolfpine device."""

import re
import subprocess
import sys

import psutil
import pynng
import pytest

from ttprobe.plugin import Setup
from ttprobe_wolfpine.device import Wolfpine


def test_neither_the_shortcuts_nor_the_order_changes_a_value_or_a_cycle(run):
    forwards = run("stock_ops.py", "k=128,64")
    backwards = run("stock_ops.py", "k=64,128", device="wolfpine-without:shortcuts")
    assert forwards.statuses == backwards.statuses == ["pass"] * 2
    assert [(r["metrics"], r["time"]) for r in backwards.cases[::-1]] == [
        (r["metrics"], r["time"]) for r in forwards.cases
    ]


def test_runs_of_products_change_no_value_or_cycle_either(run):
    """They are taken whole only after 2,000 instructions, which the first call has."""
    words = "matmul.cmm_sweep", "proj", "cfgs=4x2", "--without", "guards,sanitizer"
    quick, plain = run(*words), run(*words, device="wolfpine-without:shortcuts")
    assert quick.statuses == ["pass"] * 2
    assert [(r["accuracy"], r["time"]) for r in quick.cases] == [
        (r["accuracy"], r["time"]) for r in plain.cases
    ]


def test_a_case_that_would_take_hours_is_refused_with_its_estimate(probe, run):
    probe.write(
        "huge.py",
        """
        import ttnn
        from ttprobe import hookimpl

        @hookimpl
        def setup_tensors(device):
            return [ttnn.empty((8192, 8192), ttnn.bfloat16, ttnn.TILE_LAYOUT, device) for _ in range(2)]

        @hookimpl
        def build_op(tensors):
            return lambda: ttnn.matmul(*tensors)
        """,
    )
    (record,) = run("huge.py", "--without", "guards").cases
    assert record["status"] == "skip"
    assert re.search(r"it would take about \d+ hours. Use size=small", record["message"])


def test_the_server_ends_with_its_host(tmp_path):
    with pynng.Pair1(listen=f"ipc://{tmp_path}/s", recv_timeout=120_000) as socket:
        command = f'"{sys.executable}" -m ttprobe_wolfpine.server.main "{tmp_path}"; true'
        host = subprocess.Popen(
            ["sh", "-c", command], env={"NNG_SOCKET_ADDR": f"ipc://{tmp_path}/s"}, cwd=tmp_path
        )
        try:
            socket.recv()  # its greeting
            (server,) = psutil.Process(host.pid).children()
        finally:
            host.kill()
            host.wait()
        try:
            assert ends(server)
        finally:
            if server.is_running():
                server.kill()


def ends(process):
    for _ in range(300):
        if psutil.wait_procs([process], timeout=0.1)[0] or process.status() == psutil.STATUS_ZOMBIE:
            return True
    return False


def test_a_launch_that_goes_on_too_long_is_a_skip(run):
    outcome = run("long_launch.py", env={"TTPROBE_WOLFPINE_LIMIT": "0.02"})
    assert (outcome.statuses, outcome.code) == (["skip"], 1)
    assert (
        "still at work after 10,000 core cycles. Use size=small or --device ttsim"
        in outcome.cases[0]["message"]
    )


def test_another_release_is_refused(probe, run):
    probe.install("wolfpine", {})
    outcome = run("stock_ops.py")
    assert outcome.code == 2
    assert "wolfpine 1.0 is installed, but ttprobe fixes 2.2 only" in outcome.stderr


@pytest.mark.parametrize(
    ("wanted", "opened"),
    [(None, (2, 2)), ((1, 1), (1, 1)), ((3, 2), (4, 2)), ((10, 6), (10, 7)), ((13, 1), (13, 10))],
)
def test_the_grid_grows_to_one_that_ttnn_opens(wanted, opened):
    assert Wolfpine().settle(Setup(grid=wanted)).grid == opened


def test_dprint_is_heard_while_the_kernel_runs_and_up_to_a_stop(run):
    coloured = {"TT_METAL_DPRINT_CORES": "0,0", "CI": "true"}
    outcome = run("printing.py", "--live", "--timeout", "20", env=coloured)
    assert outcome.statuses == ["unchecked", "hang", "fail", "fail"]
    assert outcome.stderr.count("line 299") == 2
    assert re.findall(r"about to (\w+)", outcome.stderr) == ["wait", "stray", "leave"]
    assert not re.search("Opening user mode device driver|Traceback", outcome.stderr)
    assert "Times include the cost of TT_METAL_DPRINT_CORES." in " ".join(outcome.stdout.split())
