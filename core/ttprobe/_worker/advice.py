"""What a probe tells `probe tune`: its problems, what its cases may cost, and the winner as Python."""

from __future__ import annotations

import math
from numbers import Real

from ttprobe._contract.errors import ContractError
from ttprobe._contract.messages import Advice, Advise, AsPython, Estimate
from ttprobe._contract.nouns import Case, Skip, Target
from ttprobe._contract.records import Params
from ttprobe._worker.planning import Targets, space_of
from ttprobe._worker.probe import Probe


def advice_of(probe: Probe, request: Advise) -> Advice:
    declared = space_of(probe, request.targets, request.dispatch, listed=False).parameters
    marked = [name for name, axis in declared.items() if axis.spec.problem]
    return Advice(marked, probe.has("estimate"), probe.has("as_python"))


def estimates_of(probe: Probe, request: Estimate) -> list[float | None]:
    return [_estimate(probe, params, request.targets) for params in request.cases]


def _estimate(probe: Probe, params: Params, targets: Targets) -> float | None:
    target = targets.get(params["dispatch"], targets["worker"])
    if not isinstance(target, Target):
        return None
    try:
        cost = probe.call("estimate", case=Case(params), target=target)
    except Skip:
        return None
    if cost is not None and not isinstance(cost, Real):
        raise ContractError(f"estimate() must return a number or None, not {type(cost).__name__}.")
    return float(cost) if cost is not None and math.isfinite(cost) else None


def python_of(probe: Probe, request: AsPython) -> str | None:
    code = probe.call("as_python", case=Case(request.params), variant=request.variant)
    if code is not None and not isinstance(code, str):
        raise ContractError(f"as_python() must return text or None, not {type(code).__name__}.")
    return code
