"""Invented records, in the format of docs/results.md."""

import hashlib
import json

SIM = {"kind": "sim", "id": 0, "simulated": True, "arch": "blackhole", "grid": [2, 2]}
CARD = {"kind": "card", "id": 0, "simulated": False, "arch": "blackhole", "grid": [11, 10]}
ACCURACY = {"pcc": 0.99999, "rel_l2": 0.003, "max_abs": 0.02, "max_ulp": 3, "differing": 12, "elements": 4096}
HOSTILE = [
    "<script>alert(1)</script>",
    "=cmd()",
    "$x^{$",
    "a|b",
    "bell\x07\x1b[31m\n\ud800",
    "_hidden",
    "1e3",
]


def run(run_id="r1", **fields):
    return {"type": "run", "format": 1, "run_id": run_id, "seed": None, "shard": None, **fields}


def shard(index, count, **fields):
    return run(f"s{index}", shard={"index": index, "count": count, "sweep": "abc"}, **fields)


def case(params=None, cycles=3000, **fields):
    params = {"dispatch": "worker", **(params or {})}
    record = {
        "type": "case",
        "run_id": "r1",
        "probe": "demo",
        "params": params,
        "device": SIM,
        "variant": "op",
        "variants": ["op"],
        "status": "pass",
        "message": None,
        "outputs": [{"shape": [64, 64], "dtype": "bfloat16"}],
        "accuracy": ACCURACY,
        "time": {"value": cycles, "unit": "cycles", "method": "simulated"},
        **fields,
    }
    return {"case_id": hashlib.sha256(json.dumps([record["probe"], params]).encode()).hexdigest(), **record}


def card_case(params=None, us=10.0, spread=0.004, time=None, **fields):
    interval = [us * (1 - spread), us * (1 + spread)]
    measured = {"value": us, "unit": "us", "method": "trace", "interval": interval, "stopped": "precision"}
    return case(params, time=measured | (time or {}), **{"device": CARD, **fields})


def unrun(params=None, status="skip", message="does not fit", **fields):
    nothing = {"variant": None, "variants": [], "outputs": None, "accuracy": None, "time": None}
    return case(params, status=status, message=message, **(nothing | fields))


def pair(params, ours, theirs, make=case, **fields):
    both = {"variants": ["cmm", "lib"], **fields}
    return [
        make(params, ours, variant="cmm", **both),
        make(params, theirs, variant="lib", baseline=True, **both),
    ]


def report(run_id="r1", **fields):
    return {"type": "report", "run_id": run_id, "probe": "demo", **fields}


def failure():
    """What the verdict records for a 64x64 output whose second column of tiles is wrong."""
    return {
        "output": 0,
        "outputs": 1,
        "cause": "relative L2 error of 70% is over the limit of 3%",
        "shape": [64, 64],
        "dtype": "bfloat16",
        "pattern": None,
        "worst": [{"index": [0, 32], "actual": 0.0, "expected": 1.0}],
        "rows": {"count": 64, "of": 64, "ranges": [[0, 63]]},
        "columns": {"count": 32, "of": 64, "ranges": [[32, 63]]},
        "tile_rows": {"count": 2, "of": 2, "ranges": [[0, 1]]},
        "tile_columns": {"count": 1, "of": 2, "ranges": [[1, 1]]},
        "cores": None,
        "map": {"tiles_per_cell": [1, 1], "measure": "max", "error": [[0, 1.0], [0, None]]},
    }


def hostile():
    """A file's records with markup, formulas and control characters wherever a user's text goes."""
    everything = " ".join(HOSTILE)
    cases = [
        case(
            {"name": text, everything: number % 2},
            1000 + number,
            variant=text,
            variants=[text],
            status="fail" if number == 0 else "pass",
            failure={**failure(), "cause": f"```{everything}"} if number == 0 else None,
            message=text,
            metrics={text: text},
        )
        for number, text in enumerate(HOSTILE)
    ]
    tables = [{"title": everything, "rows": [{text: text} for text in HOSTILE]}]
    figures = [{"name": text, "value": 1, "unit": text} for text in HOSTILE]
    return [
        run(note=everything, command=HOSTILE),
        *cases,
        report(findings=HOSTILE, tables=tables, figures=figures),
    ]


def measurement(value, name="programs", unit="", better="lower", **fields):
    return {"name": name, "value": value, "unit": unit, "better": better, **fields}


def hazard(kind="stray_write", message="wrote past the output", source="writer.cpp:10"):
    return {"kind": kind, "message": message, "source": source}
