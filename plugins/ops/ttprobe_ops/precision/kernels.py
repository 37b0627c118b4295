"""The precision of a custom kernel, where its source shows that it does plain arithmetic."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ttprobe import tt
from ttprobe.plugin import FIDELITY_PASSES, Precision
from ttprobe_ops.precision.arguments import floats, read
from ttprobe_ops.precision.matmuls import drawn
from ttprobe_ops.precision.matrix_engine import Engine

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<]?)([^">\n]+)', re.MULTILINE)
_API_HEADER = re.compile(r"api/|compute_kernel_api|dataflow_api")
_OTHER_ARITHMETIC = re.compile(r"sfp[iu]|llk_math|kernel_lib|welford|\bTTI?_[A-Z]+\(", re.IGNORECASE)
_SCALAR_ARITHMETIC = re.compile(r"float|double|bf16|fp32", re.IGNORECASE)
_TILE_CALL = re.compile(r"\b(\w+?)_(?:tiles?|block)(?:_bcast\w*)?\s*(?:<[^;(){}]*>\s*)?\(")
_MOVES = ("copy", "pack", "get", "read", "transpose", "tilize", "untilize", "fast_tilize", "unpack")
# Python gets a tt::DataFormat only as its number.
_BUFFER_FORMATS = {0: "float32", 5: "bfloat16", 6: "bfloat8_b", 7: "bfloat4_b", 26: "fp8_e4m3"}
_STEP = 2.0**-7
"""Of bfloat16, in which a kernel may keep what lies between its steps."""
_MOST_GUESSED = 2048
"""Terms in a sum whose length the shapes do not show. In bfloat16 they cost what unknown ops may."""


def kernel_precision(op: tt.Op) -> Precision | None:
    """The last tensor of a generic_op is its output."""
    program = next(each for each in (*op.args, *op.kwargs.values()) if hasattr(each, "kernels"))
    *inputs, output = op.tensors
    inputs = [tensor for tensor in inputs if floats([tensor.dtype])]
    made = Precision(name=op.name, operands=floats(tensor.dtype for tensor in inputs), scale="tensor")
    compute = [kernel for kernel in program.kernels if hasattr(kernel.config, "math_fidelity")]
    if not inputs or None in (texts := [_text_of(kernel) for kernel in compute or program.kernels]):
        return None
    text = "\n".join(map(str, texts))
    if not compute:
        return None if _SCALAR_ARITHMETIC.search(text) else made
    calls = {name for name in _TILE_CALL.findall(text) if not name.startswith(_MOVES)}
    formats = (page.data_format_as_uint8 for buffer in program.cbs for page in buffer.format_descriptors)
    buffers = [_BUFFER_FORMATS[number] for number in formats if number in _BUFFER_FORMATS]
    held = floats(tensor.dtype for tensor in op.tensors)
    is_plain = calls == {"sub"} or calls <= {"matmul", "reduce", "mul", "add"}
    if not is_plain or _OTHER_ARITHMETIC.search(text) or {*buffers} - {*held, "float32", "bfloat16"}:
        return None
    if not calls:  # float32 passes through narrower registers, unless it is unpacked straight to Dst
        return None if "float32" in held else made

    # A narrow buffer that belongs to no tensor may hold partial sums.
    narrow_buffers, narrow_tensors = (len(each) - each.count("float32") for each in (buffers, held))
    spills = narrow_buffers > narrow_tensors or "l1_acc" in text
    fidelity = min((kernel.config.math_fidelity.name for kernel in compute), key=FIDELITY_PASSES.__getitem__)
    engine = Engine(fidelity, not spills and all(kernel.config.fp32_dest_acc_en for kernel in compute))
    found = engine.of_products()
    if (terms := _terms(calls, inputs, output)) > 1:
        engine = replace(engine, runs=(None, 32))
        found = engine.of_sums(*drawn(read(inputs[0]), read(inputs[:2][-1]), terms))
    if calls != {"matmul"}:  # its own constants and steps round too
        found = found.then(Precision(noise=_STEP / 2, gain=(-_STEP, _STEP), offset=_STEP / 2))
    return replace(found, name=f"{op.name} {engine}", operands=made.operands)


def _terms(calls: set[str], inputs: list[Any], output: Any) -> int:
    """The most that it adds up for one element."""
    if calls == {"matmul"} and inputs[1:] and inputs[0].shape[-1] in tuple(inputs[1].shape)[-2:]:
        return int(inputs[0].shape[-1])
    folded = max(math.prod(tensor.shape) for tensor in inputs) // math.prod(output.shape)
    longest = max(max(tensor.shape) for tensor in inputs) if "matmul" in calls else 1
    return int(min(max(folded, longest), _MOST_GUESSED))


def _text_of(kernel: Any) -> str | None:
    """Its code, with its defines and its own headers. None if some of that cannot be found."""
    folders = [*map(Path, getattr(kernel, "compiler_include_paths", ())), Path()]
    source = str(kernel.kernel_source)
    texts = [f"{name} {value}" for name, value in kernel.defines]
    waiting = [source if kernel.source_type.name == "SOURCE_CODE" else f'#include "{source}"']
    seen = set()
    while waiting:
        texts.append(_COMMENT.sub("", waiting.pop()))
        for quote, name in _INCLUDE.findall(texts[-1]):
            if _API_HEADER.match(name) or name in seen:
                continue
            seen.add(name)
            if not (file := next((folder / name for folder in folders if (folder / name).is_file()), None)):
                if quote == "<":  # the compiler's own
                    continue
                return None
            folders.insert(0, file.parent)
            waiting.append(file.read_text(encoding="utf-8-sig", errors="replace"))
    return "\n".join(texts)
