"""A probe's parameters and cases, for `probe show` and `probe list --check`."""

from __future__ import annotations

from ttprobe._contract.errors import ContractError, UsageError
from ttprobe._contract.messages import Describe, Description, ParamHelp
from ttprobe._worker.constrained import ConstrainedSpace, point_text
from ttprobe._worker.planning import space_of
from ttprobe._worker.probe import Probe

_MOST_SKIPS_SHOWN = 10


def description_of(probe: Probe, request: Describe) -> Description:
    try:
        space = space_of(probe, dict.fromkeys(("worker", "eth"), request.target), request.dispatch)
    except UsageError as error:  # no typed word has been read, so it is the probe's
        raise ContractError(str(error)) from None
    cases, notes = space.explicit, []
    if request.words or isinstance(space, ConstrainedSpace):
        try:
            cases = list(space.expand(request.words, {}, []))
        except UsageError as error:
            if request.words:
                raise
            notes.append(str(error))  # it may need a word that has no default, such as a file
    for refusal in space.unknown.values():
        raise UsageError(refusal)
    for each in space.unlisted:
        if each.status == "error":
            raise ContractError(f"cases() failed for {point_text(each.params)}: {each.message}")
    notes += space.notices
    notes += [
        f"Skipped {point_text(each.params)}: {each.message}" for each in space.unlisted[:_MOST_SKIPS_SHOWN]
    ]
    if len(space.unlisted) > _MOST_SKIPS_SHOWN:
        notes.append(f"Skipped {len(space.unlisted) - _MOST_SKIPS_SHOWN:,} more.")
    parameters = [
        ParamHelp(name, axis.defaults, axis.choices, axis.spec.help)
        for name, axis in space.parameters.items()
    ]
    return Description(parameters, cases, notes)
