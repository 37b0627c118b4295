"""The hooks that the probes of right outputs share. A case is an op, and each variant a kind of data."""

from functools import partial

import ttnn

from ttprobe import Param, hookimpl, tt


def hooks(ops, data):
    """`ops` has each one's call, reference and shapes. `data` draws values of a shape, for each kind."""

    @hookimpl
    def parameters():
        return {"op": Param(list(ops), choices=list(ops))}

    @hookimpl
    def setup_tensors(device, case):
        def make(draw, spec):
            *shape, dtype = spec if isinstance(spec[-1], str) else (*spec, "bfloat16")
            values = draw(shape)
            return values, tt.upload(values, device, dtype=getattr(ttnn, dtype))

        return {kind: [make(draw, spec) for spec in ops[case.op][2]] for kind, draw in data.items()}

    @hookimpl
    def build_op(case, tensors):
        return {kind: partial(ops[case.op][0], *(x for _, x in each)) for kind, each in tensors.items()}

    @hookimpl
    def reference(case, tensors):
        """Of the values before they are rounded to their dtype."""
        return {kind: ops[case.op][1](*(x.double() for x, _ in each)) for kind, each in tensors.items()}

    return parameters, setup_tensors, build_op, reference
