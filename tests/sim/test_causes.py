"""Which race is blamed when a slowed line changes the output."""

from ttprobe_sim import causes

TRIED, OTHER = [[0, 1, 8], [1, 1, 16]], [[0, 0, 4], [2, 1, 12]]


def race(instructions, did_harm=False):
    return {"kind": "race", "text": "", "instructions": instructions, "did_harm": did_harm}


def blamed(*slowed):
    usual = {"races": [race(TRIED), race(OTHER)], "faults": [], "lapses": []}
    (fault,) = causes.of_a_trial([race(TRIED)], usual, usual | {"races": slowed})
    return fault["kind"], fault["instructions"]


def test_a_race_is_blamed_if_its_sides_changed_places():
    assert blamed(race(TRIED[::-1]), race(OTHER)) == ("race", TRIED)


def test_another_race_that_now_does_harm_is_blamed_instead():
    assert blamed(race(TRIED), race(OTHER, did_harm=True)) == ("race", OTHER)


def test_no_race_is_blamed_if_none_went_otherwise():
    assert blamed(race(TRIED), race(OTHER)) == ("timing", TRIED)
