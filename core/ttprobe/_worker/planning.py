"""Plans a probe's cases as plain JSON, grouped by the device set-up that they need."""

from __future__ import annotations

import functools
import itertools
import json
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from ttprobe._contract.device import Device, Setup
from ttprobe._contract.errors import ContractError, NotReady, UsageError, suggest
from ttprobe._contract.messages import PlannedCase, encode
from ttprobe._contract.nouns import Case, Skip, Target
from ttprobe._contract.records import Params
from ttprobe._system.case_ids import CaseIds
from ttprobe._system.error_text import describe
from ttprobe._worker.constrained import ConstrainedSpace
from ttprobe._worker.probe import Probe
from ttprobe._worker.space import Space, Unlisted, listed_rows

Targets = Mapping[str, Target | str]
"""For each dispatch, what the device offers or why it cannot."""


class MissingTarget(Exception):
    """Planning needs the target of another dispatch, which is its argument."""


def space_of(probe: Probe, targets: Targets, dispatch: str, *, listed: bool = True) -> Space:
    """`listed=False` leaves out the probe's `cases`, which can take long to list."""
    target = next(target for target in targets.values() if isinstance(target, Target))
    declared = probe.call("parameters", target=target)
    declared = {} if declared is None else declared
    if isinstance(declared, Mapping) and declared.get("dispatch") in ("worker", "eth"):
        declared = dict(declared)
        dispatch = declared.pop("dispatch")  # a probe may choose the default, and no more
    if listed and probe.takes("cases", "given"):
        return ConstrainedSpace(declared, functools.partial(_rows_at, probe, targets), dispatch)
    return Space(declared, probe.call("cases", target=target, given=None) if listed else None, dispatch)


def _rows_at(probe: Probe, targets: Targets, point: Params) -> list[Params] | Unlisted:
    target = _target_of(point, targets)
    if isinstance(target, str):
        return Unlisted(point, "skip", target)
    try:
        rows = probe.call("cases", target=target, given=Case(point))
        return [{}] if rows is None else listed_rows(rows)
    except Skip as skip:
        return Unlisted(point, "skip", str(skip))
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        return Unlisted(point, "error", describe(error, probe.root))


def _target_of(params: Params, targets: Targets) -> Target | str:
    if (dispatch := params["dispatch"]) not in ("worker", "eth"):
        raise UsageError(f"dispatch must be worker or eth, not {dispatch!r}.")
    if dispatch not in targets:
        raise MissingTarget(dispatch)
    return targets[dispatch]


class Planner:
    def __init__(self, probe: Probe, device: Device, space: Space, targets: Targets) -> None:
        self._probe = probe
        self._device = device
        self._targets = targets
        self._unlisted = space.unlisted
        self._ids = CaseIds(probe.ref.id, space.files)

    def write(self, cases: list[Params], path: Path) -> None:
        for params in cases:  # before any work that would have to be done again
            _target_of(params, self._targets)
        unlisted = [
            PlannedCase(self._ids.of(each.params), each.params, None, each.status, each.message)
            for each in self._unlisted
        ]
        groups: dict[str, dict[str, bytes]] = {}
        for planned in itertools.chain(unlisted, map(self.plan, cases)):
            setup = json.dumps(planned.setup and vars(planned.setup), sort_keys=True)
            groups.setdefault(setup, {})[planned.id] = encode(planned)
        try:
            with path.open("wb") as plan:
                plan.writelines(line for group in groups.values() for line in group.values())
        except OSError as error:
            raise NotReady(
                f"Cannot write {path}: {error.strerror}. Make room, or set TTPROBE_STATE."
            ) from None

    def plan(self, params: Params) -> PlannedCase:
        self._ids.inputs(params, read=False)
        # `requires` comes before the inputs are hashed, so that it can refuse a huge one at once.
        try:
            setup = self._device.settle(self._wanted(params))
        except Skip as skip:
            return PlannedCase(self._ids.of(params), params, status="skip", message=str(skip))
        except UsageError:
            raise  # `requires` has refused what the user gave it, such as an input file
        except (Exception, SystemExit) as error:
            message = describe(error, self._probe.root)
            return PlannedCase(self._ids.of(params), params, status="error", message=message)
        return PlannedCase(self._ids.of(params), params, setup)

    def _wanted(self, params: Params) -> Setup:
        target = self._targets[params["dispatch"]]
        if isinstance(target, str):
            raise Skip(target)
        required = self._probe.call("requires", case=Case(params), target=target) or {}
        if not isinstance(required, Mapping):
            raise ContractError(
                f"requires() must return a dict such as {{'grid': (2, 2)}}, not {required!r}."
            )
        options = {
            name: _plain_option(name, value)
            for name, value in required.items()
            if name not in ("grid", "mesh", "fabric")
        }
        mesh, fabric = _mesh_and_fabric(required, target)
        grid = _grid(required["grid"]) if required.get("grid") is not None else None
        largest = replace(target, grid=self._device.largest_grid(target))
        if grid and (grid[0] > largest.grid[0] or grid[1] > largest.grid[1]):
            raise Skip(_grid_misfit(grid, largest, params["dispatch"]))
        return Setup(params["dispatch"], grid, options, mesh, fabric)


