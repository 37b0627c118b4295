"""The parameters of matmul.configs, and the cases that they ask for."""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from ttprobe import Case, Param, Skip, Target, UsageError
from ttprobe.plugin import FIDELITY_PASSES, TILE
from ttprobe_matmul.space import captured, families, l1, profile
from ttprobe_matmul.space.families import Wanted
from ttprobe_matmul.space.model_call import ModelCall, Unusable
from ttprobe_matmul.space.nouns import (
    ACTIVATIONS,
    FAMILIES,
    INTERLEAVED,
    TILE_BYTES,
    Chip,
    Config,
    Matmul,
    Pair,
)
from ttprobe_matmul.space.shortlist import legal, shortlist

_FIELDS = [field.name for field in fields(Matmul)]
TOP = 1000
_TOP_OF_A_PROFILE = 20_000
_TOP_OF_THE_EXAMPLE = 6
_EXAMPLES = {"small": {"m": 64, "k": 128, "n": 64}, "model": {"m": 192, "k": 5120, "n": 1280}}
"""By the default of `Param.size`."""
_DRAM_SHARDED: dict[str, Any] = {"a_memory": "width", "w_memory": "dram_sharded", "out_memory": "width"}
"""The only placement that the family takes."""
_LARGEST = 1 << 24
_MOST_VALUES = 1 << 32
_YES_NO = (False, True)


def _count(text: str) -> int:
    if not re.fullmatch(r"\+?[1-9]\d*(_\d+)*", text) or int(text) > _LARGEST:
        raise ValueError(f"it must be a whole number from 1 to {_LARGEST}")
    return int(text)


def _pair(text: str) -> Pair:
    if len(sides := re.split(r" *[xX*\u00d7] *", text)) != 2:
        raise ValueError("it must be two numbers, such as 8x4")
    return _count(sides[0]), _count(sides[1])


def declared() -> dict[str, Param]:
    """None stands for not typed, since a profile or the family may then set the value."""
    problem: Callable[..., Param] = functools.partial(Param, None, problem=True)
    setting: Callable[..., Param] = functools.partial(Param, None)
    dtypes, memories = list(TILE_BYTES), [*INTERLEAVED, "height", "width"]
    return {
        "profile": problem("a Tracy CSV or a captured probe, whose matmuls are taken", file=True),
        "rank": problem("which of the profile's matmuls; 1 is a CSV's costliest", parser=_count),
        "m": problem("rows of the input", parser=_count),
        "k": problem("the inner size", parser=_count),
        "n": problem("columns of the weights", parser=_count),
        "batch": Param(1, "matrices in the input", parser=_count, problem=True),
        "w_batch": Param(1, "matrices in the weights", parser=_count, problem=True),
        "transpose_a": Param(False, "the input is stored as K x M", _YES_NO, problem=True),
        "transpose_b": Param(False, "the weights are stored as N x K", _YES_NO, problem=True),
        "bias": Param(False, "add a row of bias", _YES_NO, problem=True),
        "activation": problem("applied to the output", ACTIVATIONS),
        "a_dtype": Param("bfloat16", "of the input", dtypes, problem=True),
        "bias_dtype": Param("bfloat16", "of the bias", dtypes, problem=True),
        "out_dtype": problem("of the output; else that of the input", dtypes),
        "grid": problem("the most cores to use, as columns x rows; else all", parser=_pair),
        "w_dtype": setting("of the weights; else bfloat16", dtypes),
        "fidelity": setting("of the matrix unit; else HiFi2", list(FIDELITY_PASSES)),
        "fp32": setting("fp32_dest_acc_en; else no", _YES_NO),
        "l1_acc": setting("packer_l1_acc; else yes", _YES_NO),
        "approx": setting("math_approx_mode; else no", _YES_NO),
        "a_memory": setting(
            "interleaved, or sharded in L1 to suit the config; else dram", [*memories, "block"]
        ),
        "w_memory": setting(
            "as a_memory, or sharded over the DRAM banks; else dram", [*memories, "dram_sharded"]
        ),
        "out_memory": setting("as a_memory; else dram", [*memories, "block"]),
        "family": setting("of the program config", FAMILIES),
        "cores": setting("the config's grid, as columns x rows", parser=_pair),
        "per_core": setting("per_core_M x per_core_N", parser=_pair),
        "fuse_batch": setting("fold the batch into M", _YES_NO),
        "k_block": setting("in0_block_w", parser=_count),
        "block": setting("out_block_h x out_block_w", parser=_pair),
        "subblock": setting("out_subblock_h x out_subblock_w", parser=_pair),
        "top": setting(f"keep so many of the most promising configs; else {TOP}", parser=_count),
    }


def matmul_of(case: Mapping[str, Any]) -> Matmul:
    return Matmul(**{name: case[name] for name in _FIELDS})


def config_of(case: Mapping[str, Any]) -> Config:
    return Config(*(case[name] for name in Config._fields))


def chip_of(case: Case, target: Target) -> Chip:
    return Chip(case.grid or target.grid, target.dram_banks, target.l1_bytes, math.prod(target.grid))


def larger(one: Pair, other: Pair) -> Pair:
    return max(one[0], other[0]), max(one[1], other[1])


def within(one: Pair, other: Pair) -> Pair:
    return min(one[0], other[0]), min(one[1], other[1])


def entries_of(path: str) -> list[profile.Entry]:
    return _entries(path, os.path.getmtime(path) if os.path.exists(path) else 0)


@functools.lru_cache(maxsize=8)
def _entries(path: str, modified: float) -> list[profile.Entry]:
    return captured.read(Path(path)) if path.endswith(".py") else profile.read(Path(path))


