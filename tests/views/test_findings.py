"""What instruments found, in each view."""

import csv
import io
from xml.etree import ElementTree

import pytest

from ttprobe.views.table import render_table
from views.samples import HOSTILE, card_case, case, hazard, measurement, run

TEXT_FORMATS = ["table", "markdown", "csv", "junit"]
FORMATS = [*TEXT_FORMATS, pytest.param("html", marks=pytest.mark.slow)]


def squeezed(text):
    return " ".join(text.split())


def csv_rows(probe, *files):
    return list(csv.DictReader(io.StringIO(probe("report", *files, "--format", "csv").stdout)))


@pytest.mark.parametrize("name", FORMATS)
def test_every_view_shows_all_that_was_found(probe, write, name):
    found = case(
        status="fail",
        measurements=[measurement(417, "peak", "KiB")],
        hazards=[hazard(), hazard("early_pop", "popped too soon", "reader.cpp:7")],
        attachments=[{"name": "timeline", "path": "a-attachments/t.json"}],
    )
    output = probe("report", write("out/a.jsonl", run(), found), "--format", name).stdout
    expected = "peak", "KiB", "417", "stray_write", "early_pop: popped too soon", "reader.cpp:7", "timeline"
    assert [text for text in (*expected, "out/a-attachments/t.json") if text not in output] == []


def test_a_measurement_has_a_column_of_its_own_for_each_unit(read):
    def record(n, *measured):
        return case({"n": n}, accuracy=None, metrics={"programs": 9}, measurements=list(measured))

    results = read(
        run(),
        record(1, measurement(4), measurement(7, "cycles"), measurement(2, "l1", "KiB", interval=[1, 3])),
        record(2, measurement(4), measurement(None, "cycles"), measurement(5, "l1", "B")),
    )
    table = squeezed(render_table(results, width=200))
    assert "n status cycles programs (instrument) cycles (instrument) l1 (KiB) l1 (B)" in table
    assert table.endswith("1 pass 3,000 4 7 2 (1..3) 2 pass 3,000 4 no value 5")


def test_a_simulators_time_does_not_pass_for_silicon(probe, write, read):
    measured = [measurement(2, "wait", "us"), measurement(3, "rate", "GB/s"), measurement(4, "l1", "B")]
    table = render_table(read(run(), case(measurements=measured)), width=200)
    assert "wait (us, simulated) rate (GB/s, simulated) l1 (B)" in squeezed(table)
    junit = probe("report", "read.jsonl", "--format", "junit").stdout
    assert "From a simulator, not silicon: wait, rate." in junit
    assert "simul" not in render_table(read(run(), card_case(measurements=measured)))


def test_csv_keeps_precision_units_and_intervals_apart(probe, write):
    first = [
        measurement(1 / 3, "wait", "us", interval=[0.25, 0.5]),
        measurement(4),
        measurement(1, "l1", "B"),
    ]
    second = [measurement(2, "l1", "KiB"), measurement(3, "l1 (B)"), measurement(5, "wait.unit")]
    records = case({"n": 1}, measurements=first, metrics={"programs": 9}), case({"n": 2}, measurements=second)
    one, two = csv_rows(probe, write("a.jsonl", run(), *records))
    assert float(one["measurements.wait"]) == 1 / 3
    parts = [one[f"measurement_{part}.wait"] for part in ("unit", "low", "high", "better")]
    assert parts == ["us", "0.25", "0.5", "lower"]
    assert (one["measurements.programs"], one["metrics.programs"]) == ("4", "9")
    names = "l1 (B) #2", "l1 (KiB)", "l1 (B)"
    assert [[row[f"measurements.{name}"] for name in names] for row in (one, two)] == [
        ["1", "", ""],
        ["", "2", "3"],
    ]


def test_junit_has_properties_and_each_hazard_in_the_failure(probe, write):
    found = case(status="fail", measurements=[measurement(4)], hazards=[hazard(), hazard("other")])
    root = ElementTree.fromstring(probe("report", write("a.jsonl", run(), found), "--format", "junit").stdout)
    assert root.find(".//property[@name='measurements.programs']").get("value") == "4"
    assert "hazard other: wrote past the output [writer.cpp:10]" in root.find(".//failure").text


def test_hazards_are_grouped_and_bounded_and_no_variants_first_is_lost(read):
    many = [hazard(message=f"number {n}") for n in range(100)]
    records = [case({"n": n}, status="fail", hazards=many) for n in range(6)]
    table = render_table(read(run(), *records, case({"n": 9}, status="fail", hazards=[hazard("lone")])))
    assert table.count("hazard (n=0; n=1; n=2; n=3; and 2 more): stray_write") == 99
    assert "hazard (n=9): lone" in table
    assert "Not shown: 1 more hazard." in table


def test_an_attachment_is_found_from_its_own_files_folder(probe, write):
    for name in "ab":
        attached = [{"name": "t", "path": "r-attachments/t"}]
        write(f"{name}/r.jsonl", run(name), case({"n": name}, run_id=name, attachments=attached))
    paths = [row["attachments.t"] for row in csv_rows(probe, "a", "b")]
    assert paths == ["a/r-attachments/t", "b/r-attachments/t"]


@pytest.mark.parametrize("name", FORMATS)
def test_users_text_stays_text(probe, write, name):
    found = case(
        status="fail",
        measurements=[measurement(1, text, text) for text in HOSTILE],
        hazards=[hazard(text, text, text) for text in HOSTILE],
        attachments=[{"name": text, "path": text} for text in HOSTILE],
    )
    output = probe("report", write("a.jsonl", run(), found), "--format", name).stdout
    assert output.replace("\n", "").isprintable()
    assert "x07" in output
    assert ("<script>" in output) == (name in ("table", "csv"))
    assert ',"=' not in output


@pytest.mark.parametrize("name", [*FORMATS, "compare"])
def test_fields_of_any_shape_are_passed_over(probe, write, name):
    keys = "name", "value", "unit", "better", "interval", "kind", "message", "source", "path"
    values = [None, 3, True, "text", [], [[1], None], {"a": {}}, 10**400, float("nan")]
    shapes = [*values, *([dict.fromkeys(keys, value), {"name": "x", "unit": value}] for value in values)]
    fields = "measurements", "measured_by", "hazards", "attachments", "failed_instruments"
    for file, order in ("a.jsonl", shapes), ("b.jsonl", shapes[::-1]):
        records = [case({"n": n}, time=None, **dict.fromkeys(fields, shape)) for n, shape in enumerate(order)]
        write(file, run(**{"with": order[-2]}), *records)
    words = (
        ("compare", "a.jsonl", "b.jsonl") if name == "compare" else ("report", "a.jsonl", "--format", name)
    )
    result = probe(*words)
    assert result.exit_code == 0
    assert "text" in result.stdout
