"""A profile's timeline and sources, on the HTML page and for Perfetto."""

import base64
import io
import json
import random
import re
from html import unescape

import pytest

from ttprobe import Results
from ttprobe_profile import perfetto
from ttprobe_profile.attachments import read_timeline
from ttprobe_profile.view import profile_sections
from ttprobe_report.page import TEMPLATES
from views.profiles import attach, op, profile, rivals, sources, split_profile, timeline
from views.samples import HOSTILE, case, run
from views.test_profile import damaged

BUSY, READS = (0x25, 0x63, 0xC9), (0xE8, 0x83, 0x3A)


@pytest.fixture
def page(tmp_path):
    """The profiles' part of the page, for one result with these attachments."""

    def page(record=None, **contents):
        record = {"attachments": attach(tmp_path, **contents), **(record or case(profile=profile()))}
        return "\n".join(
            map(
                TEMPLATES.get_template("blocks.html").module.section,
                profile_sections([record], Results(paths=[tmp_path / "r"]), "html"),
            )
        )

    return page


def words(html):
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


def images(html):
    from matplotlib.image import imread

    found = re.findall(r'src="data:image/png;base64,([^"]*)"', html)
    return [(imread(io.BytesIO(base64.b64decode(each)))[..., :3] * 255).round() for each in found]


def share(image, colour):
    return (image == colour).all(axis=-1).mean()


@pytest.mark.slow
def test_the_report_draws_a_profile_from_files_that_were_moved_together(write, probe, tmp_path):
    write("moved/r.jsonl")
    files = attach(tmp_path / "moved", timeline=timeline(), sources=sources())
    html = probe(
        "report", write("moved/r.jsonl", run(), *rivals(attachments=files)), "--format", "html"
    ).stdout
    text = words(html)
    for expected in (
        "1 linear mlp.py:19 pass 12,000 86% 2.0e-03 4.0e-03 HiFi2 4 35% compute",
        "Timeline, in simulated cycles busy waits for NoC reads waits for data in a buffer",
        "core (1,0), the slowest",
        "17% 6 noc_async_read_tile(tile, source, get_write_ptr(0)); busy 67% 7 noc_async_read_barrier();",
        "No source was kept of writer.cpp.",
        "Difference: cmm against lib",
    ):
        assert expected in text
    assert not re.search("<script|https?:|timeline.json", html)
    tracks = images(html)
    assert len(tracks) == 2 * 4 * 5
    # The reader: 1,000 cycles of launch, then three times 100 busy and 300 waiting.
    at = [tuple(tracks[0][10, round(cycle / 2.2)]) for cycle in (1050, 1250, 1450, 2190)]
    assert at == [BUSY, READS, BUSY, READS]


@pytest.mark.slow
def test_sixty_cores_are_bands_whose_colours_keep_their_shares(page):
    html = page(timeline=timeline(60, 30))
    assert "All 60 cores, a row each, from core (0,0) at the top to core (9,5)" in words(html)
    assert [len(image) for image in images(html)] == [20] * 5 + [60] * 5
    assert share(images(html)[5], BUSY) == pytest.approx(3000 / 13000, abs=0.005)
    assert len(html) < 200_000

    # Here a loop's turn is half a pixel, so even steps would see only one state.
    dense = images(page(timeline=timeline(1, 2000)))[0]
    assert (share(dense, BUSY), share(dense, READS)) == pytest.approx((0.25, 0.75), abs=0.02)


@pytest.mark.slow
def test_attachments_that_cannot_be_read_cost_only_their_part(page, tmp_path):
    def with_path(path):
        return case(profile=profile(), attachments=[{"name": "sources.json", "path": path}])

    assert "No timeline. This result has no timeline.json." in page(sources=sources())
    text = words(page(timeline='{"traceEvents": [', sources=sources()))
    assert ("a-timeline.json is damaged" in text, "noc_async_read_barrier();" in text) == (True, True)
    assert "holds no events" in page(timeline={})
    assert "gone.json is missing" in page(with_path("gone.json"))
    assert "No sources." in page(with_path("a\0b"))
    for path in (str(tmp_path / "a-sources.json"), f"../{tmp_path.name}/a-sources.json"):
        assert "outside the result file's folder" in words(page(with_path(path)))


