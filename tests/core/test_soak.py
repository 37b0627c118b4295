import sys
from pathlib import Path

import pytest

SOAK = Path(__file__).parents[2] / "benchmarks/soak.py"


@pytest.mark.slow
def test_runs_that_are_killed_at_random_record_each_case_once(probe):
    outcome = probe.finish(probe.start(SOAK, "--runs", "5", command=[sys.executable]), timeout=600)
    assert outcome.code == 0, outcome.stdout
    assert "5 runs: each case recorded exactly once" in outcome.stdout
