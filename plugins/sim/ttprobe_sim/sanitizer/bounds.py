"""Holds a launch's accesses against the tensors that existed, which only the worker knows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ttprobe_sim.findings import Access, Fault

_LAST = 1 << 32


class Tensors:
    """Those of one op."""

    def __init__(
        self, memory: Any, allocations: Sequence[Any], titles: dict[Any, str], given: set[int] | None
    ) -> None:
        """`given` are the addresses that the op was handed; None if it may write to others."""
        self._given = given
        self._memory, self._allocations, self._titles = memory, allocations, titles
        self._banks = {bank.name: bank for bank in memory.banks}
        self._used: dict[str, list[tuple[Any, range]]] = {}

    def excuse(self, fault: Fault) -> bool:
        start, end = fault.get("unless_tensor", (0, 0))
        return any(
            each.memory == "L1" and each.address <= start and end <= each.address + each.bank_bytes
            for each in self._allocations
        )

    def fault(self, access: Access, *, has_scratch: bool) -> Fault | None:
        """ttnn gives its own kernels scratch space in free L1, and does not say how much."""
        if not (bank := self._banks.get(access["bank"])):
            return None
        here = self._tensors_in(bank)
        meant = [pair for pair in here if pair[0].address == access["origin"]]
        if has_scratch and bank.memory == "L1" and not meant:
            return None
        allowed = [
            used for each, used in meant or here if meant or not access["writes"] or self._is_given(each)
        ]
        for start, end in access["spans"]:
            while start < end and (inside := [used.stop for used in allowed if start in used]):
                start = max(inside)
            if start < end:
                return Fault(
                    kind="stray_write" if access["writes"] else "stray_read",
                    text=self._where(access, bank, start, end, meant, here),
                    sites=[access["site"]],
                    processor=access["processor"],
                    cores=[access["core"]],
                    did_harm=access["writes"],
                    order=_LAST,
                    instructions=[],
                )
        return None

    def _tensors_in(self, bank: Any) -> list[tuple[Any, range]]:
        if bank.name not in self._used:
            own = (each for each in self._allocations if each.memory == bank.memory)
            self._used[bank.name] = [(each, self._memory.used(each, bank)) for each in own]
        return self._used[bank.name]

    def _is_given(self, allocation: Any) -> bool:
        span = range(allocation.address, allocation.address + allocation.bank_bytes)
        return self._given is None or span.start in self._given or any(each in span for each in self._given)

    def _where(
        self, access: Access, bank: Any, start: int, end: int, meant: list[Any], here: list[Any]
    ) -> str:
        said = f"{access['doing']} {end - start:,} {'bytes' if end - start > 1 else 'byte'} at {{0}}"
        hit = next((each for each, used in here if start in used), None)
        place = f"in {self._title(hit)}" if hit else "where there is no tensor or circular buffer"
        if not meant:
            return f"{said}: {start:#x} of {bank.name}, {place}{', which it was not given' if hit else ''}"
        own = meant[0][0]
        if hit and hit.address != own.address and self._title(hit) == self._title(own):
            place = "in another of its tensors, of that shape"
        said += f" {'past the end' if start >= own.address else 'before the start'} of {self._title(own)}"
        if start >= own.address and (page := self._memory.page_at(own, bank, start)) is not None:
            said += f": page {page}, and its last is {own.pages - 1}"
        return f"{said}. That is {start:#x} of {bank.name}, {place}"

    def _title(self, allocation: Any) -> str:
        return self._titles.get(
            (allocation.memory, allocation.address), f"the tensor at {allocation.address:#x}"
        )
