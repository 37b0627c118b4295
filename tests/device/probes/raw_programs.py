"""Programs given to `ttnn.generic_op` itself, which differ only in what its cache overlooks."""

from pathlib import Path

import torch
import ttnn

from ttprobe import hookimpl, tt

HERE = Path(__file__).parent
TILES = range(8)


@hookimpl
def setup_tensors(device):
    return tt.upload(torch.randn(64, 128), device), tt.upload(torch.zeros(64, 128), device)


@hookimpl
def build_op(tensors):
    def copy(tiles, folder="kernels"):
        core, arguments = tt.cores(1), ttnn.RuntimeArgs()
        arguments[0][0] = [len(tiles), *tiles]
        kernel = ttnn.KernelDescriptor(
            "#include <copy.cpp>\n",
            ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
            core_ranges=core,
            compile_time_args=2 * ttnn.TensorAccessorArgs(tensors[0]).get_compile_time_args(),
            runtime_args=arguments,
            common_runtime_args=[each.buffer_address() for each in tensors],
            config=ttnn.ReaderConfigDescriptor(),
            compiler_include_paths=[HERE / folder],
        )
        page = ttnn.CBFormatDescriptor(buffer_index=0, data_format=ttnn.bfloat16, page_size=2048)
        buffer = ttnn.CBDescriptor(total_size=2048, core_ranges=core, format_descriptors=[page])
        return ttnn.generic_op(list(tensors), ttnn.ProgramDescriptor([kernel], [], [buffer]))

    return {
        "short": lambda: copy([0]),
        "long": lambda: copy(TILES),
        "long_then_short": lambda: (copy(TILES[1:]), copy([0]))[1],
        "short_then_long": lambda: (copy([0]), copy(TILES[1:]))[1],
        "other_folder": lambda: copy(TILES, "kernels/bounds"),
    }


@hookimpl
def reference(tensors):
    return tensors[0]