@pytest.mark.slow
def test_a_source_keeps_its_line_numbers_and_a_long_one_is_cut(page):
    text = words(page(sources=sources("\ufeff" + "".join(f"n{at}; \f\r\n" for at in range(1, 5001)))))
    assert "source ... 4 n4; 5 n5; 17% 6 n6; busy 67% 7 n7; waiting for NoC reads 8 n8; 9 n9; ..." in text
    assert "n10;" not in text


@pytest.mark.slow
def test_text_stays_text_and_any_shape_is_drawn(page):
    odd = '"><script>' + " ".join(HOSTILE)
    trace = json.dumps(timeline(1))
    for plain in ("NoC reads", "core (0,0)", "reader.cpp:7", "reader"):
        trace = trace.replace(json.dumps(plain), json.dumps(odd))
    lines = [{**profile()["lines"][0], "source": f"{odd}:1", "processor": odd}]
    record = case(ops=[op(odd)], profile=profile(lines=lines, summary=odd))
    html = page(record, timeline=trace, sources={odd: {"path": odd + "!", "text": odd}})
    assert ("<script" in html, html.count("&lt;script&gt;alert") >= 10) == (False, True)
    assert all(line.isprintable() for line in html.split("\n"))

    chance = random.Random(0)
    drawn = [
        page(
            case(profile=damaged(chance.choice([profile, split_profile])(), chance)),
            timeline=damaged(timeline(chance.choice([1, 8]), 1), chance),
            sources=damaged(sources(), chance),
        )
        for _ in range(15)
    ]
    assert sum("<img" in each for each in drawn) > 5


def test_cases_and_variants_stay_apart_for_perfetto(tmp_path, monkeypatch):
    files = attach(tmp_path, timeline=timeline(2, 1))
    lost = case({"n": 3}, attachments=[{"name": "timeline.json", "path": "gone.json"}])
    records = [
        *rivals({"n": 1}, attachments=files),
        *rivals({"n": 2}, attachments=files),
        lost,
    ]
    trace = perfetto.trace_of(records, tmp_path)
    assert (trace.timelines, len(trace.left_out), "gone.json is missing" in trace.left_out[0]) == (4, 1, True)
    events = json.loads(trace.content)["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert list(names.values()) == [
        f"n={n} {variant}: core ({x},0) [1 µs = 1 simulated cycle]"
        for n in (1, 2)
        for variant in ("cmm", "lib")
        for x in (0, 1)
    ]
    assert len({event["tid"] for event in events if event["ph"] == "X"} - {0, *names}) == 8 * 5
    joined = read_timeline(
        case(attachments=attach(tmp_path, "all", timeline=trace.content.decode())), tmp_path
    )
    first = read_timeline(records[0], tmp_path)
    assert [tracks for _, tracks in joined.cores] == [tracks for _, tracks in first.cores] * 4

    monkeypatch.setattr(perfetto, "MOST_EVENTS", 10)
    trace = perfetto.trace_of(records, tmp_path)
    assert (trace.timelines, trace.left_out[0][:26]) == (1, "The last 4 of 5 timelines ")


@pytest.mark.slow
def test_each_kind_of_core_is_drawn_with_its_zones(page, tmp_path):
    trace = timeline(8, 3)
    trace["traceEvents"] += [
        {"ph": "M", "name": "thread_name", "pid": 0, "tid": 5, "args": {"name": "reader zones"}},
        *(
            {"ph": "X", "cat": "zone", "name": name, "pid": 0, "tid": 5, "ts": 1100, "dur": cycles}
            for name, cycles in (("<fetch>", 550), ("send", 1100))
        ),
    ]
    html = page(case(profile=split_profile()), timeline=trace, sources={"k.cpp": {"text": "f();\n" * 9}})
    text = words(html)
    for expected in ("zone send zone <fetch>", "core (1,0), job B, the slowest", "reader A reader B line"):
        assert expected in text
    assert "zones send <fetch> writer" in text.partition("core (0,0), job A")[2]
    assert "<fetch>" not in html
    outer, inner = images(html)[6:8]
    assert [share(each, each[0, 600]) for each in (outer, inner)] == pytest.approx([0.5, 0.25], abs=0.01)

    record = case(attachments=attach(tmp_path, timeline=trace))
    events = json.loads(perfetto.trace_of([record], tmp_path).content)["traceEvents"]
    assert [event["name"] for event in events if event.get("cat") == "zone"] == ["send", "<fetch>"]
