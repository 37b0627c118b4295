"""Turns the words of a command line into the parameters of each case."""

from __future__ import annotations

import itertools
import math
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from ttprobe._contract.errors import ContractError, UsageError, suggest
from ttprobe._contract.nouns import Param
from ttprobe._contract.records import Params
from ttprobe._contract.span import Grid, Span, Sweep, size_of
from ttprobe._contract.statuses import Status
from ttprobe._contract.text import value_text
from ttprobe._worker.axis import MOST_CASES, Axis, as_json
from ttprobe.records import distinct

_MOST_SEARCHED_ROWS = 1_000_000


class Exact(list[Any]):
    """The value of `name:=JSON`. It picks no listed value that only looks the same."""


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

    @property
    def files(self) -> list[str]:
        return [name for name, parameter in self.parameters.items() if parameter.spec.file]

    @property
    def problem_names(self) -> list[str]:
        return [name for name, parameter in self.parameters.items() if parameter.spec.problem]

    def lone_defaults(self) -> Params:
        """The parameters that can take just one value when they are not typed."""
        untyped = {
            name: distinct([*axis.defaults, *self._listed(name)]) for name, axis in self.parameters.items()
        }
        return {name: values[0] for name, values in untyped.items() if len(values) == 1}

    def _listed(self, name: str) -> Iterator[Any]:
        return (row[name] for row in self.explicit or () if name in row)

    def grids(self, words: list[str], values: Mapping[str, Any], singles: list[str]) -> list[Grid]:
        """The products asked for. `words` and `values` sweep; each of `singles` is the text of a `--case`."""
        common = self._common(words, values)
        if singles:
            return [grid for text in singles for grid in self._single(text, common)]
        return list(itertools.islice(self._grids(common), MOST_CASES + 1))

    def to_search(self, words: list[str], values: Mapping[str, Any]) -> list[Grid]:
        """The products asked for, if a search can hold them: it lists all that differs between them."""
        grids = self.grids(words, values, [])
        differing = [name for name in self.parameters if any(True for _ in self._listed(name))]
        count = sum(math.prod(size_of(grid[name]) for name in differing if name in grid) for grid in grids)
        has_span = any(isinstance(grid.get(name), Span) for grid in grids for name in differing)
        if count > _MOST_SEARCHED_ROWS or has_span or len(grids) > MOST_CASES:
            raise _too_many_listed(differing)
        return grids

    def expand(
        self, words: list[str], values: Mapping[str, Any], singles: list[str]
    ) -> Iterator[dict[str, Any]]:
        """Every case of those products."""
        grids = self.grids(words, values, singles)
        if (count := sum(math.prod(map(size_of, grid.values())) for grid in grids)) > MOST_CASES:
            spans = (each for grid in grids for each in grid.values() if isinstance(each, Span))
            is_more = len(grids) > MOST_CASES or any(each.ranges[1:] or each.singles for each in spans)
            raise UsageError(
                f"That sweep has {'at least ' if is_more else ''}{count:,} cases, and a run "
                f"takes {MOST_CASES:,} cases at most. Narrow it, or search it with `probe tune`."
            )
        return (dict(zip(grid, point, strict=True)) for grid in grids for point in product(grid.values()))

    def _common(self, words: list[str], values: Mapping[str, Any]) -> Grid:
        common = self.choose(words)
        for name, value in values.items():
            if parameter := self._named(name, name):
                common[parameter.name] = parameter.given(value)
        return common

    def choose(self, words: Iterable[str]) -> Grid:
        chosen: Grid = {}
        by_bare_word = set()
        for word in words:
            has_value = "=" in word
            meaning = self._assigned(word) if has_value else self._bare(word.strip())
            if meaning is None:
                continue
            parameter, values = meaning
            earlier = chosen.setdefault(parameter.name, values)
            is_repeat = not has_value and parameter.name in by_bare_word
            if isinstance(earlier, Span) or isinstance(values, Span):
                if earlier != values:
                    raise UsageError(f"{parameter.name} is given twice. To sweep both, join them by a comma.")
            elif is_repeat and parameter.spec.comma_list:
                earlier[0] += values[0]
            elif is_repeat and not parameter.is_boolean:
                earlier += values  # `fc1 fc2` sweeps both
            elif earlier != values:
                both = ",".join(map(value_text, earlier + values))
                raise UsageError(
                    f"{parameter.name} is given twice. To sweep both, write {parameter.name}={both}."
                )
            elif not has_value:
                by_bare_word.add(parameter.name)
        return chosen

    def _assigned(self, word: str) -> tuple[Axis, Sweep] | None:
        name, _, text = word.partition("=")
        if not (parameter := self._named(name.removesuffix(":"), word)):
            return None
        if name.endswith(":"):
            return parameter, Exact([parameter.exact(text, self._listed(parameter.name))])
        if isinstance(values := parameter.values(text), list):
            self._notice_near_misses(parameter, values)
        return parameter, values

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

    def _one_case(self, text: str) -> Grid:
        try:
            own = self.choose(shlex.split(text))
        except ValueError as error:
            raise UsageError(f"--case {text!r}: {error}.") from None
        if swept := [name for name, values in own.items() if size_of(values) > 1]:
            raise UsageError(
                f"--case {text!r} names one case, but sweeps {swept[0]}. Sweep it outside --case."
            )
        return own

    def _single(self, text: str, common: Grid) -> Iterator[Grid]:
        given = {**common, **self._one_case(text)}
        for grid in self._grids(given, most_rows=1):
            yield {
                name: values if name in given or size_of(values) == 1 else self.parameters[name].defaults[:1]
                for name, values in grid.items()
            }

    def _grids(self, given: Grid, most_rows: int | None = None) -> Iterator[Grid]:
        """Products of values. A given value picks the explicit cases that have it, or overrides all."""
        defaults = {name: parameter.default_sweep for name, parameter in self.parameters.items()}
        if self.explicit is None:
            yield {**defaults, **given}
            return
        fixed = [name for name in given if any(name in row for row in self.explicit)]
        if math.prod(size_of(given[name]) for name in fixed) > MOST_CASES:
            raise _too_many_listed(fixed)
        for point in product(given[name] for name in fixed):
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


def product(sweeps: Iterable[Sweep]) -> Iterator[tuple[Any, ...]]:
    """For a product that is within the limit, and so has no `Span`."""
    return itertools.product(*cast(Iterable[list[Any]], sweeps))


def _too_many_listed(names: list[str]) -> UsageError:
    return UsageError(
        f"The probe's cases() sets {', '.join(names)}, so each combination of those must be listed, for a "
        f"search too. Here they are too many. Give them fewer values: {MOST_CASES:,} cases always fit."
    )
