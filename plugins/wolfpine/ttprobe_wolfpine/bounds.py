"""Holds a launch's accesses against the tensors that existed, which only the worker knows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ttprobe_wolfpine.exchange import WRITING, Access, Fault


class Tensors:
    """Those of one op."""

    def __init__(self, memory: Any, allocations: Sequence[Any], titles: dict[Any, str]) -> None:
        self._memory, self._allocations, self._titles = memory, allocations, titles
        self._banks = {bank.name: bank for bank in memory.banks}

    def excuse(self, fault: Fault) -> bool:
        start, end = fault.get("unless_tensor", (0, 0))
        return any(
            each.memory == "L1" and each.address <= start and end <= each.address + each.bank_bytes
            for each in self._allocations
        )

    def faults(self, accesses: Iterable[Access], *, has_scratch: bool) -> Iterator[Fault]:
        """ttnn gives its own kernels scratch space in free L1, and does not say how much."""
        for access in accesses:
            if not (bank := self._banks.get(access["bank"])):
                continue
            here = [
                (each, self._memory.used(each, bank))
                for each in self._allocations
                if each.memory == bank.memory
            ]
            meant = [pair for pair in here if pair[0].address == access["origin"]]
            if has_scratch and bank.memory == "L1" and not meant:
                continue
            allowed = [used for _, used in meant or here]
            for start, end in access["spans"]:
                while inside := [used.stop for used in allowed if start in used]:
                    start = max(inside)
                if start < end:
                    yield Fault(
                        kind="stray_write" if access["doing"] in WRITING else "stray_read",
                        text=self._where(access, bank, start, end, meant, here),
                        sites=[access["site"]],
                        processor=access["processor"],
                        cores=[access["core"]],
                        did_harm=access["doing"] in WRITING,
                    )
                    break

    def _where(
        self, access: Access, bank: Any, start: int, end: int, meant: list[Any], here: list[Any]
    ) -> str:
        said = f"{access['doing']} {end - start:,} byte{'s' * (end - start > 1)} at {{0}}"
        hit = next((each for each, used in here if start in used), None)
        place = f"in {self._title(hit)}" if hit else "where there is no tensor or circular buffer"
        if not meant:
            return f"{said}: {start:#x} of {bank.name}, {place}"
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
