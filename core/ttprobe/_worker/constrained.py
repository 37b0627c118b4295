"""A space whose cases depend on what was typed: the probe lists them for each point of its parameters."""

from __future__ import annotations

import difflib
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from ttprobe._contract.errors import ContractError, UsageError
from ttprobe._contract.records import Params
from ttprobe._contract.span import Grid, Span, Sweep, size_of
from ttprobe._contract.text import params_text, value_text
from ttprobe._worker.axis import MOST_CASES
from ttprobe._worker.space import Exact, Space, Unlisted, product
from ttprobe.records import distinct

_MOST_NAMED = 12


class ConstrainedSpace(Space):
    """A typed value picks among the listed cases. It never overrides theirs, which could be illegal."""

    def __init__(
        self, declared: Any, rows_at: Callable[[Params], list[Params] | Unlisted], dispatch: str = "worker"
    ) -> None:
        super().__init__(declared, None, dispatch)
        self._rows_at = rows_at
        self._declared = list(self.parameters)
        self._cases: dict[str, list[Params]] = {}
        """What is listed at each point so far."""
        self._points_by_key: dict[str, Params] = {}
        self._empty: list[Params] = []
        self._count = 0

    def grids(self, words: list[str], values: Mapping[str, Any], singles: list[str]) -> list[Grid]:
        # The rows' own names and types are known only once they are listed, so the words are read twice.
        asked = [self._points(given, bool(singles)) for given in self._asked(words, values, singles)]
        unread, notices = self.unknown, self.notices
        for point in itertools.chain(*asked):
            try:
                self._list(point)
            except UsageError as error:
                raise type(error)(" ".join([str(error), *self._slips(unread)])) from None
        self.explicit = [case for cases in self._cases.values() for case in cases]
        self._add_listed_names(self.explicit)
        self.unknown, self.notices = {}, []
        if not self.explicit:
            self.notices = [*notices, *self._slips(unread)]
            self.unlisted += [Unlisted(point, "skip", "the probe lists no case") for point in self._empty]
            return []
        choices = self._asked(words, values, singles)
        self.notices = notices  # a slip in a listed name is told below
        texts: list[str | None] = [*singles] or [None]
        cases = [
            case
            for given, points, text in zip(choices, asked, texts, strict=True)
            for case in self._pick(given, points, text)
        ]
        self._notice_points("The probe lists no case", self._empty)
        blank = dict.fromkeys(self.parameters)  # so that a report finds every name in every record
        self.unlisted = [replace(each, params={**blank, **each.params}) for each in self.unlisted]
        return [{name: [value] for name, value in case.items()} for case in distinct(cases)]

    def overridden_in(self, case: Params) -> list[str]:
        """The declared parameters to which the row of a listed case gave another value."""
        point = next((self._points_by_key[key] for key, cases in self._cases.items() if case in cases), {})
        return [name for name, value in point.items() if repr(case[name]) != repr(value)]

    def _asked(self, words: list[str], values: Mapping[str, Any], singles: list[str]) -> list[Grid]:
        common = self._common(words, values)
        return [{**common, **self._one_case(text)} for text in singles] or [common]

    def _points(self, given: Grid, single: bool) -> list[Params]:
        axes = [self.parameters[name] for name in self._declared]
        sweeps = [given.get(a.name) or (a.defaults[:1] if single else a.default_sweep) for a in axes]
        if (count := math.prod(map(size_of, sweeps))) > MOST_CASES:
            raise UsageError(
                f"This probe lists its cases for each combination of its parameters. That is {count:,} "
                f"combinations here, and {MOST_CASES:,} is the most. Give them fewer values."
            )
        return [dict(zip(self._declared, point, strict=True)) for point in product(sweeps)]

    def _list(self, point: Params) -> None:
        if repr(point) in self._cases:
            return
        rows = self._rows_at(point)
        if isinstance(rows, Unlisted):
            self.unlisted.append(rows)
            rows = []
        elif not rows:
            self._empty.append(point)
        self._count += len(rows)
        if len(rows) > MOST_CASES:
            raise ContractError(
                f"cases() gives over {MOST_CASES:,} cases for {point_text(point)}, the most that a run takes."
            )
        if self._count > MOST_CASES:
            raise UsageError(
                f"The probe lists over {MOST_CASES:,} cases in all, the most that a run or a search takes. "
                "Give its parameters fewer values."
            )
        blank = dict.fromkeys(name for row in rows for name in row if name not in point)
        for name, declared in itertools.product(blank, point):
            if str(name).casefold() == declared.casefold():  # typed names ignore case
                raise ContractError(
                    f"cases() gives {name!r}, and the parameter is {declared!r}. Use one name."
                )
        self._points_by_key[repr(point)] = point
        self._cases[repr(point)] = [{**point, **blank, **row} for row in rows]

    def _pick(self, asked: Grid, points: list[Params], single: str | None) -> list[Params]:
        listed = [case for point in points for case in self._cases[repr(point)]]
        if not listed:
            return []
        given = {name: _within(name, values, listed) for name, values in asked.items()}
        picked, narrowed_by = listed, list[str]()
        for name, values in given.items():
            key = repr if isinstance(values, Exact) else _text
            wanted = set(map(key, values))
            if not (kept := [case for case in picked if key(case.get(name)) in wanted]):
                beside = f" together with {' '.join(narrowed_by)}" if narrowed_by else ""
                raise UsageError(
                    f"{'' if single is None else f'--case {single!r}: '}The probe lists no case with "
                    f"{name}={_few(map(_text, values))}{beside}. {_offer(name, picked)}"
                )
            if len(kept) < len(picked):
                narrowed_by.append(f"{name}={_few(map(_text, values))}")
            picked = kept
        kept_ids = set(map(id, picked))
        by_point = [[case for case in self._cases[repr(p)] if id(case) in kept_ids] for p in points]
        self._notice_points(
            f"No listed case has {' '.join(narrowed_by)}",
            [p for p, cases in zip(points, by_point, strict=True) if self._cases[repr(p)] and not cases],
        )
        for name, values in given.items():
            found = {_text(case.get(name)) for case in picked}
            is_picker = name not in self._declared or any(word.startswith(f"{name}=") for word in narrowed_by)
            if is_picker and (absent := [text for text in map(_text, values) if text not in found]):
                self.notices.append(f"Left out {name}={_few(absent)}: the probe lists no such case.")
        if single is None:
            return picked
        firsts: dict[tuple[str, ...], Params] = {}
        for case in picked:
            firsts.setdefault(tuple(_text(case.get(name)) for name in given), case)
        return list(firsts.values())

    def _notice_points(self, what: str, points: list[Params]) -> None:
        if points:
            more = f", or for {len(points) - 1:,} more such" if len(points) > 1 else ""
            self.notices.append(f"{what} for {point_text(points[0])}{more}.")

    def _slips(self, unread: Iterable[str]) -> list[str]:
        """With no rows to check them against, words that are not declared can only be pointed at."""
        return [
            f"{word!r} is no declared parameter. Did you mean {near[0]!r}?"
            for word in unread
            if (near := difflib.get_close_matches(word.partition("=")[0], self._declared, n=1))
        ]


def point_text(point: Params) -> str:
    telling = {name: value for name, value in point.items() if (name, value) != ("dispatch", "worker")}
    return params_text(telling or point)


def _text(value: Any) -> str:
    """Values that are typed alike are the same: a parameter's type need not be that of the rows."""
    return value_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _within(name: str, values: Sweep, cases: list[Params]) -> list[Any]:
    if not isinstance(values, Span):
        return values
    if found := distinct(case.get(name) for case in cases if case.get(name) in values):
        return found
    raise UsageError(f"The probe lists no case with {name} in that range. {_offer(name, cases)}")


def _offer(name: str, cases: list[Params]) -> str:
    values = distinct(case.get(name) for case in cases)
    if all(type(value) in (int, float) for value in values):
        values.sort()
    return f"It lists {name}={_few(map(_text, values))}."


def _few(texts: Iterable[str]) -> str:
    first = list(itertools.islice(texts, _MOST_NAMED + 1))
    return ",".join(first[:_MOST_NAMED]) + (",..." if len(first) > _MOST_NAMED else "")
