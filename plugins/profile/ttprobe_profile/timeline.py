"""A timeline of the processors as HTML. Tracks are images, so its size does not grow with the events."""

from __future__ import annotations

import base64
import io
from collections import Counter
from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from ttprobe.records import text
from ttprobe.views import count_text, cut, tag
from ttprobe_profile.attachments import Stretch, Timeline, Track
from ttprobe_profile.blocks import whole
from ttprobe_profile.lines import MOST_PROCESSORS, state_of
from ttprobe_profile.records import BUSY

_COLOURS = {
    BUSY: "#2563c9",
    "NoC reads": "#e8833a",
    "NoC writes": "#c95f9c",
    "data in a buffer": "#f3dfa2",
    "room in a buffer": "#b5dfc8",
    "a semaphore": "#8e5cc7",
    "the unpacker": "#b9d4f5",
    "math": "#b4bdc7",
    "the packer": "#d9cdb8",
    "the NoC to take a command": "#7a3b12",
}
_SPARE_COLOURS = ("#1a9b77", "#8a6d3b", "#c62828", "#3aaed8")
_ZONE_COLOURS = ("#0f766e", "#a3a31a", "#9f1239", "#67c7d9", "#4d7c0f", "#f59e9e", "#4c1d95", "#d4a017")
_OTHER, _OTHER_COLOUR, _IDLE_COLOUR = "something else", "#5f6b76", "#f5f7f9"

_COLUMNS = 1000
_TRACK_ROWS = 20
_MOST_STRETCHES_APART = 400
_COARSE_COLUMNS = 100
_MOST_CORES_APART = 6
_MOST_CORES = 256
_DEEPEST_ZONE = 6
_BAND_PIXELS = 120
_LABELLED_SHARE = 0.1
"""A stretch this long has room for its line's name."""


def timeline_figure(timeline: Timeline, slowest: str, kinds: dict[str, str]) -> Iterator[str]:
    """`slowest` is that core's place, such as "(1,2)". `kinds` gives a place's jobs."""
    painter, cores = _Painter(timeline), timeline.cores[:_MOST_CORES]
    yield f'<figure class="timeline">{tag("figcaption", "Timeline, in simulated cycles")}{painter.legend()}'
    yield _axis(timeline.cycles)
    few = len(cores) <= _MOST_CORES_APART
    for name, tracks in cores if few else _one_of_each_kind(timeline, slowest, kinds):
        is_slowest = len(cores) > 1 and _place(name) == slowest
        about = name, kinds.get(_place(name)), "the slowest" if is_slowest else None
        yield tag("h5", ", ".join(filter(None, about)))
        for track in sorted(tracks[:MOST_PROCESSORS], key=lambda track: _order(track, tracks)):
            if track.is_of_zones:
                for depth, level in enumerate(_levels(track)):
                    image = painter.track(level)
                    yield _row("" if depth else "zones", image + "".join(_labels(level, timeline.cycles)))
            else:
                yield _row(track.name, painter.track(track) + "".join(_labels(track, timeline.cycles)))
    if not few:
        which = "All" if len(cores) == len(timeline.cores) else "The first"
        span = f"{cores[0][0]} at the top to {cores[-1][0]}"
        yield tag("h5", f"{which} {count_text(len(cores), 'core')}, a row each, from {span}")
        by_name = [{track.name: track for track in tracks if not track.is_of_zones} for _, tracks in cores]
        for name in list(dict.fromkeys(name for each in by_name for name in each))[:MOST_PROCESSORS]:
            band = [each.get(name, Track(name)) for each in by_name]
            yield _row(name, painter.band(band))
        yield _axis(timeline.cycles)
    if timeline.cut_at is not None:
        yield tag(
            "p", f"It stops at cycle {whole(timeline.cut_at)}, for its size. The call went on.", "caveat"
        )
    note = "Where stretches are too short to draw, each colour still covers its share of the time."
    yield f"{tag('p', note, 'note')}</figure>"


def _place(core: str) -> str:
    return core.replace(" ", "").removeprefix("core")


def _one_of_each_kind(
    timeline: Timeline, slowest: str, kinds: dict[str, str]
) -> list[tuple[str, list[Track]]]:
    chosen: dict[str | None, tuple[str, list[Track]]] = {}
    for core in sorted(timeline.cores, key=lambda core: _place(core[0]) != slowest):
        chosen.setdefault(kinds.get(_place(core[0])), core)
    return list(chosen.values())[:_MOST_CORES_APART]


def _order(track: Track, tracks: list[Track]) -> int:
    """A processor's zones go below it."""
    names = [each.name for each in tracks]
    processor = track.name.removesuffix(" zones")
    return names.index(processor if processor in names else track.name)


def _levels(track: Track) -> list[Track]:
    """The outermost zones, then those inside them, and so on."""
    levels, ends = [Track(track.name) for _ in range(_DEEPEST_ZONE)], list[float]()
    for zone in track.stretches:
        while ends and ends[-1] <= zone.start:
            ends.pop()
        if len(ends) < _DEEPEST_ZONE:
            levels[len(ends)].stretches.append(zone)
        ends.append(zone.start + zone.cycles)
    return [level for level in levels if level.stretches]


