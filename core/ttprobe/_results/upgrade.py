"""Gives a record of an earlier release the fields of today's, as it is read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ttprobe._contract.records import TIMELINE
from ttprobe.records import items, part

_CUT_TIMELINE = re.compile(r"the timeline stops at cycle ([0-9][0-9,]{0,20})")


def upgrade(record: dict[str, Any], cases_of_its_run: Iterable[str] = ()) -> None:
    if record["type"] == "run":
        for place, name in enumerate(instruments := items(record, "instruments")):
            if flag := re.fullmatch(r"--(\S+)", str(name)):  # it has become an instrument
                record.setdefault("with", [flag[1]])
                instruments[place] = f"--with {flag[1]}"
    elif record["type"] == "tune" and "case_ids" not in record:
        record["case_ids"] = list(cases_of_its_run)
    elif record["type"] == "case":
        accuracy = part(record, "accuracy")
        if accuracy.get("max_abs") == 0 and accuracy.get("pcc") is not None:
            accuracy["pcc"] = 1.0  # it was stored as 0.9999999999999999
        if "attachments" in record and (cut := _CUT_TIMELINE.search(str(record.get("message")))):
            for attachment in items(record, "attachments"):
                if isinstance(attachment, dict) and attachment.get("name") == TIMELINE:
                    attachment.setdefault("cut_at", int(cut[1].replace(",", "")))


def resumed_runs(run: Mapping[str, Any], earlier: list[str]) -> tuple[list[str], bool]:
    """Its `resumes`, or else a guess among the `earlier` ones; and whether it may repeat their cases."""
    if isinstance(run.get("resumes"), list):
        return run["resumes"], True
    command = items(run, "command")
    is_afresh = command[:1] == ["probe"] and "--resume" not in command
    return [] if is_afresh else earlier, "tune" in command[:2]
