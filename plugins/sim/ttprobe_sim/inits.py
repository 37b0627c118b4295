"""Whether a compute kernel's call ran on its own init and its buffer's format, in the kernel API's words."""

from __future__ import annotations

import functools
import itertools
import re
from pathlib import Path

from ttprobe_sim.findings import Fault, Site
from ttprobe_sim.source_lines import SourceLines, plain_name

_FORMATS = (
    *("float32", "float16", "bfloat8_a", "bfloat4_a", "tf32", "bfloat16", "bfloat8_b", "bfloat4_b"),
    *("int32", "uint16", "fp8", "bfloat2_a", "format 12", "format 13", "int8", "bfloat2_b"),
)
"""By the hardware's number, which is the low four bits of the kernel API's."""
_ALIKE = {"tf32": "float32"}
_UNDEFINED = 255
_OPERATION = re.compile(r"<\(ckernel::EltwiseBinaryType\)(\d+)")
_DIRECTION = re.compile(r"\(ckernel::(BroadcastType|ReduceDim)\)(\d+)")


def unset(use: Fault, lines: SourceLines) -> Fault | None:
    """If it relies on what an earlier kernel left."""
    if use["kind"] in ("format", "mode") or use["sites"][1]:
        return None
    line = lines.line(use["sites"][0])
    init = _init_of(use, lines)
    # A kernel's own SFPI code has no init. Its address modifier is zero from reset, and each init zeroes it.
    if use["kind"] == "modifier" and not init:
        return None
    said = f"{_calls(line and line.call)} at {{0}} on the set-up that an earlier kernel left"
    return _fault(use, "no_init", f"{said}. Call {f'{init}()' if init else 'its init'} before it")


def mismatch(use: Fault, lines: SourceLines) -> Fault | None:
    """If it runs on another op's init, or on another buffer's format. A kernel may mean to."""
    if use["kind"] == "format":
        return _other_format(use, lines)
    user, setter = map(lines.line, use["sites"])
    if user and setter and (use["kind"] == "mode" or _packs(use)) and (uninit := _uninit_of(use, lines)):
        said = f"{_calls(user.call)} at {{0}} while the set-up of {setter.call}, at {{1}}, is still in force"
        return _fault(use, "no_uninit", f"{said}. Call {uninit}() before it")
    if user and setter and (argument := _other_argument(use, lines)):
        said = f"{_calls(user.call)} at {{0}} with another {argument} than {setter.call} set up, at {{1}}"
        return _fault(use, "wrong_init", f"{said}. Call the init that matches it")
    init = _init_of(use, lines)
    if (
        use["kind"] == "mode"
        or not (user and setter and init and setter.call)
        or setter.call in (user.call, init)
    ):
        return None
    is_other = "init" in setter.call if use["kind"] == "constant" else _is_other_macro(use, lines)
    said = f"{_calls(user.call)} at {{0}} on the set-up of {setter.call}, at {{1}}. Call {init}() after that"
    return _fault(use, "wrong_init", said) if is_other else None


def _is_other_macro(use: Fault, lines: SourceLines) -> bool:
    """The LLK's `_llk_X_` runs what `_llk_X_init_` set up. An element-wise one also names its operation."""
    users, inits = _llk_calls(use, lines)
    return bool(users and inits) and not any(
        plain_name(init) == f"{plain_name(user)}init_"
        and _OPERATION.findall(init) == _OPERATION.findall(user)
        for user in users
        for init in inits
    )


def _other_argument(use: Fault, lines: SourceLines) -> str | None:
    """The type of a template argument in which an op differs from its own init."""
    users, inits = _llk_calls(use, lines)
    for user, init in itertools.product(users, inits):
        if plain_name(init) == f"{plain_name(user)}init_":
            used, set_up = (dict(_DIRECTION.findall(each)) for each in (user, init))
            return next((name for name in used if set_up.get(name, used[name]) != used[name]), None)
    return None


def _llk_calls(use: Fault, lines: SourceLines) -> tuple[list[str], list[str]]:
    """The LLK's functions that use the set-up, and the inits that made it."""
    users, setters = (
        [
            function
            for function, _, _ in lines.frames(site)
            if (plain_name(function) or "").startswith("_llk_")
        ]
        for site in use["sites"]
    )
    return users, [each for each in setters if (plain_name(each) or "").endswith("_init_")]


def _other_format(use: Fault, lines: SourceLines) -> Fault | None:
    if not (site := use["sites"][0]):
        return None
    index, packs = use["buffer"], _packs(use)
    own = _buffer_formats(Path(site[0]).parents[1], "pack_dst_format" if packs else "unpack_src_format")
    if index >= len(own) or own[index] == _UNDEFINED:
        return None
    used, held = _FORMATS[use["format"] & 15], _FORMATS[own[index] & 15]
    if _ALIKE.get(used, used) == _ALIKE.get(held, held):
        return None
    mend = f"pack_reconfig_data_format({index})" if packs else f"reconfig_data_format() for buffer {index}"
    said = f"{'packs into' if packs else 'unpacks'} buffer {index} at {{0}} as {used}, but it holds {held}"
    return _fault(use, "wrong_format", f"{said}. Call {mend} before it")


@functools.cache
def _buffer_formats(kernel: Path, table: str) -> list[int]:
    """ttnn writes them into a header beside the compiled kernel."""
    header = kernel / "chlkc_descriptors.h"
    found = header.is_file() and re.search(rf"\b{table}\[\w*\] = {{([^}}]*)}}", header.read_text())
    return [int(each) for each in re.findall(r"\d+", found[1])] if found else []


def _init_of(use: Fault, lines: SourceLines) -> str | None:
    """The name of the call's init, if the header that has the call has one."""
    call, known = _call_at(use["sites"][0], lines)
    stem = re.sub(r"_(tiles?|block)(?=_|$)", "", call)
    names = (f"{stem}_init", f"{call}_init", f"{stem}_tile_init", f"{stem}_init_short", f"{stem}_tiles_init")
    return next((name for name in names if name in known), None)


def _uninit_of(use: Fault, lines: SourceLines) -> str | None:
    """The call that undoes the init on which it ran, if that was another op's and has one."""
    (call, its_header), (init, known) = (_call_at(site, lines) for site in use["sites"])
    uninit = re.sub(r"(_dest)?_init\w*", "_uninit", init)
    return (
        uninit if uninit != init and uninit in known and call and its_header and call not in known else None
    )


def _call_at(site: Site | None, lines: SourceLines) -> tuple[str, set[str]]:
    """The function of the kernel API, and all those of its header."""
    call = (line := lines.line(site)) and line.call
    headers = (path for function, path, _ in lines.frames(site)[::-1] if plain_name(function) == call)
    return call or "", _functions(next(headers, ""))


def _packs(use: Fault) -> bool:
    return "pack (" in use["processor"] and "unpack" not in use["processor"]


@functools.cache
def _functions(header: str) -> set[str]:
    return set(re.findall(r"\bvoid (\w+)\(", Path(header).read_text())) if Path(header).is_file() else set()


def _calls(call: str | None) -> str:
    return f"calls {call}" if call else "uses a compute unit"


def _fault(use: Fault, kind: str, text: str) -> Fault:
    fault = use.copy()
    fault["kind"], fault["text"] = kind, text
    return fault
