"""Assembles a program for `ttnn.generic_op`."""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import ttnn

from ttprobe._ttnn.in_worker.programs import COUNTS_DEFINE
from ttprobe.tt._kernel_source import _source_arguments
from ttprobe.tt._tensors import tile_bytes

Arguments = Sequence[Any]
"""Whole numbers, and tensors: see `Program`."""
PerCore = Mapping[tuple[int, int], Arguments]
_MOST_BUFFERS = 64


class Program:
    """Kernels, circular buffers and semaphores on a set of cores.

    A kernel's `source` is the path of a file, or the C++ itself as a string.

    A tensor among a kernel's `compile_args` stands for its `TensorAccessorArgs`; among `common_args` or
    `core_args` it stands for its address. `constants` (for `get_named_compile_time_arg_val`) and `defines`
    reach every kernel. A kernel, buffer or semaphore is on all the cores, unless its `cores` names some.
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
        self._taken: dict[str, set[tuple[int, int]]] = {}
        """Role -> the cores that have such a kernel."""
        self._buffers: list[Any] = []
        self._semaphores: list[Any] = []
        self._tensors: dict[int, Any] = {}  # a descriptor holds an address, and keeps no tensor alive
        self._numbers = {value for _, value in self._constants}

    def buffer(
        self,
        index: int,
        pages: int,
        dtype: ttnn.DataType = ttnn.bfloat16,
        *,
        page_bytes: int | None = None,
        cores: ttnn.CoreRangeSet | None = None,
    ) -> None:
        """A circular buffer. A page is a tile, unless `page_bytes` says otherwise."""
        size = page_bytes or tile_bytes(dtype)
        page = ttnn.CBFormatDescriptor(buffer_index=index, data_format=dtype, page_size=size)
        self._buffers.append(
            ttnn.CBDescriptor(
                total_size=pages * size, core_ranges=self._within(cores), format_descriptors=[page]
            )
        )

    def buffer_over(self, index: int, tensor: ttnn.Tensor) -> None:
        """A circular buffer that is each core's shard of a tensor in L1."""
        self._words([tensor])
        self._buffers.append(ttnn.cb_descriptor_from_sharded_tensor(index, tensor))

    def semaphore(self, initial: int = 0, *, cores: ttnn.CoreRangeSet | None = None) -> int:
        """A new semaphore's id, counted from 0."""
        index = len(self._semaphores)
        self._semaphores.append(
            ttnn.SemaphoreDescriptor(id=index, core_ranges=self._within(cores), initial_value=initial)
        )
        return index

    def reader(
        self,
        source: str | os.PathLike[str],
        *,
        compile_args: Arguments = (),
        common_args: Arguments = (),
        core_args: PerCore | None = None,
        cores: ttnn.CoreRangeSet | None = None,
    ) -> None:
        """A data movement kernel on NoC 0. `core_args` maps (x, y) to that core's runtime arguments."""
        self._kernel(
            "reader", source, ttnn.ReaderConfigDescriptor(), compile_args, common_args, core_args, cores
        )

    def writer(
        self,
        source: str | os.PathLike[str],
        *,
        compile_args: Arguments = (),
        common_args: Arguments = (),
        core_args: PerCore | None = None,
        cores: ttnn.CoreRangeSet | None = None,
    ) -> None:
        """A data movement kernel on NoC 1."""
        self._kernel(
            "writer", source, ttnn.WriterConfigDescriptor(), compile_args, common_args, core_args, cores
        )

    def compute(
        self,
        source: str | os.PathLike[str],
        *,
        compile_args: Arguments = (),
        common_args: Arguments = (),
        core_args: PerCore | None = None,
        cores: ttnn.CoreRangeSet | None = None,
        fidelity: str = "HiFi4",
        fp32: bool = False,
        approx: bool = False,
        full_sync: bool = False,
        unpack_to_dest: Collection[int] = (),
    ) -> None:
        """A compute kernel. `full_sync` gives it all of the destination registers at once, not half.

        `copy_tile` keeps all 32 bits of the float32 buffers in `unpack_to_dest`, and 19 of any other's.
        """
        config = ttnn.ComputeConfigDescriptor(
            math_fidelity=getattr(ttnn.MathFidelity, fidelity),
            math_approx_mode=approx,
            fp32_dest_acc_en=fp32,
            dst_full_sync_en=full_sync,
        )
        if unpack_to_dest:
            modes = ttnn.UnpackToDestMode
            config.unpack_to_dest_mode = [
                modes.UnpackToDestFp32 if index in unpack_to_dest else modes.Default
                for index in range(_MOST_BUFFERS)
            ]
        self._kernel("compute", source, config, compile_args, common_args, core_args, cores)

    def run(self, *tensors: ttnn.Tensor) -> ttnn.Tensor:
        """Launch it on its inputs, followed by its output. Returns the output."""
        self._refuse_a_swap(tensors)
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
        cores: ttnn.CoreRangeSet | None,
    ) -> None:
        cores = self._within(cores)
        own, taken = _places(cores), self._taken.setdefault(role, set())
        if both := own & taken:
            raise ValueError(f"Core {min(both)} already has a {role}. Give each {role} its own cores=.")
        taken |= own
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
                core_ranges=cores,
                compile_time_args=self._words([word for a in compile_args for word in _compile_words(a)]),
                named_compile_time_args=self._constants,
                defines=[*self._defines, (COUNTS_DEFINE, str(zlib.crc32(repr(counts).encode())))],
                runtime_args=runtime_args,
                common_runtime_args=self._words(common_args),
                config=config,
            )
        )

    def _refuse_a_swap(self, given: Sequence[ttnn.Tensor]) -> None:
        """The kernels have the addresses that were taken when they were added, whatever `run` is given."""
        held = [each for each in self._tensors.values() if each.is_allocated()]
        addresses = [each.buffer_address() for each in given] if held else []
        left_out = [each.spec for each in held if each.buffer_address() not in addresses]
        for number, address in enumerate(addresses):
            if address not in self._numbers and given[number].spec in left_out:
                raise ValueError(
                    f"The kernels have another tensor's address in place of run()'s tensor {number}. "
                    "Build a Program for each set of tensors."
                )

    def _within(self, cores: ttnn.CoreRangeSet | None) -> ttnn.CoreRangeSet:
        if cores is None:
            return self._cores
        if outside := _places(cores) - _places(self._cores):
            raise ValueError(f"cores= names core {min(outside)}, which is not one of the program's.")
        return cores

    def _words(self, arguments: Arguments) -> list[int]:
        self._tensors |= {id(each): each for each in arguments if isinstance(each, ttnn.Tensor)}
        words = [a.buffer_address() if isinstance(a, ttnn.Tensor) else int(a) for a in arguments]
        self._numbers.update(words)
        return words


def _places(cores: ttnn.CoreRangeSet) -> set[tuple[int, int]]:
    return {(core.x, core.y) for core in ttnn.corerange_to_cores(cores)}


def _compile_words(argument: Any) -> list[int]:
    if isinstance(argument, ttnn.Tensor):
        return list(ttnn.TensorAccessorArgs(argument).get_compile_time_args())
    return [int(argument)]
