"""A call op by op."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

from ttprobe.records import part, time_of, unit_text
from ttprobe.views import Block, CaseRecord, Column, Message, count_text
from ttprobe.views.columns import is_simulated, marks
from ttprobe_profile.blocks import (
    Room,
    percent,
    sentences,
    size,
    table,
    time_figure,
    unit_name,
    whole,
)
from ttprobe_profile.records import Op, Tensor

_SHORT_DTYPES = {"bfloat16": "bf16", "bfloat8_b": "bfp8", "bfloat4_b": "bfp4", "float32": "fp32"}
_VARIOUS = (Tensor("various", "", ""),)
_FOLDED = "A row of several calls has their summed time and their worst error."
_ERRORS = "Errors are relative L2: an op's own, on the inputs that it got, and accumulated up to it."
_MOST_TENSORS = 6
_MOST_REMARKS = 5
_LONGEST_NAME = 20
_TENSORS_AND_NAME = 82
"""The characters that the other columns leave them of 100."""


def op_blocks(record: CaseRecord, ops: list[Op], room: Room) -> Iterator[Block]:
    if not ops:
        return
    unit = time_unit(ops)
    rows = ops if len(ops) <= room.ops else _folded(ops)
    shown = _chosen(rows, room.ops)
    figures = _figures(shown, unit, is_simulated([record]))
    yield from table(*_keys(shown), *figures, *([] if room.narrow else _matmul_figures(shown)))
    yield from sentences(_messages([op for op in shown if op.is_wrong]), leading=True)
    places = {op.place for op in shown}
    judged = any(op.error is not None or op.accumulated is not None for op in shown)
    yield from sentences(
        [
            _sum(record, ops, unit),
            _left_out([op for op in rows if op.place not in places]),
            _FOLDED if any(op.count > 1 for op in shown) else "",
            _ERRORS if judged else "",
            *_messages([op for op in shown if not op.is_wrong]),
        ]
    )
    width = max(_TENSORS_AND_NAME - max(map(len, _keys(shown)[1].cells)), 40) if room.narrow else math.inf
    yield from table(
        *_keys(shown),
        Column("peak L1", [size(op.l1_bytes) for op in shown], numeric=True),
        Column("inputs -> outputs", [_lines(_tensors(op), width) for op in shown]),
    )
    if room.narrow:
        matmuls = [op for op in shown if op.fidelity or op.cores is not None or op.roofline is not None]
        yield from table(*_keys(matmuls), *_matmul_figures(matmuls))


def time_unit(ops: list[Op]) -> str:
    return next((op.unit for op in ops if op.time is not None), "")


def total_time(ops: Iterable[Op], unit: str) -> float | None:
    return _of_known(sum, (op.time for op in ops if op.unit == unit))


def calls(ops: Iterable[Op]) -> int:
    return sum(op.count for op in ops)


def op_text(op: Op) -> str:
    return " at ".join(filter(None, [op.name, op.source]))


def _of_known(combine: Callable[[list[float]], float], values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return combine(known) if known else None


def _folded(ops: list[Op]) -> list[Op]:
    """One row for the repeats of a line, where the first of them stood. Wrong ones stay apart."""
    groups: dict[tuple[Any, ...], list[Op]] = {}
    for op in ops:
        # All wrong rows are shown, so their number must not grow with that of the shapes.
        alike = () if op.is_wrong else (op.inputs, op.outputs, op.fidelity, op.cores)
        groups.setdefault((op.phase, op.name, op.source, op.status, op.unit, alike), []).append(op)
    return [_fold(group) for group in groups.values()]


def _fold(group: list[Op]) -> Op:
    first, time = group[0], total_time(group, group[0].unit)
    floor = _of_known(sum, (op.roofline * op.time for op in group if op.roofline is not None and op.time))
    row = replace(
        first,
        count=calls(group),
        time=time,
        share=_of_known(sum, (op.share for op in group)),
        error=_of_known(max, (op.error for op in group)),
        accumulated=_of_known(max, (op.accumulated for op in group)),
        l1_bytes=_of_known(max, (op.l1_bytes for op in group)),
        roofline=floor / time if floor is not None and time else None,
    )
    if len({(op.inputs, op.outputs, op.fidelity, op.cores) for op in group}) > 1:
        return replace(row, inputs=_VARIOUS, outputs=(), fidelity="", cores=None, roofline=None)
    return row


def _chosen(rows: list[Op], most: int) -> list[Op]:
    """Every wrong one; then the least accurate, the one with most L1, and the slowest."""
    right = sorted((op for op in rows if not op.is_wrong), key=lambda op: -(op.time or 0))
    extremes = [
        *sorted(right, key=lambda op: -(op.error or 0))[:1],
        *sorted(right, key=lambda op: -(op.l1_bytes or 0))[:1],
    ]
    room = max(most - (len(rows) - len(right)), most // 3)
    places = set(list(dict.fromkeys(op.place for op in [*extremes, *right]))[:room])
    return [op for op in rows if op.is_wrong or op.place in places]


def _keys(ops: list[Op]) -> list[Column]:
    names = [op.name.removeprefix("ttnn.") for op in ops]
    short = [name.rpartition(".")[2] if len(name) > _LONGEST_NAME else name for name in names]
    return [
        Column("#", [str(op.place) for op in ops], numeric=True, key=True),
        Column("op", short if len(set(short)) == len(set(names)) else names, key=True),
    ]


def _figures(ops: list[Op], unit: str, simulated: bool) -> list[Column]:
    def time(op: Op) -> str:
        figure = time_figure(op.time, op.unit)
        return figure if not figure or op.unit == unit else f"{figure} {op.unit}"

    folded = any(op.count > 1 for op in ops)
    heading = unit if unit == "cycles" else f"time {unit_name(unit, simulated)}"
    return [
        Column("line", [op.source for op in ops]),
        Column("phase", [op.phase if len({op.phase for op in ops}) > 1 else "" for op in ops]),
        Column("calls", [whole(op.count) if folded else "" for op in ops], numeric=True),
        Column("status", [op.status for op in ops], verdict=True),
        Column(heading, list(map(time, ops)), numeric=True),
        Column("share", [percent(op.share) for op in ops], numeric=True),
        Column("timing", [" ".join(marks(cast(CaseRecord, {"time": op.timing}))) for op in ops]),
        Column("error", [error_text(op.error) for op in ops], numeric=True),
        Column("accumulated", [error_text(op.accumulated) for op in ops], numeric=True),
    ]


def _matmul_figures(ops: list[Op]) -> list[Column]:
    shares = ["" if op.roofline is None else f"{percent(op.roofline)} {op.bound}".strip() for op in ops]
    return [
        Column("fidelity", [op.fidelity for op in ops]),
        Column("cores", [whole(op.cores) for op in ops], numeric=True),
        Column("roofline", shares, numeric=True),
    ]


def error_text(value: float | None) -> str:
    if value == math.inf:
        return "no value"
    return "" if value is None else f"{value:.1e}" if value else "0"


def _tensors(op: Op) -> list[str]:
    """In pieces to keep on one line each. A dtype or a placement that all have is said once."""
    every = [*op.inputs, *op.outputs]
    dtypes = {tensor.dtype: _SHORT_DTYPES.get(tensor.dtype, tensor.dtype) for tensor in every}
    placements = {tensor.placement for tensor in every}

    def side(tensors: tuple[Tensor, ...]) -> list[str]:
        described = [
            _joined(
                one.shape,
                dtypes[one.dtype] if len(dtypes) > 1 else "",
                one.placement if len(placements) > 1 else "",
            )
            for one in tensors[:_MOST_TENSORS]
        ]
        rest = len(tensors) - _MOST_TENSORS
        described += [f"{rest:,} more"] if rest > 0 else []
        return [f"{each}," for each in described[:-1]] + described[-1:]

    shared = _joined(*(word for kind in (dtypes.values(), placements) if len(kind) == 1 for word in kind))
    outputs = [piece if at else f"-> {piece}" for at, piece in enumerate(side(op.outputs))]
    return [*side(op.inputs), *outputs, shared and f"({'all ' if len(every) > 1 else ''}{shared})"]


def _lines(pieces: list[str], width: float) -> str:
    lines = [""]
    for piece in pieces:
        if lines[-1] and len(_joined(lines[-1], piece)) > width:
            lines.append("")
        lines[-1] = _joined(lines[-1], piece)
    return "\n".join(lines).rstrip()


def _joined(*words: str) -> str:
    return " ".join(filter(None, words))


def _sum(record: CaseRecord, ops: list[Op], unit: str) -> str:
    if (total := total_time(ops, unit)) is None or ("model" in record and time_of(record) is not None):
        return ""
    simulated = is_simulated([record])
    timed, every = calls(op for op in ops if op.time is not None and op.unit == unit), calls(ops)
    which = count_text(every, "op") if timed == every else f"{timed:,} timed of {every:,} ops"
    alone = "" if simulated else ", each timed alone"
    said = f"Sum of {which}{alone}: {time_figure(total, unit)} {unit_name(unit, simulated)}."
    if (call := time_of(record)) is None:
        return said
    own = unit_text(part(record, "time").get("unit"))
    dispatch = ", with its dispatch" if part(record, "time").get("traced") else ""
    return f"{said} The whole call{dispatch}: {time_figure(call, own)} {unit_name(own, simulated)}."


def _left_out(ops: list[Op]) -> str:
    if not ops:
        return ""
    share = _of_known(sum, (op.share for op in ops))
    took = "" if share is None else f", with {percent(share)} of the time"
    return f"Not shown: {count_text(calls(ops), 'op')}{took}. None failed; the result file has them."


def _messages(ops: list[Op]) -> list[str]:
    grouped: dict[tuple[str, str], Message] = {}
    for op in ops:
        if op.message:
            message = grouped.setdefault((op.status, op.message), Message(op.status, op.message))
            message.labels.append(f"row {op.place}, {op_text(op)}" if op.is_wrong else f"row {op.place}")
    said = [message.sentence for message in grouped.values()]
    rest = len(said) - _MOST_REMARKS
    more = f"Not shown: {count_text(rest, 'more message')} about ops. The result file has them."
    return [*said[:_MOST_REMARKS], more if rest > 0 else ""]
