"""ttnn puts a kernel's path on the compiler's command line unquoted, so a space in it breaks the build."""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path

from ttprobe._contract.errors import suggest
from ttprobe._system.paths import is_one_word, kernel_links_dir


def _compilable_path(source: str | os.PathLike[str]) -> str:
    path = Path(os.path.abspath(source))
    if not os.path.isfile(path):
        beside = [file.name for file in path.parent.glob("*.cpp")]
        mend = suggest(path.name, beside) if beside else "Anchor its path at Path(__file__).parent."
        raise FileNotFoundError(f"There is no kernel at {path}. {mend}")
    if not is_one_word(path.name):
        raise ValueError(f"ttnn cannot compile a kernel named {path.name!r}. Keep to letters, digits and _.")
    return str(_compilable_folder(path.parent) / path.name)


def _compilable_folder(folder: Path) -> Path:
    if is_one_word(folder):
        return folder
    # The same link on every run, since the kernel cache's key holds the path.
    link = kernel_links_dir() / hashlib.sha256(bytes(folder)).hexdigest()[:12]
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(folder)
    return link
