"""What a device says of a long case's progress, and what that tells of a case that runs out of time."""

from __future__ import annotations

_RECENT_SECONDS = 15.0
_LINE_SECONDS = 30.0


class CaseProgress:
    def __init__(self, now: float) -> None:
        self.text: str | None = None
        self._changed: float | None = None
        self._line_due = now + _LINE_SECONDS

    def note(self, text: str | None, now: float) -> bool:
        """A first text may be left from an earlier call, so only a change shows that the case moves."""
        if text != self.text:
            self._changed = now if text and self.text else None
        self.text = text
        return self._changed == now

    def is_worth_a_line(self, now: float) -> bool:
        """For a log, where each report would be a line of its own."""
        if due := bool(self.text) and now >= self._line_due:
            self._line_due = now + _LINE_SECONDS
        return due

    def is_moving(self, now: float, limit: float) -> bool:
        return self._changed is not None and now - self._changed <= min(_RECENT_SECONDS, limit / 2)
