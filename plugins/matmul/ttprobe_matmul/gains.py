"""The report of matmul.configs: each problem's fastest config, against ttnn's choice and the model's."""

from __future__ import annotations

from typing import Any

from ttprobe import Experiment, UsageError, combine
from ttprobe_matmul.space import parameters
from ttprobe_matmul.space.nouns import Config


def report(results: list[dict[str, Any]]) -> dict[str, Any]:
    names = [name for name, spec in parameters.declared().items() if spec.problem]
    findings, figures, profiled = [], [], {}
    for problem in Experiment(results).by(*names, "dispatch"):
        params = problem.params
        if params["m"] is None:
            continue
        name = "{m}x{k}x{n}".format(**params)
        name = (
            f"{batch} of {name}" if (batch := max(params["batch"] or 1, params["w_batch"] or 1)) > 1 else name
        )
        if params["profile"] and params["rank"]:
            if not params["profile"].endswith(".py"):
                profiled[params["profile"], params["rank"]] = name
            name = f"Rank {params['rank']}, {name}"
        if not (best := problem.best("config")):
            continue
        fields = [field for field in Config._fields if field != "fuse_batch"]
        finding = f"{name}: the best is {best.label(*fields)}, at {combine([best.times['config']])['text']}"
        for other in ("default", "model"):
            if ratio := best.ratio("config", other):
                finding += f", {ratio['text']} of {other}"
                own = {key: value for key, value in params.items() if value}
                figures.append({"name": f"best config / {other}", "params": own, "better": "lower", **ratio})
        findings.append(f"{finding}.")
    return {
        "findings": findings or ["No config both passed and was timed."],
        "figures": figures,
        "tables": _profile_tables(profiled),
    }


def _profile_tables(names: dict[tuple[str, int], str]) -> list[dict[str, Any]]:
    rows = []
    for (path, rank), name in sorted(names.items()):
        try:
            entry = parameters.entries_of(path)[rank - 1]
        except (UsageError, IndexError):  # the file has moved or changed since the run
            continue
        total = round(entry.nanoseconds / 1000, 1)
        row = {"rank": rank, "MxKxN": name, "first row": entry.rows[0], "calls": entry.calls, "us": total}
        if entry.signpost or not entry.is_measured:
            row["part"] = f"after the signpost {entry.signpost}" if entry.signpost else "not the measured one"
        rows.append(row)
    return (
        [{"title": "As the profile measured them, with the time of all calls", "rows": rows}] if rows else []
    )
