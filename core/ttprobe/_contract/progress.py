"""How a plugin tells the user what is taking the time."""

from __future__ import annotations

from typing import Protocol


class Progress(Protocol):
    def step(self, text: str) -> None:
        """A new piece of work starts."""

    def detail(self, text: str, *, lasting: bool = False) -> None:
        """What the step is doing now. Off a terminal only a `lasting` detail gets a line, and only once."""

    def notice(self, text: str, *, once: bool = False) -> None:
        """Something that the user should still see when the work is over."""

    def clear(self) -> None:
        """The step is over."""
