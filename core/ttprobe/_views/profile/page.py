"""A section's profiles on the HTML page."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from ttprobe._contract.records import CaseRecord
from ttprobe._results.profile_files import Unreadable, read_sources, read_timeline
from ttprobe._results.profiles import profile_of
from ttprobe._views.columns import Table
from ttprobe._views.elements import table_element, tag
from ttprobe._views.profile.blocks import PAGE
from ttprobe._views.profile.chapters import chapters
from ttprobe._views.profile.critical import CriticalPath
from ttprobe._views.profile.listing import listings
from ttprobe._views.profile.timeline import timeline_figure


def profile_elements(
    records: list[CaseRecord], swept: list[str], folders: Mapping[str, Path]
) -> Iterator[str]:
    for chapter in chapters(records, swept, PAGE):
        yield f'<div class="profile">{tag("h3", chapter.heading)}'
        for block in chapter.blocks:
            if isinstance(block, Table):
                yield table_element(block)
            else:
                lines = "".join(tag("p", line) for line in block.lines)
                yield f'<div class="{"findings" if block.leading else "remarks"}">{lines}</div>'
        if chapter.record:
            yield from _attached(chapter.record, folders[chapter.record["run_id"]])
        yield "</div>"


def _attached(record: CaseRecord, folder: Path) -> Iterator[str]:
    if (profile := profile_of(record)) is None:
        return
    try:
        yield from timeline_figure(read_timeline(record, folder), profile.slowest_core)
    except Unreadable as why:
        yield tag("p", f"No timeline. {why}", "note")
    named = CriticalPath.of(record).named(profile.lines)
    try:
        yield from listings(
            sorted(profile.lines, key=lambda line: line is not named), read_sources(record, folder)
        )
    except Unreadable as why:
        yield tag("p", f"No sources. {why}", "note")
