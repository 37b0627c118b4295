"""`--device modelled-card` is the card's session on ttnn's mock device, with a model for what the mock lacks:
traces and a clock. A probe says what its call costs with `device_work`. `modelled-card:profiler` also has
the profiler of a Tracy build."""

import itertools
import os
import types

from ttprobe import hookimpl
from ttprobe_mock.device import Mock

REPLAY_US, EAGER_CALL_US = 30.0, 11.0


class Clock:
    def __init__(self):
        self.microseconds = 0.0
        self.traces = {}
        self.capturing = None
        self.region = 0
        self.unread, self.read = [], []
        self.ids = itertools.count()

    def used(self):
        return sum(size for trace in self.traces.values() for _, size in trace)

    def begin(self, device, cq_id):
        assert self.capturing is None
        self.capturing = self.traces[identity := next(self.ids)] = []
        return identity

    def end(self, device, trace, cq_id):
        self.capturing = None
        if self.used() > self.region:
            raise RuntimeError(f"Creating trace buffers of size {self.used()}B on MeshDevice 1, but only ...")

    def execute(self, device, trace, cq_id, blocking):
        self.microseconds += REPLAY_US + sum(cost for cost, _ in self.traces[trace])

    def read_profiler(self, device):
        self.read, self.unread = self.unread, []

    def programs(self):
        analyses = [
            {"DEVICE KERNEL DURATION [ns]": types.SimpleNamespace(duration=1000 * us)} for us in self.read
        ]
        return {0: [types.SimpleNamespace(program_analyses_results=each) for each in analyses]}


CLOCK = Clock()


def device_work(microseconds, trace_bytes=20_000, reads_back=False):
    if CLOCK.capturing is None:
        CLOCK.microseconds += microseconds + EAGER_CALL_US
        CLOCK.unread.append(microseconds)
    elif reads_back:
        raise RuntimeError("TT_FATAL @ queue.cpp:1: no\ninfo:\nReads are not supported during trace capture.")
    else:
        CLOCK.capturing.append((microseconds, trace_bytes))


class ModelledCard(Mock):
    name = "modelled-card"
    computes = True
    traces = True

    def __init__(self, argument=""):
        super().__init__()
        self.argument = argument

    def open(self, setup, scratch):
        if self.argument == "profiler":  # the wheel would refuse it
            assert os.environ.pop("TT_METAL_DEVICE_PROFILER") == "1"
        import ttnn

        from ttprobe._ttnn.in_worker import traces

        if self.argument == "profiler":
            ttnn.ReadDeviceProfiler, ttnn.get_latest_programs_perf_data = CLOCK.read_profiler, CLOCK.programs
        CLOCK.region = setup.options["trace_region_size"]
        ttnn.begin_trace_capture, ttnn.end_trace_capture = CLOCK.begin, CLOCK.end
        ttnn.execute_trace, ttnn.release_trace = CLOCK.execute, lambda device, trace: CLOCK.traces.pop(trace)
        traces.time = types.SimpleNamespace(perf_counter=lambda: CLOCK.microseconds / 1e6)
        traces.TraceTimer._region = lambda timer: types.SimpleNamespace(
            num_banks=1,
            total_bytes_allocated_per_bank=CLOCK.used(),
            total_bytes_free_per_bank=CLOCK.region - CLOCK.used(),
        )
        return super().open(setup, scratch)


@hookimpl
def devices():
    return [ModelledCard]
