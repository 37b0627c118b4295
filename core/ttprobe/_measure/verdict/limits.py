"""The default limits for each dtype."""

from __future__ import annotations

from typing import NamedTuple


class Limits(NamedTuple):
    rel_l2: float
    scale: float
    """The fitted gain's distance from 1."""
    offset: float
    """The mean error, as a share of the typical value."""
    element: float
    """Any one element's error, as a share of the typical value around it."""

    def with_rel_l2(self, rel_l2: float) -> Limits:
        """A tighter limit stands alone; a looser one takes the others with it."""
        factor = rel_l2 / self.rel_l2
        if factor <= 1:
            return self._replace(rel_l2=rel_l2)
        # Whoever allows 10% of error expects a gain that is 9% off to pass.
        scale, offset = max(self.scale * factor, rel_l2), max(self.offset * factor, rel_l2)
        return Limits(rel_l2, scale, offset, self.element * factor)


# The 8-bit and 4-bit formats are held to these after their own rounding has been set aside.
DEFAULT_LIMITS = {
    "float64": Limits(rel_l2=1e-6, scale=1e-6, offset=1e-6, element=1e-5),
    "float32": Limits(rel_l2=0.03, scale=0.03, offset=0.03, element=0.3),
    "float16": Limits(rel_l2=0.04, scale=0.035, offset=0.03, element=0.4),
    "bfloat16": Limits(rel_l2=0.04, scale=0.035, offset=0.03, element=0.4),
    "bfloat8_b": Limits(rel_l2=0.04, scale=0.035, offset=0.025, element=0.4),
    "bfloat4_b": Limits(rel_l2=0.04, scale=0.035, offset=0.025, element=0.4),
    "fp8_e4m3": Limits(rel_l2=0.04, scale=0.035, offset=0.025, element=0.4),
}
