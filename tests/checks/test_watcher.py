"""`--sanitize`, on logs in the format of ttnn 0.81. device/probes/watched.py makes real ones."""

import os
import threading

import pytest

from support.site.host_devices import Host
from ttprobe import UsageError
from ttprobe._supervisor.instruments import Instruments
from ttprobe._system.plugins import Plugins
from ttprobe._system.progress import StderrProgress
from ttprobe_card.device import Card
from ttprobe_checks.watcher import Watcher
from ttprobe_mock.device import Mock
from ttprobe_ttsim.device import Ttsim, TtsimTrace

KERNELS = [
    "blank",
    "/k/reader.cpp",
    "/k/compute.cpp",
    "/k/writer.cpp",
    "tt_metal/impl/dispatch/kernels/cq.cpp",
]
STARVED = "CWFW,CRBW,   K,MWDD,   K"
STARVED_TEXT = (
    "reader.cpp waits in cb_reserve_back for room in a circular buffer; "
    "compute.cpp runs, or waits in cb_wait_front or cb_reserve_back; "
    "writer.cpp waits in cb_wait_front for pages in a circular buffer"
)


def place(x=0, y=0, chip=0):
    return f"Device {chip} worker core(x={x:2},y={y:2}) virtual(x={x + 1:2},y={y + 2:2})"


def core(waypoints, x=0, y=0, chip=0, state="G|BNT", ids="  3|  1|  2|  2|  2", buffers=""):
    return f"{place(x, y, chip)}: {waypoints}  rmsg:H1{state} h_id:  1 smsg:GGGG {buffers}\nk_ids:{ids}\n"


def dump(number, *cores, more=""):
    idle = core("  GW,   W,   W,   W,   W", 12, 9, state="D|BNT")
    dispatcher = core("UAPW,   W,   W,   W,   W", 13, 0, state="G|Bnt", ids="  4|  0|  0|  0|  0")
    names = "".join(f"k_id[{index:3}]: {path}\n" for index, path in enumerate(KERNELS))
    body = "".join([*cores, idle, dispatcher, names, more])
    return f"-----\nDump #{number} at {number:.3f}s\n{body}Dump #{number} completed at {number}.020s\n"


@pytest.fixture
def log_file(tmp_path):
    (tmp_path / "generated/watcher").mkdir(parents=True)
    return tmp_path / "generated/watcher/watcher.log"


@pytest.fixture
def hang(tmp_path, log_file):
    def hang(*dumps):
        log_file.write_text("At 1.0s starting\n" + "".join(dumps) + f"-----\nDump #99 at 99.0s\n{place()}: ")
        return [(hazard.kind, hazard.message) for hazard in Watcher().explain_hang(tmp_path, "")]

    return hang


def test_like_cores_are_grouped_and_the_odd_one_leads(hang):
    crowd = [core(STARVED, x, y) for x in range(3) for y in (1, 2)]
    odd = core("NTW , NSW,   W,   W,   W", 11, 0, state="G|bNt")
    assert hang(dump(1), dump(8, *crowd, odd), dump(9, *crowd, odd)) == [
        ("waiting", "on core (11,0): reader.cpp waits in noc_semaphore_wait for a semaphore to take a value"),
        ("waiting", f"on 6 cores, (0,1) to (2,2): {STARVED_TEXT}"),
    ]


def test_scattered_cores_and_chips_are_named_as_they_are(hang):
    cores = [core(STARVED, x, x, chip) for x in (0, 1) for chip in (0, 1)] + [core(STARVED, chip=2)]
    assert [message.partition(":")[0] for _, message in hang(dump(1, *cores))] == [
        "on core (0,0) of chip 2",
        "on 2 cores, (0,0) (1,1) of chip 0, 1",
    ]


def test_other_states_of_a_core(hang):
    ((_, message),) = hang(dump(1, core("MINE,NKFD,  KD,MWDW,   K", buffers="cb[16](rcv 3!=ack 1) ")))
    assert message.split("; ") == [
        "on core (0,0): reader.cpp has ended",
        "compute.cpp (unpack) has ended",
        "compute.cpp (math) waits in tile_regs_acquire for the packer to release the destination registers",
        "compute.cpp (pack) runs, or waits in cb_reserve_back",
        "writer.cpp last passed the waypoint MINE",
        "buffer 16 had 3 pushed and 1 popped",
    ]


