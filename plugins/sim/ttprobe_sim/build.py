"""Compiles the simulator on first use, with the `ziglang` package's compiler, into the cache."""

from __future__ import annotations

import functools
import hashlib
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ttprobe import NotReady
from ttprobe.plugin import Progress, cache_dir

_PACKAGE = Path(__file__).parent
NATIVE = _PACKAGE / "native" if (_PACKAGE / "native").is_dir() else _PACKAGE.parent / "native"
"""In a wheel, and in a checkout."""
# A contracted multiply-add would give other bits on another CPU.
FLAGS = ("-std=c++20", "-fno-exceptions", "-fno-rtti", "-ffp-contract=off", "-fPIC", "-fvisibility=hidden")


class Compiler(NamedTuple):
    compile: tuple[str, ...]
    link: tuple[str, ...]


def zig(python: str) -> Compiler:
    """For any CPU of this machine's kind, since a cache may be shared."""
    start, target = (python, "-m", "ziglang"), ("-target", f"{platform.machine()}-linux-gnu.2.28")
    # The linker is called itself: the driver would first spend 20 s on runtime libraries that go unused.
    options = ("-O3", "-g0", "-D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES")  # the last saves most of the parsing
    return Compiler((*start, "c++", *target, *options), (*start, "ld.lld", "--gc-sections"))


def sources(*folders: str) -> list[Path]:
    """The longest first, so that no CPU is left waiting for the last."""
    found = (path for folder in folders or (".",) for path in (NATIVE / folder).rglob("*.cpp"))
    return sorted(found, key=lambda path: (-path.stat().st_size, path))


def library(compiler: Compiler, files: Sequence[Path], progress: Progress | None = None) -> Path:
    """Those sources as a shared library. Only what the cache lacks is compiled."""
    objects = {file: _object(compiler, file) for file in files}
    result = _folder() / f"{_digest(*(path.name.encode() for path in objects.values()))}.so"
    if result.exists():
        return result
    from filelock import FileLock  # a worker loads this module too, and its Python may lack filelock

    _folder().mkdir(parents=True, exist_ok=True)
    with FileLock(result.with_suffix(".lock")), ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        command = (*compiler.compile, *FLAGS, f"-I{NATIVE}", "-c")
        if progress:
            progress.step("Compiling the simulator, which happens once")
        list(pool.map(lambda file: _make(objects[file], *command, file), files))
        _make(result, *compiler.link, "-shared", *objects.values())
    if progress:
        progress.clear()
    return result


def _folder() -> Path:
    return cache_dir() / "sim"


def _object(compiler: Compiler, file: Path) -> Path:
    return _folder() / f"{_digest(*map(str.encode, (*compiler.compile[1:], *FLAGS, _version(file))))}.o"


@functools.cache
def _version(file: Path) -> str:
    """It changes with the file, and with any header of ours that it includes."""
    text = file.read_bytes()
    headers = re.findall(r'^#include "(.*)"', text.decode(), re.MULTILINE)
    return _digest(text, *(_version(NATIVE / header).encode() for header in headers))


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:24]


def _make(target: Path, *command: str | Path) -> None:
    if target.exists():
        return
    with tempfile.TemporaryDirectory(dir=_folder()) as scratch:
        draft = Path(scratch, target.name)
        caches = {"ZIG_GLOBAL_CACHE_DIR": str(_folder() / "zig"), "ZIG_LOCAL_CACHE_DIR": scratch}
        done = subprocess.run([*command, "-o", draft], env=os.environ | caches, capture_output=True)
        if done.returncode:
            said = "\n".join(done.stderr.decode(errors="replace").splitlines()[:30])
            raise NotReady(f"The simulator could not be compiled:\n{said}")
        draft.replace(target)
