"""Adds a launch's samples up, and finds the chain of work that its end had to wait for."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ttprobe_wolfpine.exchange import Sampled, SampledPlace, Site
from ttprobe_wolfpine.server.inside.processors import Watched
from ttprobe_wolfpine.server.inside.sampler import Sampler, Span


def tally(samplers: Sequence[Sampler], began: int, phases: tuple[int, int, int]) -> Sampled:
    start, end = began + phases[0], began + phases[0] + phases[1]
    spans = {
        processor: [
            span._replace(start=max(span.start, start), end=min(span.end, end))
            for span in track.spans
            if span.end > start and span.start < end
        ]
        for sampler in samplers
        for processor, track in sampler.tracks.items()
    }
    places: dict[tuple[str, Site | None, str | None], SampledPlace] = {}
    known: dict[tuple[Watched, Any, str | None], SampledPlace] = {}

    def place_of(processor: Watched, span: Span) -> SampledPlace:
        if not (place := known.get(key := (processor, span.place, span.waiting))):
            site = processor.site(span.place)
            new = SampledPlace(
                number=len(places),
                processor=processor.role,
                site=site,
                waiting=span.waiting,
                cycles=0,
                critical=0,
                in_flight=0,
            )
            place = known[key] = places.setdefault((processor.role, site, span.waiting), new)
            place["in_flight"] = max(place["in_flight"], processor.watcher.sampler.in_flight.get(key[:2], 0))
        return place

    tracks = []
    for processor, own in spans.items():
        for span in own:
            place_of(processor, span)["cycles"] += span.end - span.start
        steps = [
            value
            for span in own
            for value in (span.start - start, span.end - start, place_of(processor, span)["number"])
        ]
        tracks.append((processor.watcher.name, processor.role, steps))
    for processor, span, cycles in _critical_path(spans, start):
        place_of(processor, span)["critical"] += cycles
    ends = {
        sampler.watcher.name: max(own[-1].end for own in used) - start
        for sampler in samplers
        if (used := [spans[processor] for processor in sampler.tracks if spans[processor]])
    }
    return Sampled(
        phases=phases,
        ends=ends,
        places=list(places.values()),
        engines=sum((sampler.engines for sampler in samplers), Counter()),
        bytes=sum((sampler.bytes for sampler in samplers), Counter()),
        tracks=tracks,
    )


def _critical_path(spans: dict[Watched, list[Span]], start: int) -> Iterator[tuple[Watched, Span, int]]:
    """Backwards from the last processor to end. At the end of a wait it goes over to who ended that wait."""
    starts = {processor: [span.start for span in own] for processor, own in spans.items()}

    def before(processor: Watched, cycle: int) -> Span | None:
        index = bisect.bisect_left(starts.get(processor, ()), cycle)
        return spans[processor][index - 1] if index else None

    if not any(spans.values()):
        return
    cycle, processor = max(
        ((own[-1].end, each) for each, own in spans.items() if own), key=lambda pair: pair[0]
    )
    while cycle > start and (span := before(processor, cycle)):
        cycle = min(cycle, span.end)
        if span.supplier and (theirs := _last_work(span.supplier, cycle, span.start, before)):
            # From their last work to the end of the wait, the news was on its way.
            yield processor, span, cycle - min(theirs.end, cycle)
            processor, cycle = span.supplier, min(theirs.end, cycle)
            span = theirs
        yield processor, span, cycle - span.start
        cycle = span.start


def _last_work(processor: Watched, cycle: int, since: int, before: Any) -> Span | None:
    """Its latest span, within the other's wait, in which it did not itself wait for another."""
    span: Span | None = before(processor, cycle)
    while span and span.supplier and span.end > since:
        span = before(processor, span.start)
    return span if span and span.end > since else None