def model_of(case: Case) -> ModelCall | None:
    call = entries_of(case.profile)[case.rank - 1].call if case.profile else None
    return call if isinstance(call, ModelCall) else None


def rows(given: Case, target: Target) -> Iterator[dict[str, Any]]:
    if given.grid and within(given.grid, target.grid) != given.grid:
        raise Skip("grid={}x{} is larger than this device's {}x{}".format(*given.grid, *target.grid))
    typed = {name: given[name] for name in _FIELDS if given[name] is not None}
    if given.profile:
        return _profile_rows(given, target, typed)
    if given.rank:
        raise UsageError("rank picks among the matmuls of a profile. Give profile=FILE too.")
    missing = [name for name in "mkn" if name not in typed]
    if 0 < len(missing) < 3:
        raise UsageError(f"Give {' and '.join(missing)} too, as in m=192 k=5120 n=1280.")
    defaults: dict[str, Any] = {"out_dtype": given.a_dtype}
    if missing:
        defaults |= _EXAMPLES[Param.size(target).default] | (
            {"m": TILE} if given.family == "dram_sharded" else {}
        )
    is_one_row = typed.get("m", math.inf) <= TILE and given.w_memory == "dram_sharded"
    if given.family == "dram_sharded" or (is_one_row and not given.family):
        defaults |= _DRAM_SHARDED
    matmul = Matmul(**(defaults | typed))
    return _config_rows(given, matmul, chip_of(given, target), _TOP_OF_THE_EXAMPLE if missing else TOP)


def _check(matmul: Matmul) -> None:
    if matmul.batch != matmul.w_batch and 1 not in (matmul.batch, matmul.w_batch):
        raise Skip(
            f"batch={matmul.batch} and w_batch={matmul.w_batch} must be equal, unless one of them is 1"
        )
    m, k, n = (TILE * tiles for tiles in matmul.tiles)
    if (values := max(matmul.batch * m * k, matmul.w_batch * k * n, matmul.out_batch * m * n)) > _MOST_VALUES:
        raise Skip(f"a tensor would have {values:,} values, and this probe takes {_MOST_VALUES:,} at most")


def _profile_rows(given: Case, target: Target, typed: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A typed part of the problem picks among the matmuls. A typed precision or placement replaces theirs."""
    entries = entries_of(given.profile)
    if (given.rank or 0) > len(entries):
        raise Skip(f"the profile has {len(entries)} distinct matmuls")
    settings = {name: typed[name] for name, spec in declared().items() if name in typed and not spec.problem}
    top = max(1, min(TOP, _TOP_OF_A_PROFILE // len(entries)))
    is_picked = given.rank or typed.keys() & set("mkn")
    for rank, entry in enumerate(entries, 1):
        if given.rank not in (None, rank) or not (entry.is_measured or is_picked):
            continue
        if isinstance(entry.call, Unusable):
            yield {"rank": rank}  # `skip_unusable` gives the reason
        elif all(typed.get(name) in (None, getattr(entry.call.matmul, name)) for name in "mkn"):
            placement = _DRAM_SHARDED if given.family == "dram_sharded" else {}
            matmul = replace(entry.call.matmul, **(placement | settings))
            try:
                chip = _beside(entry.call, matmul, chip_of(given, target))
                yield from ({"rank": rank, **row} for row in _config_rows(given, matmul, chip, top))
            except Skip:
                if given.rank:
                    raise
                if all(given[name] is None for name in Wanted._fields):
                    yield {"rank": rank, **asdict(matmul)}


def _beside(model: ModelCall, matmul: Matmul, chip: Chip) -> Chip:
    """The chip, less the L1 of those inputs of the model's call that a case cannot share with it."""
    own = model.matmul
    if model.lacking:
        return chip
    if (own.a_memory, matmul.a_memory) == ("l1", "l1"):
        own = replace(own, a_memory="dram")
    if (own.w_memory, matmul.w_memory, own.w_dtype) == ("l1", "l1", matmul.w_dtype):
        own = replace(own, w_memory="dram")
    return replace(chip, l1_bytes=chip.l1_bytes - l1.input_bytes(own, model.config, chip))


def _config_rows(given: Case, matmul: Matmul, chip: Chip, top: int) -> Iterator[dict[str, Any]]:
    _check(matmul)
    wanted = Wanted(*(given[name] for name in Wanted._fields))
    if not (configs := shortlist(matmul, chip, wanted, given.top or top)):
        if any(wanted[1:]) and next(legal(matmul, chip, Wanted(wanted.family)), None):
            fixed = [name for name in Wanted._fields if given[name] is not None]
            raise Skip(f"no legal config that fits L1 has this {', '.join(fixed)}")
        raise Skip(_why_none(matmul, chip, wanted.family))
    common = asdict(matmul)
    return ({**common, **config._asdict()} for config in configs)


def _why_none(matmul: Matmul, chip: Chip, family: str | None) -> str:
    fitting = "has no config that fits {}x{} cores and their L1".format(*chip.grid)
    names = [family] if family else FAMILIES
    return "no legal config: " + "; ".join(
        f"{name} {families.objection(matmul, name) or fitting}" for name in names
    )


def skip_unusable(case: Case, target: Target) -> None:
    """A profile's matmul that has no config is a case of its own, so that every command lists it."""
    if not case.profile:
        return
    entry = entries_of(case.profile)[case.rank - 1]
    if isinstance(entry.call, Unusable):
        raise Skip(f"{entry.where} of the profile cannot be used: {entry.call}")
    if case.family is None:
        _check(matmul_of(case))
        raise Skip(
            f"{entry.where} of the profile has {_why_none(matmul_of(case), chip_of(case, target), None)}"
        )
