"""How many core cycles a case has yet to simulate. It is a rough guess until a variant has run once."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from ttprobe import Skip, Work
from ttprobe_wolfpine import limits
from ttprobe_wolfpine.exchange import Outlook

_TILE_PRODUCT_FLOPS = 2 * 32**3
_PRODUCT_CYCLES = {"LoFi": 16, "HiFi2": 32, "HiFi3": 48, "HiFi4": 64}
_DRAM_BYTES_A_CYCLE = 348
_USUAL_SHARE_OF_ROOFLINE = 0.6
_USUAL_CALLS = 2
_CORE_CYCLES_A_BYTE = 0.25
"""For an op that only moves its tensors, and does little with them."""


class Forecast:
    def __init__(
        self, number: int, works: Mapping[str, Work | None], calls: int, held: int, cores: int
    ) -> None:
        """`held` is the bytes of the case's tensors. Raises `Skip` if its variants are too many together."""
        self._number = number
        self._a_call = {
            name: _core_cycles(work, cores) if work else held * _CORE_CYCLES_A_BYTE
            for name, work in works.items()
        }
        self._calls_left = dict.fromkeys(works, calls)
        self._is_known = dict.fromkeys(works, False)
        self._of_ops = 0.0
        limits.refuse_beyond(limits.CASE_SECONDS, sum(map(self._to_judge, self._those_that_fit())))

    def begin_call(self, name: str) -> None:
        self._of_ops = 0
        self._calls_left[name] = max(self._calls_left.get(name, 0), 1)  # an instrument may call again
        self._refuse_if_long(name)

    def before_op(self, name: str, op: Any) -> bool:
        """Returns whether the forecast grew. Many probes declare no work, and their ops then tell it."""
        if self._is_known.get(name):
            return False
        tensors = [each for each in op.tensors if each.is_allocated() and each.device()]
        size = sum(each.buffer_num_pages() * each.buffer_page_size() for each in tensors)
        is_product = op.name in ("ttnn.linear", "ttnn.matmul") and len(tensors) > 1
        product = _core_cycles(Work(_flops(tensors[0].shape, tensors[1].shape), 0), 1) if is_product else 0
        self._of_ops += max(product, size * _CORE_CYCLES_A_BYTE)
        if self._of_ops <= self._a_call.get(name, 0):
            return False
        self._a_call[name] = self._of_ops
        self._refuse_if_long(name)
        return True

    def end_call(self, name: str, core_cycles: int) -> None:
        self._a_call[name], self._is_known[name] = core_cycles, True
        self._calls_left[name] -= 1

    def outlook(self, name: str) -> Outlook:
        others = sum(self._left(each) for each in self._those_that_fit() if each != name)
        return Outlook(
            case=self._number,
            call=f"{name} {self._calls_left[name]}",
            a_call=self._a_call.get(name, 0),
            calls=self._calls_left[name],
            others=others,
        )

    def _left(self, name: str) -> float:
        return self._a_call.get(name, 0) * self._calls_left[name]

    def _to_judge(self, name: str) -> float:
        """Whoever asks for `--repeat` means to wait for it."""
        return self._a_call.get(name, 0) * min(self._calls_left[name], _USUAL_CALLS)

    def _those_that_fit(self) -> list[str]:
        return [
            name for name in self._calls_left if limits.fits(limits.VARIANT_SECONDS, self._to_judge(name))
        ]

    def _refuse_if_long(self, name: str) -> None:
        try:
            limits.refuse_beyond(limits.VARIANT_SECONDS, self._to_judge(name))
        except Skip:
            self._calls_left[name] = 0
            raise


def _core_cycles(work: Work, cores: int) -> float:
    products = work.flops / _TILE_PRODUCT_FLOPS * _PRODUCT_CYCLES[work.fidelity]
    return max(products, work.bytes / _DRAM_BYTES_A_CYCLE * (work.cores or cores)) / _USUAL_SHARE_OF_ROOFLINE


def _flops(first: Iterable[int], second: Iterable[int]) -> int:
    """Whichever is transposed, the two share K."""
    *batch, rows, columns = (1, *first)
    *other_batch, height, width = (1, *second)
    k = columns if columns in (height, width) else rows
    return 2 * max(math.prod(batch), math.prod(other_batch)) * rows * columns * height * width // max(k, 1)
