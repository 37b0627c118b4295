"""An output that lies on several chips: putting it together, comparing replicas, and blaming a chip."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ttprobe._contract.places import describe_chips
from ttprobe._measure.verdict.output import Array, Output, Piece, Spread, bits_differ, index_of


def spread_over(
    mesh: tuple[int, int],
    held: Sequence[tuple[int, Array]],
    shape: Sequence[int],
    dims: Sequence[int | None],
) -> Spread:
    """`held` is each chip and its values, in row-major order over `shape`.

    Along each axis of `shape` the tensor is split at that one of `dims`, or replicated where it is None.
    """
    each = held[0][1].shape
    parts: dict[tuple[int, ...], list[Piece]] = {}
    for place, (chip, values) in zip(np.ndindex(*shape), held, strict=True):
        block = [0] * len(each)
        for dim, count, position in zip(dims, shape, place, strict=True):
            if dim is not None:
                block[dim] = block[dim] * count + position
        window = tuple(slice(n * size, (n + 1) * size) for n, size in zip(block, each, strict=True))
        parts.setdefault(tuple(block), []).append(Piece(chip, window, values))
    return Spread(mesh, whole_shape(each, shape, dims), list(parts.values()))


def whole_shape(each: Sequence[int], shape: Sequence[int], dims: Sequence[int | None]) -> tuple[int, ...]:
    whole = list(each)
    for dim, count in zip(dims, shape, strict=True):
        if dim is not None:
            whole[dim] *= count
    return tuple(whole)


def joined(spread: Spread, replica: int = 0) -> Array:
    """The whole tensor, from that replica of each part."""
    pieces = [replicas[replica] for replicas in spread.parts]
    if len(pieces) == 1:
        return pieces[0].values
    whole = np.empty(spread.shape, pieces[0].values.dtype)
    for piece in pieces:
        whole[piece.window] = piece.values
    return whole


def copies(output: Output) -> Iterator[Output]:
    """The output once, if its replicas agree; else once for each replica, with that one's chips alone."""
    spread = output.spread
    if spread is None or disagreement([output]) is None:
        yield output
        return
    for replica in range(len(spread.parts[0])):
        own = replace(spread, parts=[[replicas[replica]] for replicas in spread.parts])
        yield replace(output, values=joined(own), spread=own)


def parts_alone(output: Output) -> Iterator[tuple[tuple[slice, ...], Output]]:
    """Of an output that is split over chips: each part's window, and the part as an output of its own."""
    spread = output.spread
    for replicas in spread.parts if spread and spread.parts[1:] else ():
        assert spread
        values = replicas[0].values
        own = [replace(piece, window=tuple(slice(0, size) for size in values.shape)) for piece in replicas]
        yield (
            replicas[0].window,
            Output(values, output.dtype, spread=Spread(spread.mesh, values.shape, [own])),
        )


def disagreement(outputs: Sequence[Output]) -> str | None:
    """How the replicas of an output differ, if any do. It blames none, since either may be the right one."""
    for number, output in enumerate(outputs):
        for replicas in output.spread.parts if output.spread else ():
            assert output.spread
            if difference := _difference(output.spread, replicas):
                return f"output {number}: {difference}" if len(outputs) > 1 else difference
    return None


def _difference(spread: Spread, replicas: list[Piece]) -> str | None:
    alike: list[list[Piece]] = []
    for piece in replicas:
        if group := next((g for g in alike if not bits_differ(g[0].values, piece.values).any()), None):
            group.append(piece)
        else:
            alike.append([piece])
    if len(alike) == 1:
        return None
    usual, *odd = sorted(alike, key=len, reverse=True)
    one, other = odd[0][0], usual[0]
    differs = bits_differ(one.values, other.values)
    first = int(differs.argmax())
    place = index_of(first, differs.shape)
    index = [start + part.start for start, part in zip(place, one.window, strict=False)]
    odd_ones, usual_ones = (
        describe_chips(chips_record(spread, pieces)) for pieces in (list(itertools.chain(*odd)), usual)
    )
    return (
        f"replicas differ between {odd_ones} and {usual_ones}: {np.count_nonzero(differs):,} of "
        f"{differs.size:,} elements, first at {index}: {one.values.flat[first]!s} against "
        f"{other.values.flat[first]!s}"
    )


def chips_record(spread: Spread, pieces: Sequence[Piece]) -> dict[str, Any]:
    """The `chips` of a failure."""
    chips = {chip for piece in pieces for chip in (piece.chip, *piece.others)}
    return {"mesh": list(spread.mesh), "chips": sorted(chips)}
