"""Tensors are found wherever a probe keeps them."""

import functools
import types
from collections import UserDict, deque, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

from ttprobe._worker.holdings import held_tensors


@dataclass(slots=True)
class Slots:
    own: object


class Derived(Slots):
    __slots__ = ("__hidden", "unset")

    def __init__(self, hidden):
        self.__hidden = hidden


class Refusing:
    def __init__(self, own):
        self.own = own

    def __getattribute__(self, name):
        raise RuntimeError("the user's code must not run")


def module_with(tensor):
    module = types.ModuleType("weights")
    module.__file__, module.kept = "/project/weights.py", tensor
    return module


def cached(tensor):
    pending = [tensor]
    function = functools.cache(pending.pop)
    function()
    return function


def in_an_array(tensor):
    array = np.empty(2, object)
    array[1] = tensor
    return array


@pytest.mark.parametrize(
    ("keep", "name"),
    [
        (Slots, "t.own"),
        (Derived, "t._Derived__hidden"),
        (Refusing, "t.own"),
        (lambda x: {"a": [0, (x,)]}, "t['a'][1][0]"),
        (lambda x: namedtuple("Pair", "a b")(1, x), "t.b"),
        (lambda x: deque([x]), "t[0]"),
        (lambda x: UserDict(a=x), "t.data['a']"),
        (lambda x: types.MappingProxyType({"a": x}), "t['a']"),
        (lambda x: {Refusing(x)}, "t.own"),
        (lambda x: type("Weights", (), {"w": x})(), "t.w"),
        (lambda x: [*({} for _ in range(60_000)), [x]], "t[60000][0]"),
        (lambda x: lambda: x, "x"),
        (lambda x: lambda *, w=x: None, "w"),
        (lambda x: functools.partial(print, x), "t.args[0]"),
        (lambda x: (each for each in [x]), "t[0]"),
        (module_with, "t.kept"),
        (in_an_array, "t[1]"),
        (cached, None),
    ],
)
def test_a_tensor_is_found_and_named(keep, name):
    tensor = np.zeros(3)
    (found,) = [called for called, each in held_tensors({"t": keep(tensor)}) if each is tensor]
    assert name in (None, found)


def test_code_can_be_left_out():
    tensor = np.zeros(3)
    assert list(held_tensors({"t": [lambda: tensor, module_with(tensor)]}, through_code=False)) == []
