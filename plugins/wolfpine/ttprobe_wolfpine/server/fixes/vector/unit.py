"""Takes each instruction from wolfpine's pipeline to the function that carries it out."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container
from typing import Any

from framework.pe.tensix.backends.vector import VectorUnit

from ttprobe_wolfpine.server.fixes.vector import (
    arithmetic,
    bitwise,
    conditions,
    dst,
    formats,
    moves,
    rounding,
)
from ttprobe_wolfpine.server.fixes.vector.instruction import Instruction
from ttprobe_wolfpine.server.fixes.vector.lanes import NO_LANE, NO_TEMPLATE_LOADS, Lanes, configure

_ANY = range(16)


def _modes_of(bits: int) -> set[int]:
    return {mode & bits for mode in _ANY}


_INSTRUCTIONS: dict[str, tuple[Callable[..., None], Container[int]]] = {
    "SFPLOAD": (dst.load, {0, *formats.LOADS}),
    "SFPSTORE": (dst.store, {0, *formats.STORES}),
    "SFPLOADI": (moves.load_immediate, (0, 1, 2, 4, 8, 10)),
    "SFPMOV": (moves.move, _modes_of(11)),
    "SFPSWAP": (moves.swap, range(10)),
    "SFPTRANSP": (moves.transpose, _ANY),
    "SFPSHFT2": (moves.shuffle, range(7)),
    "SFPMAD": (arithmetic.mad, _ANY),
    "SFPADD": (arithmetic.mad, _ANY),
    "SFPMUL": (arithmetic.mad, _ANY),
    "SFPADDI": (arithmetic.mad_immediate, _modes_of(10)),
    "SFPMULI": (arithmetic.mad_immediate, _modes_of(10)),
    "SFPMUL24": (arithmetic.multiply_integers, _modes_of(13)),
    "SFPLUT": (arithmetic.piecewise_linear, _modes_of(12)),
    "SFPLUTFP32": (arithmetic.piecewise_linear, _ANY),
    "SFPARECIP": (arithmetic.reciprocal, range(2)),
    "SFPIADD": (bitwise.add, _ANY),
    "SFPLZ": (bitwise.leading_zeros, _modes_of(14)),
    "SFPEXEXP": (bitwise.exponent, _modes_of(11)),
    "SFPEXMAN": (bitwise.mantissa, range(2)),
    "SFPSETSGN": (bitwise.set_sign, range(2)),
    "SFPSETEXP": (bitwise.set_exponent, range(4)),
    "SFPSETMAN": (bitwise.set_mantissa, range(2)),
    "SFPDIVP2": (bitwise.scale, range(2)),
    "SFPABS": (bitwise.absolute, range(2)),
    "SFPAND": (bitwise.logic, range(2)),
    "SFPOR": (bitwise.logic, range(2)),
    "SFPXOR": (bitwise.logic, range(1)),
    "SFPNOT": (bitwise.invert, range(1)),
    "SFPSHFT": (bitwise.shift, range(8)),
    "SFP_STOCH_RND": (rounding.round_off, {*range(8), 12, 13}),
    "SFPCAST": (rounding.cast, range(4)),
    "SFPSETCC": (conditions.check, _ANY),
    "SFPGT": (conditions.compare, _ANY),
    "SFPLE": (conditions.compare, _ANY),
    "SFPENCC": (conditions.enable, _modes_of(11)),
    "SFPCOMPC": (conditions.otherwise, range(1)),
    "SFPPUSHC": (conditions.push, _ANY),
    "SFPPOPC": (conditions.pop, _ANY),
    "SFPCONFIG": (configure, _ANY),
}
"""Each instruction's function, and the modes that it models."""
_HANDLERS = {**dict.fromkeys((*_INSTRUCTIONS, "SFPLOADMACRO"), "execute"), "SFPNOP": "handle_sfpnop"}
_decode = functools.lru_cache(1 << 14)(Instruction.decode)


class BlackholeVectorUnit(VectorUnit):  # type: ignore[misc]
    def __init__(self, backend: Any) -> None:
        super().__init__(backend)
        self.opcode_to_method_map = _HANDLERS
        self.lanes = Lanes()
        self.laneConfig = self.lanes.config  # the matrix unit reads it

    def execute(self, info: dict[str, Any], thread: int, _arguments: Any) -> None:
        op = _decode(info["name"], info["raw_instruction"])
        if op.name not in _INSTRUCTIONS:
            raise NotImplementedError(f"the {op.name} instruction")
        function, modes = _INSTRUCTIONS[op.name]
        skipped = op.vd >= 12 and self._is_template(op)
        if op.mode not in modes and not skipped:
            raise NotImplementedError(f"{op.name} with mode {op.mode}")
        if op.name in ("SFPLOAD", "SFPSTORE"):
            mode, address = dst.locate(self.backend, thread, op)
            if not skipped:
                function(self.lanes, self.backend.getDst(), op.vd, mode, address)
        elif not skipped:
            function(self.lanes, op)

    def _is_template(self, op: Instruction) -> bool:
        """Whether an instruction with VD from 12 on is only noted for SFPLOADMACRO, and not carried out."""
        if op.name == "SFPCONFIG":
            return False
        carried_out = self.lanes.options.get(NO_TEMPLATE_LOADS, NO_LANE)
        if carried_out.any() != carried_out.all():
            raise NotImplementedError(f"{op.name} with DISABLE_BACKDOOR_LOAD set in only some lanes")
        return not carried_out.any()
