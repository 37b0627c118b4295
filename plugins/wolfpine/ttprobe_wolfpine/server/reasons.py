"""Says in one sentence why the server stopped: a limit, something that the kernel did, or its own fault."""

from __future__ import annotations

import re
import traceback
from dataclasses import dataclass
from typing import Any

from ttprobe_wolfpine.exchange import Fault

_STOPPED = "wolfpine stopped the program"
_THREADS = ("TRISC0 (unpack)", "TRISC1 (math)", "TRISC2 (pack)")
_REGISTERS_START = 0xFF000000
"""From here on the chip has registers that wolfpine lacks, so a missing address may well exist."""
_NOT_ON_TTSIM = re.compile(r"\b(SFPLOADMACRO|MOVDBGB2D|RESOURCEDECL|STREAMWAIT|STREAMWRCFG)\b")
_MAY_NOT_RUN = re.compile(r"undefined|can hang|may lose|unknown|empty stack|RISC-V instruction|wraps|no tile")
"""In a limit that a card may not take well either."""

# wolfpine's messages are written for its developers, so only their facts are taken over.
_LIMITS = {
    r"Tensix instruction (\w+) .* is not modelled": "the {0} instruction",
    r"unit can not handle instruction '(\w+)'": "the {0} instruction",
    r"Unknown op code issued (\w+)": "the unknown Tensix opcode {0}",
    r"^(\w) .*extension instruction (\w+)": "the instruction {1} of RISC-V's {0} extension",
    r"^(f\w+\.h) is not implemented": "the RISC-V instruction {0}",
    r"^CSR (\w+) .* is not one": "the unknown CSR {0}",
    r"^(\w+) \((0x\w+)\) (?:read|written|accessed|is documented)": "this use of the CSR {0} ({1})",
    r"^RISCV_DEBUG_REG at offset (\w+)": "the debug register at offset {0}",
    r"^Tensix performance counter (.*?) is not modelled": "the performance counter {0}",
    r"corners ordered against.*? Start (\(.*?\)) and End (\(.*?\))": (
        "a multicast from corner {0} to corner {1}, which wraps around the chip"
    ),
}
_DEEDS = {
    r"(\w+ -> .*?): misaligned transfer. Source address (\w+) .*? address (\w+) .*? modulo (\d+)": (
        "a NoC transfer ({0}) from {1} to {2} is misaligned: the addresses must be equal modulo {3}"
    ),
    r"^NoC \w+ coordinate (\(.*?\)) is outside the (\w+) grid": "a transfer names {0}, off the {1} grid",
    r"jumped to (\w+), which is outside L1": "it jumped to {0}, which is outside L1",
    r"executed `ebreak`": "it ran ebreak, as a failed ASSERT does",
    r"^SEMGET from .*? on semaphore (\d+)": "it took from Tensix semaphore {0}, which was at 0",
    r"^SEMPOST from .*? on semaphore (\d+).*? whose Value is (?:already )?(\d+)": (
        "it posted to Tensix semaphore {0}, which was full at {1}"
    ),
    r"cleared dvalid on (\w+) bank (\d)": "it gave back bank {1} of {0}, which the matrix unit did not have",
    r"is wedged: (\w+) from thread \d is waiting for (\w+) bank (\d)": (
        "it ended while {0} still waited for bank {2} of {1}"
    ),
}
_NO_MEMORY = re.compile(r"address '(\w+)' (does not match any registered memory|overflows memory size)")


