"""A custom kernel for the test probes beside this file."""

from pathlib import Path

from ttprobe import tt


def copy(source, out, tiles, define=None, buffer_tiles=1):
    program = tt.Program(tt.cores(1), defines={define: 1} if define else {})
    program.buffer(0, buffer_tiles)
    program.reader(
        Path(__file__).parent / "kernels/copy.cpp",
        compile_args=[source, out],
        common_args=[source, out],
        core_args={(0, 0): [len(tiles), *tiles]},
    )
    return program.run(source, out)
