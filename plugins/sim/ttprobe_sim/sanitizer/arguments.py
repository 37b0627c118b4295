"""How many runtime arguments a custom op gives its kernels. Only the worker imports this."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import ttnn

from ttprobe import tt
from ttprobe_sim.library import GivenArguments

_WRITER, _READER, _COMPUTE = (0,), (1,), (2, 3, 4)


def given_arguments(op: tt.Op) -> Iterator[GivenArguments]:
    programs = [each for each in (*op.args, *op.kwargs.values()) if isinstance(each, ttnn.ProgramDescriptor)]
    for kernel in (kernel for program in programs for kernel in program.kernels):
        if any(getattr(kernel, name) for name in dir(kernel) if "named_" in name and "_runtime_" in name):
            continue  # ttnn appends these, in a layout of its own
        own, common, processors = (
            kernel.runtime_args,
            len(kernel.common_runtime_args),
            _processors(kernel.config),
        )
        for core in ttnn.corerange_to_cores(kernel.core_ranges):
            try:
                count = len(own[core.x][core.y])
            except IndexError:
                count = 0
            yield from (GivenArguments(core.x, core.y, each, count, common) for each in processors)


def _processors(config: Any) -> tuple[int, ...]:
    if isinstance(config, ttnn.DataMovementConfigDescriptor):
        return (config.processor.value,)
    if isinstance(config, ttnn.ReaderConfigDescriptor):
        return _READER
    return _WRITER if isinstance(config, ttnn.WriterConfigDescriptor) else _COMPUTE
