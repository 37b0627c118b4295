"""Quicker ways through wolfpine's hot paths, for its server. They change no value and no cycle."""

import gc

from ttprobe_wolfpine.server.shortcuts import decoding, multiplying, polling, replies, scheduling, stages


def _collect_rarely() -> None:
    """The cores are millions of lasting objects, and each full collection would walk them all."""
    gc.set_threshold(200_000, 50, 1000)


SHORTCUTS = (
    decoding.apply,
    multiplying.apply,
    polling.apply,
    replies.apply,
    scheduling.apply,
    stages.apply,
    _collect_rarely,
)
