"""The error that a right result may have."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

Scale = Literal["value", "line", "tensor"]
_SCALES: tuple[Scale, ...] = ("value", "line", "tensor")


@dataclass(frozen=True, kw_only=True)
class Precision:
    """A right output is `reference * (1 + gain) + size * (offset + noise * a draw of unit variance)`.

    The rounding of operands and of the output is added by the verdict. `Precision()` is an exact op.
    """

    noise: float = 0.0
    gain: tuple[float, float] = (0.0, 0.0)
    """The least and the greatest, with 0 between them."""
    offset: float = 0.0
    """The greatest, of either sign."""
    scale: Scale = "value"
    """An element's size is its own, or at least that of its row and column, or at least the tensor's too."""
    uneven: float = 1.2
    """How many times noisier than the whole a row, column or tile may be. Its size is only an estimate."""
    condition: float = 1.0
    """How many times it magnifies the relative error of its operands."""
    operands: tuple[str, ...] = ()
    """The dtypes of its float operands."""
    makes: tuple[str, ...] = ()
    """The dtypes that it is asked to convert to."""
    name: str = ""
    """For messages: the op, and perhaps its fidelity."""
    cause: str = ""
    """What most of its error was shown to come from, such as `LoFi`."""
    ranks: bool = False
    """Whether it returns indices by the order of values, where ties may fall either way."""
    splits_sums: bool = False
    """Whether it sums along a dimension that is split over chips, and so leaves partial sums."""
    crosses_chips: bool = False
    """Whether it may move values between chips."""

    def __post_init__(self) -> None:
        figures = (self.noise, -self.gain[0], self.gain[1], self.offset, self.uneven, self.condition)
        if (
            not all(figure >= 0 for figure in figures) or self.scale not in _SCALES
        ):  # NaN would allow anything
            raise ValueError(f"A Precision must allow an exact result, at a scale among {_SCALES}: {self}")

    @property
    def exact(self) -> bool:
        return not (self.noise or self.offset or self.most_gain)

    @property
    def most_gain(self) -> float:
        return max(map(abs, self.gain))

    def then(self, later: Precision) -> Precision:
        """This op followed by another. What may go either way adds in quadrature, and the rest plainly."""
        carried = later.condition * self.noise
        worse = max(self, later, key=lambda each: each.noise + each.most_gain)
        either_way = [min(-each.gain[0], each.gain[1]) for each in (self, later)]
        unlikely = sum(either_way) - math.hypot(*either_way)
        low, high = self.gain[0] + later.gain[0] + unlikely, self.gain[1] + later.gain[1] - unlikely
        return Precision(
            noise=math.hypot(carried, later.noise),
            gain=(min(low, 0), max(high, 0)),
            offset=math.hypot(self.offset, later.offset),
            scale=max(self.scale, later.scale, key=_SCALES.index),
            uneven=max(self.uneven, later.uneven),
            condition=self.condition * later.condition,
            operands=self.operands + tuple(each for each in later.operands if each not in self.makes),
            makes=self.makes + later.makes,
            name=self.name or later.name,
            cause=worse.cause,
            ranks=self.ranks or later.ranks,
            splits_sums=later.splits_sums or (self.splits_sums and not later.crosses_chips),
            crosses_chips=self.crosses_chips or later.crosses_chips,
        )
