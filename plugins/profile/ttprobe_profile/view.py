"""Which of a probe's profiles are shown in full, and what stands for the rest."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ttprobe import Results
from ttprobe.records import label, split_params, text
from ttprobe.views import Block, CaseRecord, Column, Html, Message, Section, count_text
from ttprobe.views.columns import identity_columns
from ttprobe_profile.blocks import ROOMS, Room, percent, sentences, table
from ttprobe_profile.critical import CriticalPath
from ttprobe_profile.difference import difference_blocks
from ttprobe_profile.lines import line_blocks
from ttprobe_profile.model import costliest, model_blocks, phases_of
from ttprobe_profile.model_charts import model_charts
from ttprobe_profile.ops import op_blocks, op_text
from ttprobe_profile.records import is_profiled, ops_of, profile_of

_MOST_OVERVIEW_ROWS = 40


def profile_sections(
    records: list[CaseRecord], results: Results, format: str, canvas: Any = None
) -> Iterator[Section]:
    swept, room = split_params(records)[1], ROOMS[format]
    profiled = [record for record in records if is_profiled(record)]
    cases: dict[str, list[CaseRecord]] = {}
    for record in profiled:
        cases.setdefault(record["case_id"], []).append(record)
    shown = _chosen(list(cases.values()), room.results)
    if rest := [record for record in profiled if id(record) not in shown]:
        yield Section("Profiles in brief", list(_overview(profiled, rest, swept, room)))
    for case in cases.values():
        baseline = next((record for record in case if record.get("baseline")), case[0])
        own = [record for record in case if id(record) in shown]
        for record in own:
            profile = profile_of(record)
            blocks = [
                *_model(record, room, canvas),
                *op_blocks(record, ops_of(record), room),
                *(line_blocks(profile, CriticalPath.of(record), room) if profile else ()),
            ]
            css = ""
            if profile and format == "html":
                from ttprobe_profile import page  # it needs matplotlib

                blocks.append(Html("\n".join(page.attached(record, profile, results.folder_of(record)))))
                css = page.css()
            yield Section(_heading("Profile", record, swept), blocks, css=css)
        for record in own:
            if record is not baseline:
                heading = f"{_heading('Difference', record, swept)} against {text(baseline['variant'])}"
                yield Section(heading, list(difference_blocks(record, baseline)))


def _model(record: CaseRecord, room: Room, canvas: Any) -> Iterator[Block]:
    phases = phases_of(record, ops_of(record))
    for phase in costliest(phases, room) if canvas else ():
        if any(op.time for op in phase.ops):
            yield from model_charts(canvas, record, phase)
    yield from model_blocks(record, phases, room)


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
    lines = [profile.lines[0] if profile and profile.lines else None for profile in profiles]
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
            ("Wrong ops in the others:" if wrong else ""),
            *(message.sentence for message in wrong.values()),
        ]
    )
