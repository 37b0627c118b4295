"""The indices of an op that ranks values, where equal values may come in either order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ttprobe._contract.errors import ContractError
from ttprobe._contract.tolerance import Tolerance
from ttprobe._measure.verdict.output import Array, Output, without_leading_ones

_HOW = "Tolerance(indices_into=the_input, dim=-1)"


def with_ties(output: Output, reference: Array, tolerance: Tolerance) -> tuple[Array, str | None]:
    """The reference with those of the output's indices that are as good, and how the rest are wrong."""
    if output.values.dtype.kind not in "iu" or reference.dtype.kind not in "iu":
        raise ContractError(
            "With indices_into, the last output and its reference must be integers, not "
            f"{output.dtype} and {reference.dtype}."
        )
    source, dim = np.asarray(tolerance.indices_into), tolerance.dim
    if dim is None:
        source, dim = source.ravel(), 0
    shape = _shape_of_indices(source, dim, reference)
    found, wanted = (indices.astype(np.int64).reshape(shape) for indices in (output.values, reference))
    length = source.shape[dim]
    if wanted.min() < 0 or wanted.max() >= length:
        raise ContractError(
            f"The reference has an index outside indices_into, which has {length:,} values along that dim."
        )
    outside = (found < 0) | (found >= length)
    picked, right = (np.take_along_axis(source, at.clip(0, length - 1), dim) for at in (found, wanted))
    other = ~outside & (picked != right) & ((picked == picked) | (right == right))  # NaNs tie
    repeated = ~outside & ~other & _repeated(found, dim) & (found != wanted)
    kinds = {"out of range": outside, "repeated": repeated, "of another value": other}
    counts = ", ".join(f"{np.count_nonzero(each):,} {kind}" for kind, each in kinds.items() if each.any())
    wrong = outside | repeated | other
    cause = f"{np.count_nonzero(wrong):,} of {wrong.size:,} indices are wrong, with ties allowed ({counts})"
    return np.where(wrong, wanted, found).reshape(reference.shape), cause if counts else None


def ties_hint(outputs: Sequence[Output], reference: Array, ranks: bool) -> str:
    """For a call whose last output alone is wrong: a sentence, if ties may be all that is wrong."""
    indices = outputs[-1].values
    if indices.dtype.kind not in "iu":
        return ""
    differs = indices != reference.reshape(indices.shape)
    values = outputs[-2].values if len(outputs) > 1 else None
    if values is not None and values.shape == indices.shape:
        tied, last = np.zeros((2, *values.shape), bool)
        for axis in np.flatnonzero(np.array(values.shape) > 1):
            along, marks = np.moveaxis(values, axis, 0), np.moveaxis(tied, axis, 0)
            equal = along[1:] == along[:-1]
            marks[1:] |= equal
            marks[:-1] |= equal
            np.moveaxis(last, axis, 0)[-1] = True  # the last may tie with one that it left out
        if (differs & tied).any() and not (differs & ~tied & ~last).any():
            return f". The values are right and have ties; {_HOW} lets tied values take either index"
    return f". If the input has ties, {_HOW} lets them take either index" if ranks else ""


def _shape_of_indices(source: Array, dim: int, reference: Array) -> tuple[int, ...]:
    """That of the source, with `dim` kept, at the number of indices in a line."""
    if -source.ndim <= dim < source.ndim and source.size:
        shape = list(source.shape)
        shape[dim] = reference.size * source.shape[dim] // source.size
        dropped = np.delete(shape, dim).tolist() if shape[dim] == 1 else shape
        if without_leading_ones(reference.shape) in [
            without_leading_ones(tuple(s)) for s in (shape, dropped)
        ]:
            return tuple(shape)
    raise ContractError(
        f"Indices of shape {list(reference.shape)} do not fit indices_into, of shape {list(source.shape)}, "
        f"at dim={dim}. Give the op's input and its dim; None is the flattened input."
    )


def _repeated(indices: Array, dim: int) -> Array:
    """Every one of each set of equal indices in a line."""
    lines = np.moveaxis(indices, dim, -1)
    order = lines.argsort(axis=-1)
    equal = np.diff(np.take_along_axis(lines, order, -1), axis=-1) == 0
    in_order, repeated = np.zeros((2, *lines.shape), bool)
    in_order[..., 1:] |= equal
    in_order[..., :-1] |= equal
    np.put_along_axis(repeated, order, in_order, -1)
    return np.moveaxis(repeated, -1, dim)
