"""Exits with 0 if ttnn's own golden function, called as a reproducer calls it, is right for the script's op.

Its argument is the reproducer, which is run up to that op.
"""

from __future__ import annotations

import runpy
import sys
from typing import Any

import torch
import ttnn

from ttprobe import tt
from ttprobe_ops.capture.recording.contents import Memory
from ttprobe_ops.golden import free_places, golden, with_tensors

_MOST_ROUNDING = 0.01
"""ttnn's function rounds to the output's dtype."""


def main() -> None:
    memory = Memory(keep_all=True)

    def values(tensor: ttnn.Tensor) -> torch.Tensor:
        contents = memory.contents(tensor)
        assert contents and contents.values is not None
        return contents.values.double() if contents.values.is_floating_point() else contents.values.long()

    def handle(op: tt.Op) -> Any:
        if op.name not in ("ttnn.from_torch", "ttnn.to_device"):
            ours = golden(op.operation, op.args, op.kwargs, values)
            args, kwargs = with_tensors([op.args, op.kwargs], values)
            theirs = op.operation.golden_function(*args, **kwargs).flatten().double()
            expected = ours[0].flatten().double()
            agree = (theirs - expected).norm() < _MOST_ROUNDING * expected.norm()
            sys.exit(0 if agree and len(ours) == 1 and free_places(ours[0]) is None else 1)
        result = op.run()
        memory.after(op, memory.contents(op.tensors[0]) if op.tensors else None, result)
        return result

    try:
        with tt.around_ops(handle):
            runpy.run_path(sys.argv[1], run_name="__main__")
    except Exception:  # then it is not shown to be right
        sys.exit(1)
    sys.exit(1)


if __name__ == "__main__":
    main()
