"""Turns the words of a command line into the parameters of each case."""

from __future__ import annotations

import itertools
import math
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ttprobe._contract.errors import ContractError, UsageError, suggest
from ttprobe._contract.nouns import Param
from ttprobe._contract.records import Params
from ttprobe._contract.statuses import Status
from ttprobe._contract.text import value_text
from ttprobe._worker.axis import MOST_CASES, Axis, as_json

Choice = dict[str, list[Any]]
"""Parameter name -> the values to sweep."""


@dataclass(frozen=True)
class Unlisted:
    """Why a probe could not list its cases for a point of its parameters."""

    params: Params
    status: Status
    message: str


def listed_rows(returned: Iterable[Any]) -> list[Params]:
    """What `cases` returned, up to one more than a run takes."""
    rows = []
    for row in itertools.islice(returned, MOST_CASES + 1):
        if not isinstance(row, Mapping):
            raise ContractError(f"cases() must return dicts of name -> value, not {type(row).__name__}.")
        rows.append({name: as_json(name, value) for name, value in row.items()})
    return rows


def distinct(values: Iterable[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


class Space:
    """A probe's parameters and explicit cases."""

    def __init__(self, declared: Any, explicit: Iterable[Any] | None, dispatch: str = "worker") -> None:
        if not isinstance(declared, Mapping):
            raise ContractError(
                f"parameters() must return a dict of name -> values, not {type(declared).__name__}."
            )
        if "dispatch" in declared:
            raise ContractError(
                "The parameter 'dispatch' belongs to the core. Remove it: case.dispatch is always set."
            )
        self.parameters = {name: Axis.declared(name, spec) for name, spec in declared.items()}
        self.parameters["dispatch"] = Axis.declared(
            "dispatch", Param(dispatch, "the cores that dispatch programs", ("worker", "eth"))
        )
        self.explicit = None if explicit is None else listed_rows(explicit)
        rows = self.explicit or []
        if len(rows) > MOST_CASES:
            raise ContractError(f"cases() gives over {MOST_CASES:,} cases, the most that a run takes.")
        for name in self._add_listed_names(rows):
            for row in rows:
                row.setdefault(name, None)
        self.unknown: dict[str, str] = {}
        """Each word that this probe has no use for, and the refusal. Another probe of the run may take it."""
        self.notices: list[str] = []
        self.unlisted: list[Unlisted] = []

    def _add_listed_names(self, rows: list[Params]) -> list[str]:
        """Make a parameter of each name that only the rows have, and return those names."""
        names = list(dict.fromkeys(name for row in rows for name in row if name not in self.parameters))
        for name in names:
            self.parameters[name] = Axis.declared(name, distinct(row.get(name) for row in rows))
        return names

    def untyped_values(self) -> Choice:
        """The values that each parameter can take when it is not typed."""
        rows = self.explicit or []
        return {
            name: distinct([*axis.defaults, *(row[name] for row in rows if row.get(name) is not None)])
            for name, axis in self.parameters.items()
        }

    def grids(self, words: list[str], values: Mapping[str, Any], singles: list[str]) -> list[Choice]:
        """The products asked for. `words` and `values` sweep; each of `singles` is the text of a `--case`."""
        common = self._common(words, values)
        if singles:
            return [grid for text in singles for grid in self._single(text, common)]
        return list(itertools.islice(self._grids(common), MOST_CASES + 1))

    def expand(
        self, words: list[str], values: Mapping[str, Any], singles: list[str]
    ) -> Iterator[dict[str, Any]]:
        """Every case of those products."""
        grids = self.grids(words, values, singles)
        _check_size(sum(math.prod(map(len, grid.values())) for grid in grids), exact=len(grids) <= MOST_CASES)
        return (
            dict(zip(grid, point, strict=True))
            for grid in grids
            for point in itertools.product(*grid.values())
        )

    def _common(self, words: list[str], values: Mapping[str, Any]) -> Choice:
        common = self.choose(words)
        for name, value in values.items():
            if parameter := self._named(name, name):
                common[parameter.name] = parameter.given(value)
        return common

    def choose(self, words: Iterable[str]) -> Choice:
        chosen: Choice = {}
        by_bare_word = set()
        for word in words:
            name, has_value, text = word.partition("=")
            if has_value:
                parameter = self._named(name, word)
                meaning = (parameter, parameter.values(text)) if parameter else None
            else:
                meaning = self._bare(word.strip())
            if meaning is None:
                continue
            parameter, values = meaning
            if has_value:
                self._notice_near_misses(parameter, values)
            if not has_value and parameter.name in by_bare_word and parameter.spec.comma_list:
                chosen[parameter.name][0] += values[0]
            elif not has_value and parameter.name in by_bare_word and not parameter.is_boolean:
                chosen[parameter.name] += values  # `fc1 fc2` sweeps both
            elif chosen.setdefault(parameter.name, values) != values:
                both = ",".join(map(value_text, chosen[parameter.name] + values))
                raise UsageError(
                    f"{parameter.name} is given twice. To sweep both, write {parameter.name}={both}."
                )
            elif not has_value:
                by_bare_word.add(parameter.name)
        return chosen

    def _find(self, name: str) -> Axis | None:
        name = name.strip().replace("-", "_")
        alike = [
            parameter
            for parameter in self.parameters.values()
            if parameter.name.casefold() == name.casefold()
        ]
        return self.parameters.get(name) or (alike[0] if len(alike) == 1 else None)

    def _named(self, name: str, word: str) -> Axis | None:
        if not (parameter := self._find(name)):
            self.unknown[word] = f"There is no parameter {name!r}. {suggest(name, self.parameters)}"
        return parameter

    def _bare(self, word: str) -> tuple[Axis, list[Any]] | None:
        folded = word.casefold()
        named = self._find(word)
        meanings = [
            (
                parameter,
                [parameter.words()[folded]] if parameter.spec.comma_list else parameter.words()[folded],
            )
            for parameter in self.parameters.values()
            if folded in parameter.words()
        ]
        if named and named.is_boolean:
            return named, [True]
        if folded.startswith(("no-", "no_")) and (negated := self._find(word[3:])) and negated.is_boolean:
            return negated, [False]
        if len(meanings) == 1:
            return meanings[0][0], [meanings[0][1]]
        if meanings:
            spelt_out = " or ".join(f"{parameter.name}={word}" for parameter, _ in meanings)
            raise UsageError(f"{word!r} is ambiguous. Write {spelt_out}.")
        if named:
            raise UsageError(
                f"{named.name} needs a value, as in {named.name}={value_text(named.defaults[0])}."
            )
        known = [name for p in self.parameters.values() for name in (p.name, *p.words().values())]
        self.unknown[word] = f"{word!r} is neither a parameter nor a choice of one. {suggest(word, known)}"
        return None

    def _notice_near_misses(self, parameter: Axis, values: list[Any]) -> None:
        """A plain list of names is open to others, so a slip cannot be refused; but it can be pointed at."""
        names = list(parameter.words().values())
        if parameter.choices or parameter.spec.parser or parameter.spec.file or len(names) < 2:
            return
        for value in values:
            if isinstance(value, str) and value not in names:
                self.notices.append(
                    f"{parameter.name}={value} is not among the defaults. {suggest(value, names)}"
                )

    def _one_case(self, text: str) -> Choice:
        try:
            own = self.choose(shlex.split(text))
        except ValueError as error:
            raise UsageError(f"--case {text!r}: {error}.") from None
        if swept := [name for name, values in own.items() if len(values) > 1]:
            raise UsageError(
                f"--case {text!r} names one case, but sweeps {swept[0]}. Sweep it outside --case."
            )
        return own

    def _single(self, text: str, common: Choice) -> Iterator[Choice]:
        given = {**common, **self._one_case(text)}
        for grid in self._grids(given, most_rows=1):
            yield {name: values if name in given else values[:1] for name, values in grid.items()}

    def _grids(self, given: Choice, most_rows: int | None = None) -> Iterator[Choice]:
        """Products of values. A given value picks the explicit cases that have it, or overrides all."""
        defaults = {name: parameter.defaults for name, parameter in self.parameters.items()}
        if self.explicit is None:
            yield {**defaults, **given}
            return
        fixed = [name for name in given if any(name in row for row in self.explicit)]
        _check_size(math.prod(len(given[name]) for name in fixed))
        for point in itertools.product(*(given[name] for name in fixed)):
            wanted = dict(zip(fixed, point, strict=True))
            rows = self.explicit
            for name, value in wanted.items():
                rows = (
                    [row for row in rows if row.get(name) == value]
                    or [row for row in rows if name not in row]
                    or rows
                )
            for row in rows[:most_rows]:
                yield {**defaults, **given, **{name: [value] for name, value in {**row, **wanted}.items()}}


def _check_size(count: int, *, exact: bool = True) -> None:
    if count > MOST_CASES:
        raise UsageError(
            f"That sweep has {'' if exact else 'at least '}{count:,} cases, and a run takes {MOST_CASES:,} "
            "at most. Narrow it, or search it with `probe tune`."
        )
