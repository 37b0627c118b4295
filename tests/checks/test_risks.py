"""What the sanitizer says of a risk in one of ttnn's own kernels."""

from types import SimpleNamespace

import pytest

from ttprobe_sim.sanitizer import Sanitizer


@pytest.mark.parametrize(
    ("has_reference", "wrong", "said"),
    [
        (True, None, "though the output is right"),
        (True, "scaled by 2", "which may or may not have done harm"),
        (False, None, "which may or may not have done harm"),
    ],
)
def test_a_risk_is_called_harmless_only_beside_an_output_that_is_known_to_be_right(
    has_reference, wrong, said
):
    risk = {"kind": "early_pop", "text": "pops", "sites": [], "processor": "unpack", "cores": ["core (0,0)"]}
    sanitizer = Sanitizer()
    sanitizer._evidence["op"] = SimpleNamespace(risks=[risk], untried=0, decide=lambda call: [])
    [remark] = sanitizer.inspect(None, SimpleNamespace(name="op", has_reference=has_reference, wrong=wrong))
    assert said in remark.text


@pytest.mark.slow  # importing ttnn
def test_races_that_got_no_trial_are_counted_in_ttnns_own_ops_too(monkeypatch):
    from ttprobe_sim.sanitizer import checked_call, evidence

    races = [{"kind": "race", "sites": [n], "instructions": [(0, 0, 4 * n)]} for n in range(8)]
    monkeypatch.setattr(evidence, "CheckedCall", lambda *_, **__: None)
    monkeypatch.setattr(evidence, "_digest", lambda call, checked: b"the same")
    sanitizer = Sanitizer()
    sanitizer._evidence["op"] = found = evidence.Evidence(None)
    found.add([checked_call.Found({"faults": [], "races": races}, is_custom=False)])
    call = SimpleNamespace(name="op", has_reference=True, wrong=None, variant=SimpleNamespace(checked=True))
    [remark] = sanitizer.inspect(None, call)
    assert "2 more possible races were not tried" in remark.text