def _grid_misfit(grid: tuple[int, int], target: Target, dispatch: str) -> str:
    misfit = f"needs {grid[0]}x{grid[1]} cores, and this device has {target.grid[0]}x{target.grid[1]}"
    one_column_short = grid[0] == target.grid[0] + 1 and grid[1] <= target.grid[1]
    if target.arch == "blackhole" and dispatch == "worker" and one_column_short and not target.simulated:
        return f"{misfit}. A p150 gains a column with dispatch=eth, on a tt-metal build patched for it"
    return f"{misfit}. Use a smaller case, or a device with a larger grid"


def _grid(grid: Any) -> tuple[int, int]:
    if pair := _pair((grid.x, grid.y) if hasattr(grid, "x") and hasattr(grid, "y") else grid):
        return pair
    raise ContractError(f"requires() gave the grid {grid!r}. Give (columns, rows), such as (8, 10).")


def _pair(value: Any) -> tuple[int, int] | None:
    if isinstance(value, str) and (found := re.fullmatch(r"(\d+)x(\d+)", value.lower())):
        value = int(found[1]), int(found[2])
    is_pair = isinstance(value, (tuple, list)) and len(value) == 2
    if is_pair and all(isinstance(n, Integral) and int(n) > 0 for n in value):
        return int(value[0]), int(value[1])
    return None


def _mesh_and_fabric(
    required: Mapping[str, Any], target: Target
) -> tuple[tuple[int, int] | None, str | None]:
    given, fabric = required.get("mesh"), _fabric(required.get("fabric"))
    if given is None:
        if fabric:
            raise ContractError("requires() gave a fabric and no mesh. Add one, such as 'mesh': (1, 2).")
        return None, None
    mesh = _pair(tuple(given) if type(given).__name__ == "MeshShape" else given)
    if mesh is None:
        raise ContractError(f"requires() gave the mesh {given!r}. Give (rows, columns), such as (1, 2).")
    if (chips := mesh[0] * mesh[1]) > target.chips:
        raise Skip(
            f"needs a {mesh[0]}x{mesh[1]} mesh of {chips} chips, and this device has {target.chips}. "
            "Use more cards, a simulator of several chips, or `probe check` with --board p300 or t3k"
        )
    return (mesh, fabric) if chips > 1 else (None, None)  # a lone chip has no partner to start a fabric with


def _fabric(fabric: Any) -> str | None:
    if fabric is None or isinstance(fabric, bool):
        return "FABRIC_1D" if fabric else None
    word = getattr(fabric, "name", fabric)
    if not isinstance(word, str):
        raise ContractError(
            f"requires() gave the fabric {fabric!r}. Give a ttnn.FabricConfig, or its name: 'FABRIC_1D'."
        )
    name = f"FABRIC_{word.upper()}" if word[:1].isdigit() else word.upper()
    kinds = getattr(sys.modules.get("ttnn"), "FabricConfig", None)
    if kinds and name not in kinds.__members__:
        raise ContractError(f"ttnn has no fabric {word!r}. {suggest(name, kinds.__members__)}")
    return None if name == "DISABLED" else name


def _plain_option(name: str, value: Any) -> Any:
    if name == "device_id":
        raise ContractError(
            "requires() may not set device_id. The user picks the card, with --device card:N."
        )
    if name == "dispatch_core_config" and hasattr(value, "axis"):
        return {"type": value.type.name, "axis": value.axis.name}
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if not isinstance(value, (int, float, str)):
        raise ContractError(
            f"requires() gave {name}={value!r}. An option of ttnn.open_device must be a number."
        )
    return value