def test_kernels_that_move_are_not_called_stuck_and_an_idle_device_explains_nothing(hang):
    ((kind, message),) = hang(dump(1, core("CWFW,NRBW,UPAD,MWDD,   K")), dump(2, core(STARVED)))
    assert (kind, "longer --timeout" in message) == ("still_running", True)
    assert hang(dump(1, core(STARVED)), dump(2)) == []


def stopped(finding):
    lines = [finding, "Last waypoint: CWFW,NARW,   K,MWDD,   K", "While running kernels:"]
    lines += [" BRISC: /k/writer.cpp", " NCRISC: /k/reader.cpp", " TRISC0: blank"]
    log = "".join(
        f"2026-01-01 10:00:00.000 | info     |    Metal | {line} (reader.cpp:9)\n" for line in lines
    )
    (hazard,) = Watcher().explain_crash(None, f"{log}terminate called after throwing an instance\n")
    return hazard


READ = (
    f"{place(10, 3)}: NCRISC using noc0 tried to unicast read 2032 bytes to local L1[0x01b480] "
    "from DRAM core w/ virtual coords 17-14 DRAM[addr=0x00100090]"
)
MULTICAST = (
    f"{place()}: BRISC using noc1 tried to multicast write 64 bytes from local L1[0x01b480] "
    "to Tensix core range w/ virtual coords 3-3-4-3 L1[addr=0x0001b480]"
)
NOWHERE = READ.replace("DRAM core", "Unknown core").replace("DRAM[", "[")
PENDING = (
    f"{place()}: BRISC detected an inter-kernel data race due to kernel completing with pending NOC "
    "transactions (missing NOC {} barrier). Current kernel: /k/writer.cpp."
)


def test_a_bad_transfer_names_its_kernel_core_and_both_ends():
    assert stopped(f"{READ} (invalid address alignment in NOC transaction).").message == (
        "reader.cpp (NCRISC) on core (10,3) tried to read 2032 bytes from 0x00100090 of the DRAM at NoC "
        "address 17-14 to its L1 0x01b480 on NoC 0, and the two addresses are not aligned as the NoC needs"
    )


@pytest.mark.parametrize(
    ("finding", "kind", "words"),
    [
        (f"{READ} (NOC transaction overflows a circular buffer).", "buffer_overflow", "end of a circular"),
        (f"{READ} (Local L1 address overflow).", "bad_address", "end of its own L1"),
        (f"{READ} (NOC target address underflow).", "bad_address", "starts below the memory"),
        (f"{READ} (zero length transaction).", "bad_transfer", "cannot be empty"),
        (f"{READ} (something new).", "noc_error", "on NoC 0, something new"),
        (
            f"{READ} (submitting a non-mcast transaction when there's a linked transaction).",
            "linked_transaction",
            "linked multicast was still open",
        ),
        (
            f"{NOWHERE} (NOC target address did not map to any known Tensix/Ethernet/DRAM/PCIE core).",
            "bad_address",
            "where there is no core",
        ),
        (
            f"{MULTICAST} (multicast invalid range).",
            "bad_multicast",
            "writer.cpp (BRISC) on core (0,0) tried",
        ),
        (
            f"{place()}: BRISC core overflowed L1 with access to 0x180000 of length 4 (past the end).",
            "bad_address",
            "accessed 4 bytes at 0x180000",
        ),
        (PENDING.format("non-posted writes sent"), "in_flight", "lacks a write barrier"),
        (PENDING.format("posted writes sent"), "in_flight", "lacks a flush"),
        (PENDING.format("reads flushed"), "in_flight", "lacks a read barrier"),
        (
            f"{place()}: TRISC0 accessed unique runtime arg index out of bounds. Current kernel: /k/c.cpp.",
            "bad_argument",
            "c.cpp (TRISC0) on core (0,0) read a runtime argument past",
        ),
        (
            "TT_THROW: Watcher found corruption at L1[0] on core 1-2: read 7",
            "corruption",
            "writer.cpp, reader",
        ),
        (
            "Watcher unexpected assert state on core 1-2, reported OK but got processor 218, line 13.",
            "corruption",
            "or read when half written",
        ),
    ],
)
def test_each_kind_of_stop(finding, kind, words):
    hazard = stopped(finding)
    assert (hazard.kind, words in hazard.message, ".cpp:9" in hazard.message) == (kind, True, False)