def _state(waiting: str | None) -> str:
    return BUSY if waiting is None else state_of(text(waiting))


class _Painter:
    def __init__(self, timeline: Timeline) -> None:
        self._cycles = float(timeline.cycles)
        spent, zoned = Counter[str | None](), Counter[str]()
        for _, tracks in timeline.cores:
            for track in tracks:
                spent.update(stretch.waiting for stretch in track.stretches)
                for stretch in track.stretches if track.is_of_zones else ():
                    zoned[stretch.source] += int(stretch.cycles)
        states = {waiting: _state(waiting) for waiting, _ in spent.most_common()}
        unknown = [state for state in dict.fromkeys(states.values()) if state not in (*_COLOURS, _OTHER)]
        colours = _COLOURS | dict(zip(unknown, _SPARE_COLOURS, strict=False)) | {_OTHER: _OTHER_COLOUR}
        states = {waiting: state if state in colours else _OTHER for waiting, state in states.items()}
        self._colours = {state: colour for state, colour in colours.items() if state in states.values()}
        self._index = {waiting: list(self._colours).index(state) for waiting, state in states.items()}
        self._zones = dict(zip((name for name, _ in zoned.most_common()), _ZONE_COLOURS, strict=False))
        self._has_other_zones = len(zoned) > len(self._zones)
        palette = *self._colours.values(), _IDLE_COLOUR, *self._zones.values(), _OTHER_COLOUR
        self._palette = np.array([list(bytes.fromhex(colour[1:])) for colour in palette], np.uint8)
        self._random = np.random.default_rng(0)

    def legend(self) -> str:
        named = [
            *(
                (state if state == BUSY else f"waits for {state}", each)
                for state, each in self._colours.items()
            ),
            *((f"zone {text(name)}", each) for name, each in self._zones.items()),
            *([("another zone", _OTHER_COLOUR)] if self._has_other_zones else []),
        ]
        keys = (tag("span", cut(name, 80), css=f"--key:{colour}") for name, colour in named)
        return f'<div class="keys">{"".join(keys)}</div>'

    def track(self, track: Track) -> str:
        """Each column is a stack of the shares of its time. Short stretches get wide columns."""
        columns = _COLUMNS if len(track.stretches) <= _MOST_STRETCHES_APART else _COARSE_COLUMNS
        stacks = np.sort(self._sampled(track, _COLUMNS * _TRACK_ROWS).reshape(columns, -1))
        step = _COLUMNS // columns
        return self._image(stacks[:, step // 2 :: step].T[::-1], _TRACK_ROWS)

    def band(self, tracks: list[Track]) -> str:
        rows = np.vstack([self._sampled(track, _COLUMNS) for track in tracks])
        return self._image(rows, len(tracks) * max(1, _BAND_PIXELS // len(tracks)))

    def _image(self, states: npt.NDArray[np.intp], height: int) -> str:
        stream = io.BytesIO()
        imsave(stream, self._palette[states], format="png", metadata={"Software": "ttprobe"})
        source = f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"
        return f'<img alt="" style="height:{height}px" src="{source}">'

    def _colour_of(self, stretch: Stretch) -> int:
        if not stretch.is_zone:
            return self._index[stretch.waiting]
        zones = list(self._zones)
        return (
            len(self._colours) + 1 + (zones.index(stretch.source) if stretch.source in zones else len(zones))
        )

    def _sampled(self, track: Track, count: int) -> npt.NDArray[np.intp]:
        """Its state at a random moment of each step, since even steps could keep time with a loop."""
        idle = len(self._colours)
        moments = (np.arange(count) + self._random.random(count)) * (self._cycles / count)
        starts = np.array([-1, *(stretch.start for stretch in track.stretches)], float)
        ends = starts + np.array([0, *(stretch.cycles for stretch in track.stretches)], float)
        states = np.array([idle, *map(self._colour_of, track.stretches)])
        at = np.searchsorted(starts, moments, side="right") - 1
        return np.where(moments < ends[at], states[at], idle)


def _row(name: str, content: str, style: str = "") -> str:
    return f'<div class="track {style}">{tag("span", name)}<div>{content}</div></div>'


def _axis(cycles: float) -> str:
    ticks = MaxNLocator(8, integer=True).tick_values(0, float(cycles))
    marks = (tag("i", whole(at), css=f"left:{at / cycles:.2%}") for at in ticks if 0 <= at < 0.95 * cycles)
    return _row("", "".join(marks), "axis")


def _labels(track: Track, cycles: float) -> Iterator[str]:
    long = [stretch for stretch in track.stretches if stretch.cycles >= _LABELLED_SHARE * cycles]
    for stretch in long[: round(1 / _LABELLED_SHARE)]:
        if stretch.source:
            place = f"left:{stretch.start / cycles:.2%};max-width:{stretch.cycles / cycles:.2%}"
            yield tag("b", text(stretch.source), css=place)
