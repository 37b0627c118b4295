"""Puts ttsim's last line into plain words. Its docs/sim_error_handling.md defines the categories."""

from __future__ import annotations

import re

_LIMITS = {
    "UnsupportedFunctionality": "does not model",
    "UnimplementedFunctionality": "does not yet model",
    "UntestedFunctionality": "has not been tested with, and so refuses,",
    "MissingSpecification": "has no specification for",
}
_OF_THE_PROGRAM = {
    "UndefinedBehavior": "did something that the ISA leaves undefined",
    "NonContractualBehavior": "relied on behaviour that the ISA does not promise",
    "UnpredictableValueUsed": "used a value that the ISA leaves unpredictable",
}
_OWN_FAULTS = {
    "AssertionFailure": "had a fault of its own",
    "SystemError": "met an error of the host's system",
    "ConfigurationError": "is set up wrongly",
}
_CATEGORIES = "|".join([*_LIMITS, *_OF_THE_PROGRAM, *_OWN_FAULTS])
_ERROR = re.compile(rf"ERROR: ({_CATEGORIES}): ([^\s:]+):?(.*)")
_INSTRUCTION = re.compile(
    r"tensix_(?:execute_|decode_)?(?!init)([a-z0-9]+|sfp_stoch_rnd|unpacr_nop|pacr_setreg)"
)
_SHARED_FUNCTIONS = {"tensix_elw_op": "ELWADD, ELWSUB or ELWMUL", "tensix_matmul_op": "MVMUL or GAPOOL"}
_FORMATS = {
    0: "float32",
    1: "float16",
    4: "tf32",
    5: "bfloat16",
    6: "bfloat8_b",
    7: "bfloat4_b",
    8: "int32",
    9: "uint16",
    14: "int8",
}
_ON_SIM = re.compile(r"SFP(GT|LE) with lreg_dest=9")


def reason(log: str, *, blackhole: bool) -> str | None:
    """Why ttsim ended the process, if it did."""
    if not (errors := _ERROR.findall(log)):
        return None
    category, function, detail = errors[-1]
    what = _subject(function, re.sub(r"(?:(?<=format=)|(?<=_fmt=))\d+\b", _with_name, detail.strip()))
    if category in _OF_THE_PROGRAM:
        return f"ttsim stopped the program, and says that it {_OF_THE_PROGRAM[category]}: {what}"
    if category in _OWN_FAULTS:
        return f"ttsim {_OWN_FAULTS[category]}, at {what}. That says nothing about the op"
    sim = "sim" if blackhole else "sim:n150"
    if "SFPLOADMACRO" in what:
        advice = "A card runs it"
    elif _ON_SIM.fullmatch(what):
        advice = f"A card runs it, and so does --device {sim}"
    else:
        advice = f"A card runs it, and --device {sim} may"
    return f"ttsim {_LIMITS[category]} {what}. That is the simulator's limit. {advice}"


def _subject(function: str, detail: str) -> str:
    named = _INSTRUCTION.fullmatch(function)
    instruction = named[1].upper() if named else _SHARED_FUNCTIONS.get(function)
    if not instruction:
        return f"what its function {function} was given" + (f" ({detail})" if detail else "")
    if not detail:
        return f"this use of {instruction}"
    return f"{instruction} with {detail}" if re.match(r"\w+=", detail) else f"{instruction} ({detail})"


def _with_name(code: re.Match[str]) -> str:
    return f"{code[0]} ({_FORMATS[int(code[0])]})" if int(code[0]) in _FORMATS else code[0]
