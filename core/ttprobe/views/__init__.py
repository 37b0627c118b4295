"""What a section of a report is built from."""

from ttprobe._contract.places import describe_chips, describe_cores, describe_lines
from ttprobe._contract.records import (
    SOURCES,
    TIMELINE,
    CaseRecord,
    HazardRecord,
    MeasurementRecord,
    ReportRecord,
    RunRecord,
    Time,
)
from ttprobe._contract.settings import RECORDED_SETTINGS
from ttprobe._contract.statuses import WENT_WRONG, succeeded
from ttprobe._contract.text import count_text, cut, params_text, printable, value_text
from ttprobe.views.blocks import Block, Chart, Code, Html, Section, Text, tag
from ttprobe.views.columns import Column, Message, Table

__all__ = [
    "RECORDED_SETTINGS",
    "SOURCES",
    "TIMELINE",
    "WENT_WRONG",
    "Block",
    "CaseRecord",
    "Chart",
    "Code",
    "Column",
    "HazardRecord",
    "Html",
    "MeasurementRecord",
    "Message",
    "ReportRecord",
    "RunRecord",
    "Section",
    "Table",
    "Text",
    "Time",
    "count_text",
    "cut",
    "describe_chips",
    "describe_cores",
    "describe_lines",
    "params_text",
    "printable",
    "succeeded",
    "tag",
    "value_text",
]
