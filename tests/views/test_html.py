import base64
import importlib.util
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from ttprobe import NotReady
from ttprobe_report.html import render_html
from views.samples import card_case, case, failure, hostile, measurement, pair, report, run, unrun


class Page(HTMLParser):
    """A page's tags, text and links, and the text in each chart by its title."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.links, self.charts = set(), "", [], {}
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.add(tag)
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(attributes["src"].partition(",")[2]))
            assert svg.find(".//{*}script") is None
            self.charts[attributes["alt"]] = [text.text.strip() for text in svg.findall(".//{*}text")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_the_page_has_every_chart_and_needs_no_network(read):
    roofline = {"share": 0.3, "bound": "compute", "compute_floor": 900, "dram_floor": 300}
    records = [
        record
        for kb in (2, 4, 8)
        for layout in ("out", "transposed")
        for record in pair({"kb": kb, "layout": layout}, 3000 + 100 * kb, 4000, roofline=roofline)
    ]
    records[0] |= {"status": "fail", "failure": failure()}
    page = Page(render_html(read(run(), *records, report(findings=["kb=4 is best."]))))
    assert list(page.charts) == [
        "Time against kb",
        "Time against layout",
        "Time over kb and layout: cmm",
        "Roofline",
        "Error by tile",
    ]
    *timed, error_map = page.charts.values()
    assert all(any("(simulated)" in text for text in chart) for chart in timed)
    assert "wrong output" in timed[0]
    assert "3,800" in timed[2]
    assert {"right", "50% or more", "NaN or inf"} <= set(error_map)
    assert "kb=4 is best." in page.text
    assert all(link.startswith("data:") for link in page.links)


@pytest.mark.slow
def test_a_lone_case_is_drawn_by_variant_and_a_card_is_not_called_simulated(read):
    roofline = {"share": 0.5, "bound": "dram", "compute_floor": 0, "dram_floor": 5}
    page = Page(render_html(read(run(), *pair({}, 10.0, 2000.0, card_case, roofline=roofline))))
    assert {"cmm", "lib", "time (µs)", "100"} <= set(page.charts["Time against variant"])
    assert "50% of dram" in page.charts["Share of the roofline"]
    assert "simulat" not in page.text + str(page.charts)


@pytest.mark.slow
def test_user_text_stays_text(read):
    source = render_html(read(*hostile()))
    page = Page(source)
    assert "script" not in page.tags
    assert "<script>alert(1)</script>" in page.text
    assert source.replace("\n", "").isprintable()
    assert {"$x^{$", "=cmd()", "a|b", "1e3"} <= set(page.charts["Time against name"])
    assert page.charts["Time against name"].count("_hidden") == 2, "once on the axis, once in the legend"


@pytest.mark.slow
@pytest.mark.parametrize(
    "records", [[], [unrun()], [case(time=None)], [case(status="fail", failure={"map": 1})]]
)
def test_results_with_nothing_to_draw_still_make_a_page(read, records):
    page = Page(render_html(read(run(), *records)))
    assert "Probe results" in page.text
    assert not page.charts


@pytest.mark.slow
def test_a_measurement_is_drawn_where_it_varies(read):
    def measured(n):
        return [measurement(4), measurement(n - 2, "slack", "us"), measurement(100 * (n - 1), "stalls")]

    records = [case({"n": n}, time=None, measurements=measured(n)) for n in (1, 2, 3)]
    page = Page(render_html(read(run(), *records)))
    assert list(page.charts) == ["Measurement slack against n", "Measurement stalls against n"]
    slack, stalls = page.charts.values()
    assert {"slack (us, simulated)", "-1"} <= set(slack)
    assert {"0", "200"} <= set(stalls)


def test_without_matplotlib_it_names_the_extra(read, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(NotReady, match=r"ttprobe\[html\]"):
        render_html(read(run(), case()))
