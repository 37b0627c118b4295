"""Replays a trace with the dispatcher in one fixed state. Only the worker imports this."""

from __future__ import annotations

from typing import Any

import ttnn

from ttprobe import tt
from ttprobe_sim.findings import Launch
from ttprobe_sim.library import Library

_RING_PAGES = 128
"""Of each of the dispatcher's two rings."""


def replay(device: ttnn.MeshDevice, library: Library, trace: Any, programs: int) -> list[Launch]:
    """The dispatcher does more where a ring ends, so earlier cases would otherwise move these cycles."""
    ttnn.synchronize_device(device)
    _wind_go_signals(device, library, programs + 1)  # a replay starts with a signal of its own
    for _ in range(_RING_PAGES):
        if library.ring_pages(of_go_signals=False) % _RING_PAGES == 0:
            break
        ttnn.record_event(device, 0)  # it takes an odd number of pages, so it reaches each
    library.take_launches()
    library.run_back_to_back(True)
    try:
        ttnn.execute_trace(device, trace, cq_id=0, blocking=True)
    finally:
        library.run_back_to_back(False)
    return library.take_launches()


def _wind_go_signals(device: ttnn.MeshDevice, library: Library, signals: int) -> None:
    """With at least one empty program, since each core's firmware keeps the NoC of the last."""
    unused = ttnn.allocate_tensor_on_device(ttnn.Shape([1, 1]), ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT, device)
    nothing = tt.Program(tt.cores(1))
    nothing.writer("void kernel_main() {}\n")
    page = (library.ring_pages(of_go_signals=True) + 1) % _RING_PAGES
    meets_the_end = not 0 < page < _RING_PAGES - signals  # the prefetcher turns round at page 0
    for _ in range(1 + ((1 - page) % _RING_PAGES if meets_the_end else 0)):
        nothing.run(unused)
