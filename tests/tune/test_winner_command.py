"""The command that `probe tune` prints runs the winner, and nothing else."""

import dataclasses
import json
import random
import subprocess

import pytest

from ttprobe import Param
from ttprobe._cli import run
from ttprobe._cli.options import options_from
from ttprobe._contract.messages import Selection, Spell
from ttprobe._contract.settings import Settings
from ttprobe._supervisor.options import Options
from ttprobe._worker.constrained import ConstrainedSpace
from ttprobe._worker.space import Space
from ttprobe._worker.spelling import words_for
from ttprobe.commands import Run
from ttprobe_tune.pasting import run_command

TEXTS = ["a", "A", "a,b", " a", "a ", "-a", "", "none", "yes", "1", "1..4", "1-4", "8x3", "a=b", "it's", '"']
TEXTS += ["$x `y` \\ !", "~", "a\n", "\t\x1b\0", "caf\u00e9", "\udcff"]
VALUES = [*TEXTS, None, True, False, 0, 1, 1.0, -3, -0.0, 0.1, 1e-7, 1e22, [8, 3], [8], [], [-1, 2]]
VALUES += [[0.5, 1.5], ["a", "b"], ["a,b"], [[1, 2], [3]], [None]]


def through_a_shell(commands):
    script = "probe() { printf '%s\\0' \"$@\"; printf '\\1'; }\n" + "\n".join(commands)
    said = subprocess.run(["sh"], input=script, capture_output=True, encoding="utf-8", check=True).stdout
    return [line.split("\0")[:-1] for line in said.split("\1")[:-1]]


def parsed(words):
    arguments = run.command.make_context("run", words[1:]).params
    return options_from(arguments)


def some_space(chance):
    def some(pool=VALUES):
        return [tuple(each) if isinstance(each, list) else each for each in chance.sample(pool, 3)]

    def declaration():
        values = some()
        return chance.choice(
            [
                values,
                values[0],
                Param(values, choices=values),
                Param(values, parser=lambda text: int(text, 16)),
                Param(some(TEXTS), parser=str.upper),
                Param(some(TEXTS), comma_list=True),
                Param(some(TEXTS), file=True),
            ]
        )

    declared, team = {"a": declaration(), "b": declaration()}, chance.choice(["worker", "eth"])
    rows = [{name: chance.choice(VALUES) for name in chance.sample("bcd", 2)} for _ in range(4)]
    kind = chance.choice(["product", "explicit", "given"])
    if kind == "given":
        rows = [{name: row.get(name) for name in "cd"} for row in rows]
        return lambda: ConstrainedSpace(declared, lambda point: rows, team)
    return lambda: Space(declared, rows if kind == "explicit" else None, team)


def identities(space, words):
    return {json.dumps(case, sort_keys=True) for case in space.expand(words, {}, [])}


@pytest.mark.parametrize("rounds", [40, pytest.param(400, marks=pytest.mark.slow)])
def test_any_case_of_any_space_comes_back_alone(rounds):
    chance, trips, commands = random.Random(rounds), [], []
    for _ in range(rounds):
        new_space = some_space(chance)
        winner = chance.choice(list(new_space().expand([], {}, [])))
        named = chance.sample(list(winner), 2)
        words = words_for(new_space, Spell(winner, named, Selection(), {}, "worker"))
        assert words is not None, winner
        trips.append((new_space, winner))
        commands.append(run_command("p.py", words, {}))
    assert all(map(str.isprintable, commands))
    for (new_space, winner), words in zip(trips, through_a_shell(commands), strict=True):
        assert identities(new_space(), parsed(words).words) == {json.dumps(winner, sort_keys=True)}


@pytest.mark.parametrize(
    ("rows_at", "expected"),
    [
        (lambda point: [{"k": 2 * point["k"], "n": n} for n in (1, 2)], ["n=2"]),
        (lambda point: [{"k": times * point["k"], "n": 2} for times in (3, 2)], None),
    ],
)
def test_a_given_value_that_the_rows_replace_is_left_out_or_no_command_is_claimed(rows_at, expected):
    request = Spell({"k": 8, "dispatch": "worker", "n": 2}, ["k", "n"], Selection(), {}, "worker")
    assert words_for(lambda: ConstrainedSpace({"k": 4}, rows_at), request) == expected


def test_every_setting_is_in_the_command(monkeypatch):
    settings = Settings(
        seed=3,
        tolerance="5%",
        variants=["-it's", "a\x1b %s b"],
        quick=True,
        with_=["x", "y"],
        strict=True,
        repeat=7,
    )
    unset = [
        each.name for each in dataclasses.fields(Settings) if getattr(settings, each.name) == each.default
    ]
    assert unset == []
    monkeypatch.setenv("TTPROBE_DEVICE", "card:1")
    monkeypatch.setenv("TTPROBE_TIMEOUT", "0.25")
    others = {"probe": "-a b.py", "python": "/my env", "without": ["z"], "fresh_device": True}
    options = Options(settings=settings, **others)
    command = run_command(options.probe, [], Run({**vars(settings), **others}).flags)
    (words,) = through_a_shell([command])
    expected = dataclasses.replace(options, probe="./-a b.py", device="card:1", timeout=0.25)
    assert (command.isprintable(), dataclasses.replace(parsed(words), command=[])) == (True, expected)
