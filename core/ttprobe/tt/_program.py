"""Assembles a program for `ttnn.generic_op`."""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import ttnn

from ttprobe.tt._kernel_source import _source_arguments
from ttprobe.tt._tensors import tile_bytes

Arguments = Sequence[Any]
"""Whole numbers, and tensors: see `Program`."""
PerCore = Mapping[tuple[int, int], Arguments]


class Program:
    """Kernels, circular buffers and semaphores on a set of cores.

    A kernel's `source` is the path of a file, or the C++ itself as a string.

    A tensor among a kernel's `compile_args` stands for its `TensorAccessorArgs`; among `common_args` or
    `core_args` it stands for its address. `constants` (for `get_named_compile_time_arg_val`) and `defines`
    reach every kernel.
    """

    def __init__(
        self,
        cores: ttnn.CoreRangeSet,
        *,
        constants: Mapping[str, int] | None = None,
        defines: Mapping[str, object] | None = None,
    ) -> None:
        self._cores = cores
        self._constants = [(name, int(value)) for name, value in (constants or {}).items()]
        self._defines = [(name, str(value)) for name, value in (defines or {}).items()]
        self._kernels: list[Any] = []
        self._buffers: list[Any] = []
        self._semaphores: list[Any] = []
        self._tensors: list[Any] = []  # a descriptor holds an address, and would not keep the tensor alive

    def buffer(
        self, index: int, pages: int, dtype: ttnn.DataType = ttnn.bfloat16, *, page_bytes: int | None = None
    ) -> None:
        """A circular buffer. A page is a tile, unless `page_bytes` says otherwise."""
        size = page_bytes or tile_bytes(dtype)
        page = ttnn.CBFormatDescriptor(buffer_index=index, data_format=dtype, page_size=size)
        self._buffers.append(
            ttnn.CBDescriptor(total_size=pages * size, core_ranges=self._cores, format_descriptors=[page])
        )

    def buffer_over(self, index: int, tensor: ttnn.Tensor) -> None:
        """A circular buffer that is each core's shard of a tensor in L1."""
        self._tensors.append(tensor)
        self._buffers.append(ttnn.cb_descriptor_from_sharded_tensor(index, tensor))

    def semaphore(self, initial: int = 0) -> int:
        """A new semaphore's id, counted from 0."""
        index = len(self._semaphores)
        self._semaphores.append(
            ttnn.SemaphoreDescriptor(id=index, core_ranges=self._cores, initial_value=initial)
        )
        return index

    def reader(
        self,
        source: str | os.PathLike[str],
        *,
        compile_args: Arguments = (),
        common_args: Arguments = (),
        core_args: PerCore | None = None,
    ) -> None:
        """A data movement kernel on NoC 0. `core_args` maps (x, y) to that core's runtime arguments."""
        self._kernel("reader", source, ttnn.ReaderConfigDescriptor(), compile_args, common_args, core_args)

    def writer(
        self,
        source: str | os.PathLike[str],
        *,
        compile_args: Arguments = (),
        common_args: Arguments = (),
        core_args: PerCore | None = None,
    ) -> None:
        """A data movement kernel on NoC 1."""
        self._kernel("writer", source, ttnn.WriterConfigDescriptor(), compile_args, common_args, core_args)

    def compute(
        self,
        source: str | os.PathLike[str],
        *,
        compile_args: Arguments = (),
        common_args: Arguments = (),
        core_args: PerCore | None = None,
        fidelity: str = "HiFi4",
        fp32: bool = False,
        approx: bool = False,
        full_sync: bool = False,
    ) -> None:
        """A compute kernel. `full_sync` gives it all of the destination registers at once, not half."""
        config = ttnn.ComputeConfigDescriptor(
            math_fidelity=getattr(ttnn.MathFidelity, fidelity),
            math_approx_mode=approx,
            fp32_dest_acc_en=fp32,
            dst_full_sync_en=full_sync,
        )
        self._kernel("compute", source, config, compile_args, common_args, core_args)

    def run(self, *tensors: ttnn.Tensor) -> ttnn.Tensor:
        """Launch it on its inputs, followed by its output. Returns the output."""
        descriptor = ttnn.ProgramDescriptor(
            kernels=self._kernels, semaphores=self._semaphores, cbs=self._buffers
        )
        at_least_two = list(tensors) if len(tensors) > 1 else [*tensors, *tensors]
        ttnn.generic_op(at_least_two, descriptor)
        return tensors[-1]

    def _kernel(
        self,
        role: str,
        source: str | os.PathLike[str],
        config: Any,
        compile_args: Arguments,
        common_args: Arguments,
        core_args: PerCore | None,
    ) -> None:
        caller = sys._getframe(2).f_code.co_filename
        runtime_args = ttnn.RuntimeArgs()
        for (x, y), arguments in (core_args or {}).items():
            runtime_args[x][y] = self._words(arguments)
        # generic_op's program cache ignores how many runtime arguments there are, and a hit with more of them
        # corrupts memory. It does hash the defines, so the counts go into one.
        counts = (
            len(common_args),
            sorted((core, len(arguments)) for core, arguments in (core_args or {}).items()),
        )
        self._kernels.append(
            ttnn.KernelDescriptor(
                **_source_arguments(source, role, caller),
                core_ranges=self._cores,
                compile_time_args=[word for argument in compile_args for word in _compile_words(argument)],
                named_compile_time_args=self._constants,
                defines=[*self._defines, ("TTPROBE_ARGUMENT_COUNTS", str(zlib.crc32(repr(counts).encode())))],
                runtime_args=runtime_args,
                common_runtime_args=self._words(common_args),
                config=config,
            )
        )

    def _words(self, arguments: Arguments) -> list[int]:
        self._tensors += [argument for argument in arguments if isinstance(argument, ttnn.Tensor)]
        return [a.buffer_address() if isinstance(a, ttnn.Tensor) else int(a) for a in arguments]


def _compile_words(argument: Any) -> list[int]:
    if isinstance(argument, ttnn.Tensor):
        return list(ttnn.TensorAccessorArgs(argument).get_compile_time_args())
    return [int(argument)]
