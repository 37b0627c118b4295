"""A page may be refilled only by who knows that it was popped. Between cores, semaphores carry that news."""

from __future__ import annotations

from ttprobe_wolfpine.server.inside.buffers import POPPED, PUSHED, Buffer, Buffers
from ttprobe_wolfpine.server.sanitizer.ledger import Actor, Ledger

News = dict[Buffer, int]
"""The least number of pages that were popped from buffers of any core."""


class Credits:
    """Any signal is taken to tell all that its core knew, and to tell the whole core that reads it."""

    def __init__(self, buffers: Buffers, ledger: Ledger) -> None:
        self._buffers, self._ledger = buffers, ledger
        self.known: News = {}
        self._unread: dict[int, News] = {}

    def news(self) -> News:
        return self.known | {
            each: each.counts[POPPED] for each in self._buffers.values() if each.counts[POPPED]
        }

    def receives(self, address: int, news: News) -> None:
        _merge(self._unread.setdefault(address & ~15, {}), news)

    def loads(self, address: int) -> None:
        if news := self._unread.pop(address & ~15, None):
            _merge(self.known, news)

    def fills(
        self, actor: Actor, doing: str, buffer: Buffer, span: range, popped: int, whose: str = ""
    ) -> None:
        """`popped` is what the actor knows of that count."""
        pushed, last = buffer.counts[PUSHED], min(buffer.page_at(span.stop - 1), buffer.pages - 1)
        if buffer.is_shared or popped >= buffer.counts[POPPED]:
            return
        for page in range(buffer.page_at(span.start), last + 1):
            # One that is not yet popped is an overwrite, which is reported as that.
            if popped <= pushed - 1 - (pushed - 1 - page) % buffer.pages < buffer.counts[POPPED]:
                said = f"{doing} page {page} of buffer {buffer.index}{whose} at {{0}}"
                said += " without knowing that it was popped"
                self._ledger.add(
                    "not_freed", said, actor, by_counts=buffer, unless_tensor=(buffer.start, buffer.end)
                )
                return


def _merge(known: News, news: News) -> None:
    for buffer, count in news.items():
        if count > known.get(buffer, 0):
            known[buffer] = count
