"""A slip in calling a bundled probe is refused before any device is opened."""

import pytest


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("run matmul.cmm_swep --device host", "Did you mean 'matmul.cmm_sweep'?"),
        ("check matmul.fc1_l1w --board p100", "Did you mean 'p100a'?"),
        pytest.param("run matmul.cmm_sweep shap=fc2 --device host", "mean 'shape'?", marks=pytest.mark.slow),
        pytest.param("run matmul.cmm_sweep shape=prj --device host", "mean 'proj'?", marks=pytest.mark.slow),
    ],
)
def test_a_slip_exits_2_and_offers_the_nearest(probe, words, said):
    outcome = probe(*words.split(), env={"HOST_OPEN": "1 / 0"})
    assert outcome.code == 2
    assert said in outcome.stderr


@pytest.mark.slow
def test_a_wrong_calibration_is_refused_by_name(probe):
    outcome = probe.run(
        "bevpool.kernel", f"calib={probe.write('my rig.json', '[{}]')}", env={"HOST_OPEN": "1 / 0"}
    )
    assert outcome.code == 2
    assert "my rig.json" in outcome.stderr
    assert "intrinsic" in outcome.stderr
