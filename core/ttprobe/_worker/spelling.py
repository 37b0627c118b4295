"""Finds the words that make `probe run` run one case and no other."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable

from ttprobe._contract.messages import Spell
from ttprobe._contract.text import value_text
from ttprobe._worker.constrained import ConstrainedSpace
from ttprobe._worker.space import Space
from ttprobe.records import identity


def words_for(new_space: Callable[[], Space], request: Spell) -> list[str] | None:
    """A parser or a `cases` hook may make anything of a word, so each spelling is tried. None if all fail."""
    params, wanted = request.params, identity(request.params)

    def runs_alone(words: Iterable[str]) -> bool:
        space, words = new_space(), list(words)
        if not all(map(str.isprintable, words)):
            return False
        try:
            cases = map(identity, space.expand(words, {}, []))
            is_alone = next(cases, None) == wanted and all(case == wanted for case in cases)
        except Exception:  # whatever a parser raises, `probe run` would not get to the case
            return False
        return is_alone and not space.unknown and not space.unlisted

    plain = {name: f"{name}={value_text(params[name])}" for name in params if name in request.named}
    if runs_alone(plain.values()):
        return list(plain.values())
    words = {name: _exact(name, value) for name, value in params.items()}
    if not runs_alone(words.values()):
        space, asked = new_space(), request.asked
        if not isinstance(space, ConstrainedSpace):
            return None
        space.grids(asked.words, asked.values, asked.singles)
        for name in space.overridden_in(params):  # typing it would ask the hook for other rows
            del words[name]
        if not runs_alone(words.values()):
            return None
    for name in list(words):
        without = {other: word for other, word in words.items() if other != name}
        simpler = {**words, name: plain[name]} if name in plain else without
        if runs_alone(simpler.values()):
            words = simpler
    return list(words.values())


def _exact(name: str, value: object) -> str:
    readable = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return f"{name}:={readable if readable.isprintable() else json.dumps(value, separators=(',', ':'))}"
