"""The files that `probe new` writes, and the names in them."""

from __future__ import annotations

import importlib.util
import keyword
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template

from ttprobe import UsageError

_FOLDER = Path(__file__).parent
_LONGEST_NAME = 40
_NEEDED_BY_PROBES = ("numpy", "torch", "ttnn")
"""Taken even where they are not installed: the probe may run in another environment."""


@dataclass(frozen=True)
class Name:
    """What a typed name, such as `probes/team.my-op`, is called in each place."""

    folder: Path
    typed: str
    parts: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Name:
        path = Path(text.strip()).expanduser()
        typed = path.name.removesuffix(".py")
        parts = tuple(re.sub(r"[- ]+", "_", typed).split("."))
        if not all(re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", part, re.ASCII) for part in parts):
            raise UsageError(
                f"{text!r} cannot name a probe. Start with a letter, and join ASCII letters and digits with "
                "-, _ or a dot, as in my-op or team.my_op."
            )
        if len(typed) > _LONGEST_NAME:
            raise UsageError(f"That name has {len(typed)} characters. Shorten it to {_LONGEST_NAME}.")
        if keyword.iskeyword(parts[-1]):
            raise UsageError(
                f"{parts[-1]!r} is a Python keyword, so it cannot be imported. Try {typed}_probe."
            )
        return cls(path.parent, typed, parts)

    @property
    def id(self) -> str:
        return ".".join(self.parts)

    @property
    def stem(self) -> str:
        return "_".join(self.parts)

    @property
    def file(self) -> Path:
        return self.folder / f"{self.stem}.py"

    @property
    def project(self) -> Path:
        return self.folder / self.typed

    @property
    def package(self) -> str:
        return f"ttprobe_{self.stem.lower()}"

    def refuse_shadowing(self, *, package: bool) -> None:
        for module in (self.stem, self.package) if package else (self.stem,):
            if module in sys.stdlib_module_names or module in _NEEDED_BY_PROBES or _is_installed(module):
                raise UsageError(
                    f"{self.typed!r} would shadow the module {module!r}. "
                    f"Choose another name, such as {self.typed}_probe."
                )


def lone_files(name: Name, *, kernel: bool) -> dict[Path, str]:
    return _probe_files(name.file, f"{name.stem}_kernels" if kernel else None)


def package_files(name: Name, *, kernel: bool) -> dict[Path, str]:
    source, module = name.project / name.package, name.parts[-1]
    names = {
        "id": name.id,
        "module": module,
        "package": name.package,
        "distribution": re.sub("_+", "-", name.package),
    }
    return {
        name.project / "pyproject.toml": _filled("pyproject.toml.in", **names),
        source / "__init__.py": "",
        **_probe_files(source / f"{module}.py", f"{module}_kernels" if kernel else None),
        name.project / "tests" / f"test_{name.stem.lower()}.py": _filled("test.py.in", **names),
    }


def checkup_files(folder: Path) -> dict[Path, str]:
    """The probe of `probe doctor --card` comes first."""
    kernel = _probe_files(folder / "checkup_kernel.py", "kernels")
    return {folder / "checkup.py": _filled("checkup.py.in"), **kernel}


def _probe_files(probe: Path, kernels: str | None) -> dict[Path, str]:
    if kernels is None:
        return {probe: _filled("op.py.in")}
    sources = sorted((_FOLDER / "kernels").glob("*.cpp"))
    return {
        probe: _filled("kernel.py.in", kernels=kernels),
        **{probe.parent / kernels / source.name: source.read_text(encoding="utf-8") for source in sources},
    }


def _filled(template: str, **names: str) -> str:
    return Template((_FOLDER / template).read_text(encoding="utf-8")).substitute(names)


def _is_installed(module: str) -> bool:
    spec = importlib.util.find_spec(module)
    # Under `python -m`, any folder in the working directory passes for a namespace package.
    return spec is not None and list(spec.submodule_search_locations or ()) != [str(Path.cwd() / module)]