@dataclass
class _Scene:
    """What the simulator was at, as far as the frames of a traceback show."""

    instruction: str = ""
    processor: str = ""
    core: str = ""
    access: str = ""
    address: int | None = None
    raised_in: str = ""
    culprit: tuple[Any, Any] | None = None
    """A watched processor, and its place."""

    def note(self, module: str, function: str, names: dict[str, Any]) -> None:
        self.raised_in = module
        owner: Any = names.get("self")
        if isinstance(info := names.get("instruction_info", names.get("info")), dict):
            self.instruction = info.get("name", self.instruction)
        thread = names.get("issue_thread", names.get("from_thread", names.get("thread")))
        if isinstance(thread, int) and 0 <= thread < len(_THREADS):
            self.processor = _THREADS[thread]
            if watcher := getattr(getattr(owner, "backend", None), "watcher", None):
                self.culprit = watcher.compute[thread], watcher.threads[thread].last
        if hasattr(owner, "shipped") and hasattr(owner, "pc"):
            self.processor = f"{owner.shipped.core_label} at pc {owner.pc:#x}"
            self.culprit = (owner, owner.place) if getattr(owner, "watcher", None) else None
            if function in ("_load", "_store"):
                self.address = names["address"]
                self.access = f"a {function[1:]} at {self.address:#x}"
        nui: Any = getattr(owner, "shipped", None)
        if not self.core and hasattr(nui, "id_pair"):
            self.core = f"NoC {nui.noc_number} of tile {tuple(nui.id_pair)}"
        if function == "submit":
            self.access, self.address = "a NoC transfer", None
        if function in ("_serve", "_take_answer"):
            self.access = f"a NoC {names['command'].description}"
            if transfer := names["command"].transfer:
                self.culprit = transfer.processor, transfer.place

    def place(self, said: str = "") -> str:
        """In brackets, without what is already `said`."""
        instruction = "" if self.instruction in said else self.instruction
        facts = ", ".join(filter(None, [instruction, self.processor, self.core]))
        return f" ({facts})" if facts else ""


def _scene(error: Exception) -> _Scene:
    scene = _Scene()
    for frame, _ in traceback.walk_tb(error.__traceback__):
        scene.note(frame.f_globals.get("__name__", ""), frame.f_code.co_name, frame.f_locals)
    return scene


def fault(error: Exception) -> Fault | None:
    """If a kernel's own deed stopped the server, and not a limit of the simulator."""
    scene = _scene(error)
    _, is_deed, what = reason(error).partition(_STOPPED)
    if not (is_deed and scene.culprit):
        return None
    processor, place = scene.culprit
    what = what.partition("): ")[2].replace("{", "{{").replace("}", "}}")
    return Fault(
        kind="misaligned" if "misaligned" in what else "stopped",
        text=f"was stopped at {{0}}: {what}",
        sites=[processor.site(place)],
        processor=processor.title,
        cores=[processor.watcher.name],
    )


def reason(error: Exception) -> str:
    scene, said = _scene(error), str(error)
    if isinstance(error, MemoryError):
        return "wolfpine ran out of memory on the host. That says nothing about the op"
    if isinstance(error, NotImplementedError) and said and not scene.raised_in.startswith("framework."):
        return _limit(f"the {said} instruction" if said == scene.instruction else said, scene)
    if what := _reworded(said, _LIMITS):
        return _limit(what, scene)
    if what := _reworded(said, _DEEDS):
        return _deed(what, scene)
    if missing := _NO_MEMORY.search(said):
        return _missing_memory(int(missing[1], 0), "overflows" in missing[2], scene)
    if isinstance(error, NotImplementedError) or "not yet supported" in said:
        use = f"this use of {scene.instruction}" if scene.instruction else scene.access
        return _limit(use or f"this use of its {scene.raised_in.rpartition('.')[2]} unit", scene)
    doing = f" while it ran {what}" if (what := scene.instruction or scene.access) else ""
    return (
        f"wolfpine had a fault of its own{doing}{scene.place(doing)}. That says nothing about the op; "
        "the log has the details. Try --device ttsim or a card"
    )


def _reworded(said: str, wordings: dict[str, str]) -> str | None:
    for pattern, wording in wordings.items():
        if found := re.search(pattern, said):
            return wording.format(*found.groups())
    return None


def _missing_memory(address: int, past_the_end: bool, scene: _Scene) -> str:
    access = scene.access or scene.instruction or "an access by the host"
    if past_the_end:
        return _deed(f"{access} runs past the end of a memory, to offset {address:#x}", scene)
    if address >= _REGISTERS_START:
        return _limit(f"the unknown register at {address:#x}", scene)
    reaches = "" if address == scene.address else f" reaches {address:#x}, and"
    return _deed(f"{access}{reaches} finds no memory there", scene)


def _limit(what: str, scene: _Scene) -> str:
    if _MAY_NOT_RUN.search(what):
        advice = "A card shows what the chip does with it"
    elif _NOT_ON_TTSIM.search(what):
        advice = "A card runs it, and ttsim does not"
    else:
        advice = "A card runs it, and --device ttsim may"
    return f"wolfpine does not model {what}{scene.place(what)}. That is the simulator's limit. {advice}"


def _deed(what: str, scene: _Scene) -> str:
    return f"{_STOPPED}{scene.place(what)}: {what}"
