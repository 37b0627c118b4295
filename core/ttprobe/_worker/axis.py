"""One parameter of a probe, and how typed text becomes its values."""

from __future__ import annotations

import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ttprobe._contract.errors import ContractError, UsageError, suggest
from ttprobe._contract.nouns import Param
from ttprobe._contract.span import Span, Sweep, size_of
from ttprobe._contract.text import value_text
from ttprobe.records import distinct

MOST_CASES = 100_000
_SAMPLE = 100
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1", "y"), True) | dict.fromkeys(
    ("false", "no", "off", "0", "n"), False
)
_INTEGER = re.compile(r"[+-]?\d+(_\d+)*")
_TIMES = re.compile(r" *[xX\N{MULTIPLICATION SIGN}] *")
_GROUPED_DIGITS = re.compile(r"\d,0\d\d\b")
_DIGITS = r"\d+(?:_\d+)*"
_RANGE = re.compile(rf"(-?{_DIGITS}) *\.\. *(-?{_DIGITS})(?::(x?)({_DIGITS}))?|(\d+)-(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Axis:
    name: str
    spec: Param
    defaults: list[Any]
    """The default sweep, or the start of one that is too long to list."""
    choices: list[Any] | None
    long_default: Span | None = None

    @classmethod
    def declared(cls, name: object, declaration: Any) -> Axis:
        if not isinstance(name, str) or not name.isidentifier():
            raise ContractError(
                f"The parameter name {name!r} must be a Python identifier, to be read as case.name."
            )
        spec = declaration if isinstance(declaration, Param) else Param(declaration)
        long_default = None
        if spec.comma_list:
            items = spec.default.split(",") if isinstance(spec.default, str) else spec.default or ()
            defaults: list[Any] = [[item for item in items if item != ""]]
        elif not is_sweep(spec.default):
            defaults = [spec.default]
        elif isinstance(spec.default, range) and size_of(spec.default) > MOST_CASES:
            defaults, long_default = list(spec.default[:_SAMPLE]), Span.of([spec.default])
        elif len(spec.default) > MOST_CASES:
            raise ContractError(
                f"The parameter {name!r} has over {MOST_CASES:,} values, the most that a run takes. "
                "Only a range may be longer, for a search."
            )
        else:
            defaults = list(spec.default)
        if not defaults:
            raise ContractError(f"The parameter {name!r} has an empty list of values. Give it at least one.")
        if spec.parser is Path or any(isinstance(value, Path) for value in defaults):
            spec = replace(spec, parser=None, file=True)
        choices = None if spec.choices is None else [as_json(name, choice) for choice in spec.choices]
        return cls(name, spec, [as_json(name, value) for value in defaults], choices, long_default)

    @property
    def default_sweep(self) -> Sweep:
        return self.long_default or self.defaults

    @property
    def is_boolean(self) -> bool:
        return all(isinstance(value, bool) for value in self.choices or self.defaults)

    def words(self) -> dict[str, Any]:
        """The values that a bare word can name, by their folded text."""
        return {value.casefold(): value for value in self.choices or self.defaults if isinstance(value, str)}

    def values(self, text: str) -> Sweep:
        """The sweep that `name=text` asks for."""
        values, long_ranges = self._typed(text)
        if long_ranges:
            return Span.of(long_ranges, values)
        if self.spec.comma_list:
            return [values]
        if not values:
            raise UsageError(
                f"{self.name}= has no value. Write {self.name}={value_text(self.defaults[0])}, for example."
            )
        return distinct(values)

    def _typed(self, text: str) -> tuple[list[Any], list[range]]:
        """Its values, and its ranges that are too long to list."""
        if self.spec.file and os.path.isfile(os.path.expanduser(text)):
            parts = [text]  # a path may hold commas
        else:
            parts = [part.strip() for part in text.split(",") if part.strip()]
        if self._is_numeric() and _GROUPED_DIGITS.search(text):
            raise UsageError(
                f"{self.name}={text} is ambiguous: commas separate values. Write a thousand as 1000 or 1_000."
            )
        values, long_ranges = list[Any](), []
        for part in parts:
            numbers = self._range(part)
            if isinstance(numbers, range) and self._is_kept_whole(part, numbers):
                long_ranges.append(numbers)
            else:
                values += map(self._one, [part] if numbers is None else map(str, numbers))
        return values, long_ranges

    def _is_kept_whole(self, text: str, numbers: range) -> bool:
        if (count := size_of(numbers)) <= MOST_CASES:
            return False
        if self.spec.comma_list or self.spec.parser or self.choices:
            cause = (
                "make one list"
                if self.spec.comma_list
                else f"must each pass the parameter's {'parser' if self.spec.parser else 'choices'}"
            )
            raise UsageError(
                f"{self.name}={text} has {count:,} values, which {cause}. Give {MOST_CASES:,} at most."
            )
        return True

    def exact(self, text: str, listed: Iterable[Any]) -> Any:
        """The one value of `name:=text`. `listed` are those that the probe's own cases give it."""
        try:
            value = as_json(self.name, json.loads(text))
        except (ValueError, RecursionError, ContractError):
            raise UsageError(
                f"{self.name}:={text}: after := comes one value in JSON, such as 8, null, [1,2] or "
                f"""text in double quotes: '{self.name}:="a,b"'."""
            ) from None
        if repr(value) in map(repr, itertools.chain(self.defaults, listed)):
            return value
        if self.spec.comma_list and not isinstance(value, list):
            raise UsageError(f"{self.name}:={text}: it must be a list, in square brackets.")
        for item in value if self.spec.comma_list else [value]:
            if self.choices is not None and item not in self.choices:
                raise UsageError(
                    f"{self.name}:={text}: it is not one of the choices. {self._offer(value_text(item))}"
                )
            if self.spec.file and not (isinstance(item, str) and "\0" not in item):
                raise UsageError(f"{self.name}:={text}: it must be a path, in double quotes.")
        return value

    def given(self, sweep: list[Any]) -> list[Any]:
        """The sweep that a list of Python values asks for."""
        if self.spec.comma_list:
            lists = sweep if all(isinstance(value, list) for value in sweep) else [sweep]
            return [self._typed(",".join(map(value_text, items)))[0] for items in lists]
        # A tuple of names or fractions cannot be typed, and needs no parsing.
        takes_any_tuple = not (self.choices or self.spec.parser) and list in map(type, self.defaults)
        return [
            value if takes_any_tuple and isinstance(value, list) else self._one(value_text(value))
            for value in sweep
        ]

    def _is_numeric(self) -> bool:
        return {type(value) for value in self._examples()} in ({int}, {float}, {int, float})

    def _examples(self) -> list[Any]:
        """Values that show the parameter's type."""
        values = self.choices or (self.defaults[0] if self.spec.comma_list else self.defaults)
        return [value for value in values if value is not None]

    def _range(self, text: str) -> Sequence[int] | None:
        if not ((found := _RANGE.fullmatch(text)) and self._takes_as_range(text)):
            return None
        first, last = int(found[1] or found[5]), int(found[2] or found[6])
        geometric, step = bool(found[3]), int(found[4] or 1)
        if first > last or step < 1 + geometric or (geometric and first < 1):
            raise UsageError(f"{self.name}={text} is not a rising range. Write 1..8, 32..256:32 or 1..64:x2.")
        if geometric:
            return [first * step**power for power in range(last.bit_length()) if first * step**power <= last]
        return range(first, last + 1, step)

    def _takes_as_range(self, text: str) -> bool:
        if examples := self._examples():
            return all(type(value) is int for value in examples)
        if self.spec.file or not self.spec.parser:
            return not self.spec.file and ".." in text
        try:
            self.spec.parser(text)
        except (ValueError, TypeError, LookupError, ArithmeticError, UsageError):
            return True
        return False  # the parser has a meaning of its own for it

    def _one(self, text: str) -> Any:
        if text.casefold() == "none" and None in self.defaults and "none" not in self.words():
            return None
        try:
            value = self._convert(text)
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            cause = str(error).rstrip(".?") if self.choices is None else "it is not one of the choices"
            mend = f" {self._offer(text)}" if self.choices else ""
            raise UsageError(
                f"{self.name}={text}: {cause}{'?' if str(error).endswith('?') else '.'}{mend}"
            ) from None
        if self.choices is not None and value not in self.choices:
            raise UsageError(f"{self.name}={text}: it is not one of the choices. {self._offer(text)}")
        return value

    def _offer(self, text: str) -> str:
        return suggest(text, map(value_text, self.choices or ()))

    def _convert(self, text: str) -> Any:
        if self.spec.parser:
            return as_json(self.name, self.spec.parser(text))
        if self.spec.file:
            return os.path.expanduser(text)
        known = self.choices or ([] if self.spec.comma_list else self.defaults)
        if same := [v for v in known if value_text(v) == text] or [
            v for v in known if value_text(v).casefold() == text.casefold()
        ]:
            if len(distinct(same)) > 1:
                raise UsageError(
                    f"{self.name}={text} is ambiguous: it could be {' or '.join(map(repr, same))}."
                )
            return same[0]
        return _like(self._examples(), text)


def is_sweep(values: Any) -> bool:
    """A list, a range or a flat array is a sweep. A tuple is one value."""
    return isinstance(values, (list, range)) or getattr(values, "ndim", None) == 1


def _like(examples: list[Any], text: str) -> Any:
    """Text as a value of the examples' type."""
    kinds = {type(example) for example in examples}
    if kinds == {bool}:
        if text.casefold() not in _BOOLEANS:
            raise ValueError(f"it must be yes or no. {suggest(text, ('yes', 'no', 'true', 'false'))}")
        return _BOOLEANS[text.casefold()]
    if kinds == {int}:
        if not _INTEGER.fullmatch(text):
            raise ValueError("it must be a whole number, or a range such as 1..8, 32..256:32 or 1..64:x2")
        return int(text)
    if kinds and kinds <= {int, float}:
        if (number := _number(text)) is None:
            raise ValueError("it must be a finite number, such as 0.5 or 1e-3")
        return number
    if kinds == {list}:
        sizes, lengths = _TIMES.split(text), {len(example) for example in examples}
        if not all(map(str.isdecimal, sizes)) or (len(lengths) == 1 and len(sizes) == 1 not in lengths):
            raise ValueError(f"it must be written like {value_text(examples[0])}")
        return [int(size) for size in sizes]
    if kinds == {str}:
        return text
    number = _number(text)
    return int(text) if _INTEGER.fullmatch(text) else text if number is None else number


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def as_json(name: str, value: Any) -> Any:
    """A parameter's value as the result file will hold it."""
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, (list, tuple)):
        return [as_json(name, item) for item in value]
    if isinstance(value, Path):
        return str(value)
    if type(value).__module__ == "numpy":
        return as_json(name, value.tolist())
    raise ContractError(
        f"The parameter {name!r} has the value {value!r}, which a result file cannot hold. Use text, "
        "numbers or tuples of them, and look the object up in a hook, as in getattr(ttnn, case.dtype)."
    )
