"""A whole script's phases, layers and pictures."""

import pytest

from views.profiles import linear, op, with_shares
from views.samples import case, run


def cycles(value):
    return {"value": value, "unit": "cycles", "method": "simulated"}


def script(name="Block", **changes):
    def layer(time, calls, *path):
        return {"phase": "decode", "path": ["main", *path], "time": cycles(time), "calls": calls}

    ops = with_shares(linear(cycles=6000, phase="decode", count=4), op(cycles=2000, phase="decode", count=4))
    phases = [
        {"name": "set-up", "passes": 1, "calls": 1, "time": cycles(700)},
        {"name": "decode", "passes": 2, "calls": 8, "time": cycles(8000)},
    ]
    layers = [
        layer(8000, 8),
        layer(6000, 4, f"{name} 1"),
        layer(2000, 4, f"{name} 2"),
        layer(1000, 2, f"{name} 1", "mlp"),
    ]
    return case(cycles=8000, ops=ops, model={"phases": phases, "layers": layers, **changes})


def test_a_pass_is_shown_by_layer_and_by_op(probe, write):
    shown = " ".join(probe("report", write("a.jsonl", run(), script())).output.split())
    assert "set-up 1 1 700 decode 2 4 4,000 100%" in shown
    assert "Block 1 2 3,000 75% . mlp 1 500 12% Block 2 2 1,000 25%" in shown
    assert "linear 2 3,000 75%" in shown


@pytest.mark.slow
def test_the_page_has_pictures_and_a_name_stays_text(probe, write):
    page = probe(
        "report", write("a.jsonl", run(), script("<script>alert(1)</script>")), "--format", "html"
    ).output
    assert all(f'alt="{title}: decode"' in page for title in ("Time by layer", "Time by op", "Accuracy"))
    assert "<script>alert" not in page


@pytest.mark.parametrize(
    "damage", [None, 3, ["x"], [{}], [{"phase": "decode", "path": 7, "time": "x", "passes": 0}]]
)
@pytest.mark.parametrize("field", ["phases", "layers"])
def test_a_damaged_model_still_shows_its_ops(probe, write, field, damage):
    shown = probe("report", write("a.jsonl", run(), script(**{field: damage}))).output
    assert ("could not add" in shown, "linear" in shown) == (False, True)
