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

from ttprobe._contract.text import count_text, cut
from ttprobe._results.fields import text
from ttprobe._results.profile_files import Timeline, Track
from ttprobe._results.profiles import BUSY
from ttprobe._views.elements import tag
from ttprobe._views.profile.blocks import whole
from ttprobe._views.profile.lines import MOST_PROCESSORS, state_of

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
_OTHER, _OTHER_COLOUR, _IDLE_COLOUR = "something else", "#5f6b76", "#f5f7f9"

_COLUMNS = 1000
_TRACK_ROWS = 20
_MOST_STRETCHES_APART = 400
_COARSE_COLUMNS = 100
_MOST_CORES_APART = 6
_MOST_CORES = 256
_BAND_PIXELS = 120
_LABELLED_SHARE = 0.1
"""A stretch this long has room for its line's name."""


def timeline_figure(timeline: Timeline, slowest: str) -> Iterator[str]:
    """`slowest` is that core's place, such as "(1,2)"."""
    painter, cores = _Painter(timeline), timeline.cores[:_MOST_CORES]
    yield f'<figure class="timeline">{tag("figcaption", "Timeline, in simulated cycles")}{painter.legend()}'
    yield _axis(timeline.cycles)
    few = len(cores) <= _MOST_CORES_APART
    named = [core for core in timeline.cores if slowest and core[0].replace(" ", "").endswith(slowest)]
    for name, tracks in cores if few else (named or cores)[:1]:
        is_slowest = len(cores) > 1 and any(name == core[0] for core in named)
        yield tag("h5", f"{name}, the slowest" if is_slowest else name)
        for track in tracks[:MOST_PROCESSORS]:
            image = painter.track(track)
            yield _row(track.name, image + "".join(_labels(track, timeline.cycles)))
    if not few:
        which = "All" if len(cores) == len(timeline.cores) else "The first"
        span = f"{cores[0][0]} at the top to {cores[-1][0]}"
        yield tag("h5", f"{which} {count_text(len(cores), 'core')}, a row each, from {span}")
        by_name = [{track.name: track for track in tracks} for _, tracks in cores]
        for name in list(dict.fromkeys(name for each in by_name for name in each))[:MOST_PROCESSORS]:
            band = [each.get(name, Track(name)) for each in by_name]
            yield _row(name, painter.band(band))
        yield _axis(timeline.cycles)
    note = "Where stretches are too short to draw, each colour still covers its share of the time."
    yield f"{tag('p', note, 'note')}</figure>"


def _state(waiting: str | None) -> str:
    return BUSY if waiting is None else state_of(text(waiting))


class _Painter:
    def __init__(self, timeline: Timeline) -> None:
        self._cycles = float(timeline.cycles)
        spent = Counter[str | None]()
        for _, tracks in timeline.cores:
            for track in tracks:
                spent.update(stretch.waiting for stretch in track.stretches)
        states = {waiting: _state(waiting) for waiting, _ in spent.most_common()}
        unknown = [state for state in dict.fromkeys(states.values()) if state not in (*_COLOURS, _OTHER)]
        colours = _COLOURS | dict(zip(unknown, _SPARE_COLOURS, strict=False)) | {_OTHER: _OTHER_COLOUR}
        states = {waiting: state if state in colours else _OTHER for waiting, state in states.items()}
        self._colours = {state: colour for state, colour in colours.items() if state in states.values()}
        self._index = {waiting: list(self._colours).index(state) for waiting, state in states.items()}
        self._palette = np.array(
            [list(bytes.fromhex(colour[1:])) for colour in (*self._colours.values(), _IDLE_COLOUR)], np.uint8
        )
        self._random = np.random.default_rng(0)

    def legend(self) -> str:
        keys = (
            tag("span", state if state == BUSY else cut(f"waits for {state}", 80), css=f"--key:{colour}")
            for state, colour in self._colours.items()
        )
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

    def _sampled(self, track: Track, count: int) -> npt.NDArray[np.intp]:
        """Its state at a random moment of each step, since even steps could keep time with a loop."""
        idle = len(self._colours)
        moments = (np.arange(count) + self._random.random(count)) * (self._cycles / count)
        starts = np.array([-1, *(stretch.start for stretch in track.stretches)], float)
        ends = starts + np.array([0, *(stretch.cycles for stretch in track.stretches)], float)
        states = np.array([idle, *(self._index[stretch.waiting] for stretch in track.stretches)])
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
