"""How close an output must be to its reference."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from ttprobe._contract.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """`Tolerance()` is the default, which follows from the output's dtype and the call's arithmetic.

    Integers are always exact.

    exact: every element equals the reference, rounded to the output's dtype.
    max_ulp: no element is further than this from the rounded reference. Replaces the default checks.
    ulp_floor: the magnitude below which a ULP shrinks no further, as a number or one for each element.
    rel_l2: the limit on the relative L2 error. Above the default, the other checks loosen with it.
    same_as: another variant, whose outputs must be bit-equal too.
    indices_into: the input of an op that ranks values. The last output's indices may pick any of tied values.
    dim: the dimension of `indices_into` that they count along; None for the flattened input.
    """

    exact: bool = False
    max_ulp: float | None = None
    ulp_floor: Any = field(default=None, compare=False, repr=False)
    rel_l2: float | None = None
    same_as: str | None = None
    indices_into: Any = field(default=None, compare=False, repr=False)
    dim: int | None = field(default=-1, repr=False)

    @property
    def is_default(self) -> bool:
        return not self.exact and self.max_ulp is None and self.rel_l2 is None

    def __post_init__(self) -> None:
        if not isinstance(self.exact, bool):
            raise UsageError(f"A tolerance's exact must be True or False, not {self.exact!r}.")
        for name in ("max_ulp", "rel_l2"):
            limit = getattr(self, name)
            if limit is None:
                continue
            if isinstance(limit, bool) or not isinstance(limit, Real) or not 0 <= float(limit) < math.inf:
                raise UsageError(f"A tolerance's {name} must be a finite number, 0 or more, not {limit!r}.")
            if self.exact:
                raise UsageError(f"An exact tolerance cannot have a {name} too. Give one of them.")
        if self.same_as is not None and not (isinstance(self.same_as, str) and self.same_as):
            raise UsageError(f"A tolerance's same_as must name a variant, not {self.same_as!r}.")
        if self.dim is not None and (isinstance(self.dim, bool) or not isinstance(self.dim, Integral)):
            raise UsageError(f"A tolerance's dim must be a whole number or None, not {self.dim!r}.")
        if self.indices_into is not None and not hasattr(self.indices_into, "shape"):
            kind = type(self.indices_into).__name__
            raise UsageError(f"A tolerance's indices_into must be the op's input tensor, not {kind}.")


def parse_tolerance(value: Tolerance | float | str) -> Tolerance:
    """Read `exact`, `default`, a ULP limit (`2ulp`) or a relative L2 limit (`0.05`, `5%`)."""
    if isinstance(value, Tolerance):
        return value
    text = str(value).strip().casefold()
    if text in ("exact", "default"):
        return Tolerance(exact=text == "exact")
    try:
        if text.endswith("ulp"):
            return Tolerance(max_ulp=float(text.removesuffix("ulp")))
        if text.endswith("%"):
            return Tolerance(rel_l2=float(text.removesuffix("%")) / 100)
        return Tolerance(rel_l2=float(text))
    except (ValueError, UsageError):
        raise UsageError(
            f"{value!r} is not a tolerance. Give 'exact', 'default', a ULP limit such as '2ulp', "
            "or a relative L2 limit such as 0.05 or '5%'."
        ) from None
