import pytest


@pytest.mark.probes("ttprobe-fidelity")
def test_probe(probe_id, run_probe):
    assert run_probe(probe_id).ok
