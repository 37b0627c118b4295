from __future__ import annotations

from collections.abc import Callable
from typing import Any


def around(owner: Any, method: str) -> Callable[[Callable[..., Any]], None]:
    """Replace a method by the decorated function, which receives the original before `self`."""

    def install(replacement: Callable[..., Any]) -> None:
        original = getattr(owner, method)
        setattr(owner, method, lambda self, *args, **kwargs: replacement(original, self, *args, **kwargs))

    return install
