"""Reads the file that a command is given."""

from __future__ import annotations

import ast
import importlib.util
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from ttprobe import UsageError
from ttprobe.views import printable


@dataclass(frozen=True)
class Script:
    target: str
    """As typed, such as `test_mlp.py::test_mlp`."""
    path: Path
    text: str
    tree: ast.Module

    @classmethod
    def read(cls, target: str) -> Script:
        path = Path(target.partition("::")[0]).expanduser()
        try:
            if not path.is_file():
                cause = "is not a file" if path.exists() else "does not exist"
                raise UsageError(
                    printable(f"{path} {cause}. Give a script, or a test as file.py::test_name.")
                )
            text = importlib.util.decode_source(path.read_bytes())
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(text, path)
        except OSError as error:
            raise UsageError(printable(f"Cannot read {path}: {error.strerror}.")) from None
        except (SyntaxError, ValueError, RecursionError) as error:
            raise UsageError(printable(f"{path} is not Python source in UTF-8: {error}.")) from None
        return cls(str(path) + "".join(target.partition("::")[1:]), path, text, tree)

    @property
    def name(self) -> str:
        return self.path.name + self.target.removeprefix(str(self.path))

    @property
    def imports(self) -> set[str]:
        return {
            name.name for node in ast.walk(self.tree) if isinstance(node, ast.Import) for name in node.names
        }

    @property
    def is_test(self) -> bool:
        """A test is named, or the file has tests and does not run as a script."""
        tests = [each for each in self.tree.body if re.match("test|Test", getattr(each, "name", ""))]
        names = {each.id for each in ast.walk(self.tree) if isinstance(each, ast.Name)}
        calls_them = any(getattr(test, "name", "") in names for test in tests) or "__name__" in {
            getattr(node, "id", "")
            for each in self.tree.body
            if isinstance(each, ast.If)
            for node in ast.walk(each.test)
        }
        return self.target != str(self.path) or (bool(tests) and not calls_them)
