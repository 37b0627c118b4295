"""Finds the ELF file of the code that a RISC-V runs, among those that ttnn's inspector has logged."""

from __future__ import annotations

import os
import re
import struct
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

_FOLDER = re.compile(rb"^ +path: (.*)\n", re.MULTILINE)
_SYMBOLS = ("cb_interface", "sem_l1_base")


class Kernel(NamedTuple):
    elf: str
    address: int
    code: bytes


class Kernels:
    def __init__(self, scratch: Path) -> None:
        self._log = Path(os.environ.get("TT_METAL_LOGS_PATH", scratch), "generated/inspector/kernels.yaml")
        self._bytes_read = 0
        self._folders: dict[str, None] = {}
        """The latest last."""
        self._loaded: dict[str, Kernel | None] = {}
        self.symbols: dict[str, dict[str, range]] = defaultdict(dict)
        """Where each RISC-V keeps its table of circular buffers, and the semaphores' address."""

    def catch_up(self) -> None:
        if not self._log.exists():
            return
        with self._log.open("rb") as log:
            log.seek(self._bytes_read)
            text = log.read().rpartition(b"\n")[0] + b"\n"
        self._bytes_read += len(text) - 1
        for folder in map(os.fsdecode, _FOLDER.findall(text)):
            self._folders.pop(folder, None)
            self._folders[folder] = None

    def find(self, riscv: str, l1: memoryview, entry: int) -> Kernel | None:
        for folder in reversed(self._folders):
            kernel = self._load(f"{folder}/{riscv}/{riscv}.elf", riscv)
            if (
                kernel
                and l1[entry : entry + 64] == kernel.code[:64]
                and l1[entry:][: len(kernel.code)] == kernel.code
            ):
                return kernel
        return None

    def _load(self, elf: str, riscv: str) -> Kernel | None:
        if elf not in self._loaded:
            if not os.path.exists(elf):
                self._loaded[elf] = None
                return None
            try:
                with open(f"{elf}.xip.elf", "rb") as file:  # as ttnn changed it, to run at any address
                    parsed = ELFFile(file)
                    text = parsed.get_section_by_name(".text")
                    if riscv not in self.symbols:
                        self.symbols[riscv] = _symbols(parsed)
                    self._loaded[elf] = Kernel(elf, text["sh_addr"], text.data())
            except (OSError, ELFError):  # it is not loaded yet, or another worker is writing it
                return None
        return self._loaded[elf]


def _symbols(parsed: ELFFile) -> dict[str, range]:
    """elftools would take a tenth of a second to index them all."""
    table = parsed.get_section_by_name(".symtab")
    names = table.stringtable.data()
    return {
        name: range(address, address + size)
        for offset, address, size, _ in struct.iter_unpack("<4I", table.data())
        for name in _SYMBOLS
        if names.startswith(name.encode() + b"\0", offset)
    }
