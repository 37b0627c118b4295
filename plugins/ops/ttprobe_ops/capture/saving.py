"""Puts a generated file in place, with its values beside it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ttprobe import UsageError
from ttprobe_ops.capture.layout import printable


@dataclass(frozen=True)
class Destination:
    file: Path
    overwrite: bool = False

    @property
    def values_folder(self) -> Path:
        return self.file.with_name(f"{self.file.stem}_values")

    def check(self, script: Path) -> None:
        """Before the script runs, which may take long."""
        file, folder = self.file, self.file.parent
        if file.suffix != ".py":
            raise _refusal(f"--to {file} must end in .py.")
        if file.stem in ("torch", "ttnn", "ttprobe", "pathlib"):
            raise _refusal(f"{file} would hide the module {file.stem}. Choose another --to.")
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
            raise _refusal(f"Cannot write {file}: {folder} is no folder that you may write to.")
        if os.path.exists(file) and file.samefile(script):
            raise _refusal(f"--to {file} is the script itself. Choose another file.")
        if os.path.isdir(file):
            raise _refusal(f"--to {file} is a folder. Name a file.")
        for path in () if self.overwrite else filter(os.path.lexists, (file, self.values_folder)):
            raise _refusal(f"{path} already exists. Add --overwrite to replace it, or choose another --to.")

    def write(self, text: str, values: Mapping[str, Path]) -> None:
        """`values` maps a name in the values' folder to the file to copy there."""
        try:
            if values:
                self.values_folder.mkdir(exist_ok=self.overwrite)
            for name, source in values.items():
                shutil.copyfile(source, self.values_folder / name)
            with self.file.open("w" if self.overwrite else "x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise _refusal(f"Cannot write {self.file}: {error}.") from None


def _refusal(text: str) -> UsageError:
    return UsageError(printable(text))
