"""The `card` device: silicon, timed by trace replay."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from ttprobe import NotReady, UsageError, hookimpl
from ttprobe.plugin import Device, Progress, Setup, TtnnDevice, TtnnInstall
from ttprobe_card import boards, mesh, mesh_graph, pci, reset, telemetry

_NOT_SILICON = ("TT_METAL_SIMULATOR", "TT_METAL_MOCK_CLUSTER_DESC_PATH", "TT_METAL_EMULE_MODE")
_LOCK_WAIT = re.compile(
    r"Waiting for lock '[^']*'(?: which is currently held by thread TID: \d+, PID: (\d+))?"
)


@hookimpl
def devices() -> list[type[Device]]:
    return [Card]


class Card(TtnnDevice):
    name = "card"
    summary = "silicon: correctness, and time in microseconds from trace replay"
    timeout = 120.0
    traces = True
    closing_seconds = 10.0
    _address: str | None = None

    def __init__(self, argument: str = "") -> None:
        if argument and not argument.isdecimal():
            raise UsageError(
                f"A card's id is a number, not {argument!r}. Write --device card:0, or card:0,1."
            )
        super().__init__(str(int(argument or 0)))
        self._takes_any = not argument
        self._claim = boards.Claim()
        self._named: list[Card] = [self] if argument else []
        self._mesh: list[pci.Slot] = []

    @classmethod
    def several(cls, argument: str) -> list[Device]:
        cards = [cls(part.strip()) for part in argument.split(",") if part.strip()] or [cls()]
        cards = list({card.argument: card for card in cards}.values())
        for card in cards:
            card._named = [each for each in cards if not each._takes_any]
        return [*cards]

    @classmethod
    def is_present(cls) -> bool:
        return pci.card_is_present()

    @classmethod
    def diagnostics(cls) -> dict[str, Any]:
        chips = [
            {
                "address": chip.address,
                "node": chip.node.name,
                "may_open": pci.may_open(chip),
                "on_its_board": [other.address for other in boards.whole_boards([chip])[1:]],
                **telemetry.facts([chip]),
            }
            for chip in pci.host_slots()
        ]
        return {"tt_smi": reset.tt_smi_version(), "chips": chips}

    def prepare(self, python: str, progress: Progress) -> dict[str, Any]:
        self._take(progress)  # an absent card is the first thing to say, whatever else is missing
        return super().prepare(python, progress)

    def _take(self, progress: Progress) -> None:
        """Settle on a card. If every one is busy, that is the first, and opening it waits."""
        if self._takes_any and not self._address:
            slots = pci.visible_slots()
            if free := boards.take_free(slots, self._claim):
                self.argument = str(slots.index(free))
                if free != slots[0]:
                    progress.notice(f"Taking {self.label}, because the board of {self.name}:0 is in use.")
        self._claim.take(self._chips())

    @property
    def label(self) -> str:
        """With every card that its worker opens."""
        visible = [slot.address for slot in pci.visible_slots()] if self._mesh else []
        numbers = [str(visible.index(chip.address)) for chip in self._mesh if chip.address in visible]
        return f"{self.name}:{','.join(numbers) or self.argument}"

    def keep_to_board(self) -> None:
        self._named = self._named or [self]

    def reset_targets(self) -> set[str]:
        return {chip.address for chip in boards.whole_boards(self._chips())}

    def release_claims(self) -> None:
        self._claim.release()

    def _chips(self) -> list[pci.Slot]:
        """The chips that its worker opens. Claims and resets cover them all."""
        return [pci.slot_at(chip.address) for chip in self._mesh] or [self._find()]

    def mesh_chips(self) -> int:
        return mesh.chip_count(self._reach())

    def _reach(self) -> list[pci.Slot]:
        return mesh.within_reach(self._find(), [card._find() for card in self._named])

    def switch_to(self, setup: Setup) -> None:
        self._mesh = mesh.slots_for(setup.chips, self._find(), self._reach()) if setup.mesh else []
        self._claim.release(keep=self._chips())
        for chip in self._chips():  # one that another run has is left to ttnn's lock, which waits
            self._claim.take([chip])

    def _find(self) -> pci.Slot:
        self._address = self._address or pci.usable_slot(int(self.argument)).address
        return pci.slot_at(self._address)

    def require(self, install: TtnnInstall) -> str:
        slot = self._find()
        for name in _NOT_SILICON:
            if os.environ.get(name):
                raise NotReady(
                    f"{name} is set, so ttnn would not open the card. Unset it, or choose another --device."
                )
        return f"{len(pci.visible_slots())} visible; card:{self.argument} is {slot.address}"

    def environment(self, setup: Setup, scratch: Path) -> dict[str, str | None]:
        # ttnn locks every card that it can see, so it sees this one alone, as its device 0, or the mesh's.
        graph = (
            mesh_graph.for_a_mesh()
            if setup.mesh
            else mesh_graph.for_one_chip(self._find(), self.install.root)
        )
        return {
            **super().environment(setup, scratch),
            "TT_VISIBLE_DEVICES": ",".join(chip.address for chip in self._chips()),
            mesh_graph.VARIABLE: graph,
            **telemetry.clock_environment(self._chips()),
        }

    def record_fields(self) -> dict[str, str]:
        return telemetry.facts(self._chips())

    def holder(self, log: str) -> str | None:
        if not (waiting := _LOCK_WAIT.search(log)):
            return None
        return f"process {waiting[1]}" if waiting[1] else "another process"

    def recover(self, may_reset: bool, progress: Progress) -> bool:
        reset.reset_chips(self.label, self._chips(), may_reset, progress)
        return True
