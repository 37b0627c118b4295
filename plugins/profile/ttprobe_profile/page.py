"""What only the HTML page shows of a profile: its timeline and its sources."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from ttprobe.views import CaseRecord, tag
from ttprobe_profile.attachments import Unreadable, read_sources, read_timeline
from ttprobe_profile.jobs import kinds_of_cores
from ttprobe_profile.listing import listings
from ttprobe_profile.records import Profile
from ttprobe_profile.timeline import timeline_figure


def css() -> str:
    return resources.files("ttprobe_profile").joinpath("page.css").read_text("utf-8")


def attached(record: CaseRecord, profile: Profile, folder: Path) -> Iterator[str]:
    try:
        yield from timeline_figure(
            read_timeline(record, folder), profile.slowest_core, kinds_of_cores(profile)
        )
    except Unreadable as why:
        yield tag("p", f"No timeline. {why}", "note")
    try:
        yield from listings(profile.lines, read_sources(record, folder))
    except Unreadable as why:
        yield tag("p", f"No sources. {why}", "note")