def test_an_asserts_line_is_the_kernels_only_if_an_assert_stands_there(tmp_path):
    (kernel := tmp_path / "my kernel.cpp").write_text("void kernel_main() {\n    ASSERT(false);\n}\n")
    said = f"{place()}: BRISC tripped an assert on line {{}}. Note that so on. Current kernel: {kernel}."
    own, other = (stopped(said.format(line)) for line in (2, 3))
    assert (own.source, other.source) == ("my kernel.cpp:2", None)
    assert other.message.endswith("failed an ASSERT on line 3 of its file or of a header")


def test_another_death_is_not_put_down_to_the_watcher(tmp_path):
    log = "Watcher server initialized, disabled features: None\nFatal Python error: Segmentation fault\n"
    assert Watcher().explain_crash(tmp_path, log) == Watcher().explain_hang(tmp_path, log) == []


def test_a_full_stack_fails_the_variant_that_filled_it_and_no_later_one(tmp_path, log_file, monkeypatch):
    monkeypatch.setenv("TT_METAL_LOGS_PATH", str(tmp_path))
    full = "\tBRISC highest stack usage: 0 bytes free, on core 1-2, running kernel /k/writer.cpp (OVERFLOW)\n"
    done, watcher = threading.Event(), Watcher()

    def keep_dumping():
        while not done.wait(0.005):
            with log_file.open("a") as log:
                log.write(dump(1, more=f"Stack usage summary:\n{full}"))

    def findings(name):
        return list(watcher.watch(None, type("Call", (), {"name": name, "__call__": lambda self: None})()))

    (dumper := threading.Thread(target=keep_dumping)).start()
    try:
        (hazard,), (remark,) = findings("deep"), findings("innocent")
    finally:
        done.set()
        dumper.join()
    assert hazard.message == "writer.cpp used all of its stack, on BRISC of the core at NoC address 1-2"
    assert "run this variant alone" in remark.text


def test_the_log_is_kept_small(tmp_path, log_file):
    log_file.touch()
    for size, kept in ((1 << 20, 1 << 20), (33 << 20, 0)):
        os.truncate(log_file, size)
        Watcher().poll(tmp_path)
        assert log_file.stat().st_size == kept


@pytest.fixture(scope="module")
def plugins():
    return Plugins()


def chosen(plugins, device, *wanted):
    instruments = Instruments(StderrProgress())
    instruments.choose(plugins, device, wanted, ())
    return instruments


@pytest.mark.parametrize(("kind", "interval"), [(Card, "250ms"), (Ttsim, "1ms"), (TtsimTrace, "1ms")])
def test_where_it_works_it_takes_no_time_and_a_hang_without_it_points_to_it(
    plugins, kind, interval, tmp_path
):
    on, off = chosen(plugins, kind(), "watcher"), chosen(plugins, kind())
    assert on.environment(tmp_path)["TT_METAL_WATCHER"] == interval
    assert (on.allow_timing, on.allow_compiling_ahead, on.hang_advice) == (False, False, [])
    assert (off.allow_timing, off.hang_advice) == (True, ["To see what each core waits for, add --sanitize"])


@pytest.mark.parametrize(
    ("device", "cause"),
    [(Mock(), "runs none"), (Host(), "runs none")],
)
def test_elsewhere_it_is_refused_and_not_advised(plugins, device, cause):
    with pytest.raises(UsageError, match=cause):
        chosen(plugins, device, "watcher")
    assert chosen(plugins, device).hang_advice == []


def test_it_does_not_go_with_a_profiler(plugins):
    with pytest.raises(UsageError, match="--with kernel-time is for times, and with watcher none is taken"):
        chosen(plugins, Card(), "watcher", "kernel-time")
