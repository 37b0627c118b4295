"""Which of a section's profiles are shown in full, and what stands for the rest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ttprobe._contract.records import CaseRecord
from ttprobe._contract.text import count_text
from ttprobe._results.fields import label, text
from ttprobe._results.profiles import is_profiled, ops_of, profile_of
from ttprobe._views.columns import Column, identity_columns
from ttprobe._views.message import Message
from ttprobe._views.profile.blocks import Block, Room, percent, sentences, table
from ttprobe._views.profile.critical import CriticalPath
from ttprobe._views.profile.difference import difference_blocks
from ttprobe._views.profile.lines import line_blocks
from ttprobe._views.profile.ops import op_blocks, op_text

_MOST_OVERVIEW_ROWS = 40


@dataclass
class Chapter:
    heading: str
    blocks: list[Block]
    record: CaseRecord | None = None
    """Set if it is the line profile of one result, whose attachments a page can add."""


def chapters(records: list[CaseRecord], swept: list[str], room: Room) -> Iterator[Chapter]:
    profiled = [record for record in records if is_profiled(record)]
    cases: dict[str, list[CaseRecord]] = {}
    for record in profiled:
        cases.setdefault(record["case_id"], []).append(record)
    shown = _chosen(list(cases.values()), room.results)
    if rest := [record for record in profiled if id(record) not in shown]:
        yield Chapter("Profiles in brief", list(_overview(profiled, rest, swept, room)))
    for case in cases.values():
        baseline = next((record for record in case if record.get("baseline")), case[0])
        own = [record for record in case if id(record) in shown]
        for record in own:
            profile = profile_of(record)
            blocks = [
                *op_blocks(record, ops_of(record), room),
                *(line_blocks(profile, CriticalPath.of(record), room) if profile else ()),
            ]
            yield Chapter(_heading("Profile", record, swept), blocks, record if profile else None)
        for record in own:
            if record is not baseline:
                heading = f"{_heading('Difference', record, swept)} against {text(baseline['variant'])}"
                yield Chapter(heading, list(difference_blocks(record, baseline)))


def has_wrong_op(record: CaseRecord) -> bool:
    return any(op.is_wrong for op in ops_of(record))


def _heading(kind: str, record: CaseRecord, swept: list[str]) -> str:
    name = label(record, swept)
    return kind if name in ("", "op") else f"{kind}: {name}"


def _chosen(cases: list[list[CaseRecord]], most: int) -> set[int]:
    """The ids of whole cases' records, those with a wrong op first. A lone case may take twice the room."""
    chosen: list[CaseRecord] = []
    for case in sorted(cases, key=lambda case: not any(map(has_wrong_op, case))):
        if chosen and len(chosen) + len(case) > most:
            break
        chosen += sorted(case, key=lambda record: not has_wrong_op(record))[: 2 * most]
    return set(map(id, chosen))


def _overview(
    profiled: list[CaseRecord], rest: list[CaseRecord], swept: list[str], room: Room
) -> Iterator[Block]:
    records = profiled[: max(_MOST_OVERVIEW_ROWS, room.ops)]
    slowest = [max(ops_of(record), key=lambda op: op.time or 0, default=None) for record in records]
    profiles = [profile_of(record) for record in records]
    lines = [
        CriticalPath.of(record).named(profile.lines) if profile else None
        for record, profile in zip(records, profiles, strict=True)
    ]
    yield from table(
        *identity_columns(records, swept),
        Column("slowest op", [op_text(op) if op and op.time else "" for op in slowest]),
        Column("op's share", [percent(op.share if op else None) for op in slowest], numeric=True),
        Column("limited by", [profile.bound if profile else "" for profile in profiles]),
        Column("top line", [line.source if line else "" for line in lines]),
        Column("line's share", [percent(line.share if line else None) for line in lines], numeric=True),
    )
    wrong: dict[tuple[str, str], Message] = {}
    for record in rest:
        for key in dict.fromkeys((op.status, op_text(op)) for op in ops_of(record) if op.is_wrong):
            wrong.setdefault(key, Message(*key)).labels.append(label(record, swept))
    cut = f" This table has the first {len(records):,}." if len(records) < len(profiled) else ""
    yield from sentences(
        [
            f"{len(profiled) - len(rest):,} of {count_text(len(profiled), 'profile')} follow in full.{cut} "
            "To see another, profile its case alone.",
            "Wrong ops in the others:" * bool(wrong),
            *(message.sentence for message in wrong.values()),
        ]
    )
