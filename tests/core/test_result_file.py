"""Reading result files, whole or damaged."""

import gzip
import json
import os

import pytest

from ttprobe import Results, UsageError
from ttprobe._contract.statuses import succeeded
from ttprobe._results.reading import ResultFile


def run(run_id="r", **fields):
    return {"type": "run", "format": 1, "run_id": run_id, **fields}


def case(case_id="c", variant="a", variants=("a",), status="pass", run_id="r", **fields):
    own = {"case_id": case_id, "variant": variant, "variants": variants, "status": status, "run_id": run_id}
    return {"type": "case", "probe": "p", "params": {"n": 1}, **own, **fields}


def report(run_id):
    return {"type": "report", "probe": "p", "run_id": run_id}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


WHOLE = lines(
    run(), case("c"), case("d", "a", ["a", "b"]), case("e", "b", ["a", "b"]), case("e", "a", ["a", "b"])
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "r\u00e9sultats 1.jsonl"


@pytest.fixture
def read(path):
    def read(data):
        path.write_bytes(data)
        return Results.read(path)

    return read


def names(results):
    return [record["case_id"] + record["variant"] for record in results.cases]


@pytest.mark.parametrize(
    "data",
    [
        WHOLE,
        b"\xef\xbb\xbf" + WHOLE.replace(b"\n", b"\r\n"),
        WHOLE.replace(b"\n", b"\n\n").rstrip(),
        WHOLE + lines({"type": "later"}),
    ],
    ids=["plain", "BOM and CRLF", "blank lines", "unknown type"],
)
def test_complete_cases_are_read_in_the_order_of_their_variants(read, data):
    results = read(data)
    assert (names(results), results.warnings) == (["ca", "ea", "eb"], [])


def test_a_file_cut_anywhere_gives_what_was_finished(path):
    first_case_ends = len(lines(run(), case("c"))) - 1
    for size in range(len(WHOLE)):
        path.write_bytes(WHOLE[:size])
        expected = ["c", "e"] if size == len(WHOLE) - 1 else ["c"] if size >= first_case_ends else []
        assert list(ResultFile(path, may_be_torn=True).complete) == expected


def test_a_file_torn_twice_in_its_first_record_can_be_resumed(path):
    path.write_bytes(b'{"ty\n{"type": "ru')
    assert ResultFile(path, may_be_torn=True).runs == []


def test_the_last_complete_attempt_wins(read):
    later = lines(run("s"), case(status="fail", run_id="s"), case(variants=["a", "b"], run_id="t"))
    assert [record["status"] for record in read(lines(run(), case()) + later).cases] == ["fail"]


@pytest.mark.parametrize(
    "damaged",
    [
        lines(case("x", variant=["a"])),
        lines(case("x", variant={})),
        lines(case("x", variants=[["a"]])),
        lines(case("x", variants=[{}])),
        lines(case("x", params=None)),
        lines({"type": "sources", "probe": "p", "files": []}),
        b"[1]\n",
        b"\0\0\0\xff\n",
    ],
)
def test_a_damaged_record_costs_its_line(read, damaged):
    results = read(lines(run()) + damaged + lines(case()))
    assert names(results) == ["ca"]
    assert "at line 2" in results.warnings[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no run record"),
        (b"a,b\n1,2\n", "no run record"),
        (WHOLE.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(WHOLE), "compressed"),
        (WHOLE.replace(b"\n", b"\r"), "CR alone"),
        (json.dumps([run(), case()]).encode(), "JSON array"),
        (json.dumps([run(), case()], indent=2).encode(), "JSON array"),
        (json.dumps(run(), indent=2).encode(), "indented JSON"),
        (lines(run(format=2)), "format 2, .* Upgrade"),
        (lines(run(format="1")), 'format as "1", where ttprobe writes a number'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_refused_with_the_cause(read, path, data, cause):
    with pytest.raises(UsageError, match=cause):
        read(data)
    if data:
        with pytest.raises(UsageError, match=cause):
            ResultFile(path, may_be_torn=True)


def test_what_is_not_a_file_is_refused(path):
    with pytest.raises(UsageError, match="No such file"):
        Results.read(path)
    os.mkfifo(path)
    with pytest.raises(UsageError, match="is a pipe"):
        Results.read(path)


def test_joined_shards_keep_a_report_each(read):
    shards = [lines(run(n, shard={"index": int(n), "count": 2, "sweep": "s"}), report(n)) for n in "12"]
    joined = shards[0] + b'{"type": "case", "ru' + shards[1]
    assert [each["run_id"] for each in read(joined).reports] == ["1", "2"]
    assert [each["run_id"] for each in read(joined + lines(run("all"), report("all"))).reports] == ["all"]


@pytest.mark.parametrize(
    ("statuses", "lenient", "strict"),
    [
        ("", False, False),
        ("skip", False, False),
        ("pass xfail compiled", True, True),
        ("pass skip", True, False),
        ("unchecked", True, False),
        *((f"pass {wrong}", False, False) for wrong in ("fail", "xpass", "error", "crash", "hang")),
    ],
)
def test_what_counts_as_success(statuses, lenient, strict):
    assert (succeeded(statuses.split()), succeeded(statuses.split(), strict=True)) == (lenient, strict)
