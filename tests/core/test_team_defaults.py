import pytest

from support.probes import source
from ttprobe import UsageError
from ttprobe._supervisor.options import TeamDefaults


@pytest.fixture
def read(tmp_path, monkeypatch):
    (tmp_path / "below").mkdir()
    (tmp_path / "below/pyproject.toml").write_text("[project]\ndependencies = ['ttprobe']\n")
    monkeypatch.chdir(tmp_path / "below")
    for name in ("DEVICE", "DISPATCH", "TIMEOUT"):
        monkeypatch.delenv(f"TTPROBE_{name}", raising=False)

    def read(table):
        (tmp_path / "pyproject.toml").write_bytes(f"\ufeff[tool.ttprobe]\r\n{table}\r\n".encode())
        return TeamDefaults.read()

    return read


def test_the_nearest_table_counts_and_the_environment_wins(read, monkeypatch):
    table = "device = 'ttsim'\ndispatch = 'ETH'\ntimeout = 9"
    assert read(table) == TeamDefaults("ttsim", "eth", 9)
    monkeypatch.setenv("TTPROBE_TIMEOUT", " 2.5")
    monkeypatch.setenv("TTPROBE_DEVICE", "")
    assert read(table) == TeamDefaults("ttsim", "eth", 2.5)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("devise = 'card'", "no setting 'devise'. Did you mean 'device'"),
        ("dispatch = 'et'", "Did you mean 'eth'"),
        ("timeout = '5 min'", r"pyproject.toml sets the timeout to '5 min'"),
        ("timeout = 0", "above 0"),
        ("timeout = true", "timeout to True"),
        ("device = ['card:0', 'card:1']", "one name in quotes"),
        pytest.param("device = " + "[" * 900 + "]" * 900, "not valid TOML", id="nested"),
        ("device = card", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(read, table, cause):
    with pytest.raises(UsageError, match=cause):
        read(table)


@pytest.mark.parametrize(
    ("header", "encoding", "cause"),
    [
        ("[tool.ttprobe]", "utf-16", "Save it as UTF-8"),
        *(
            (slip, "utf-8", r"Write \[tool.ttprobe")
            for slip in ("[ttprobe]", "[tool.TTProbe]", "[[tool.ttprobe]]")
        ),
    ],
)
def test_a_table_is_never_passed_over_in_silence(read, tmp_path, header, encoding, cause):
    (tmp_path / "pyproject.toml").write_text(f"{header}\ntimeout = 9", encoding)
    with pytest.raises(UsageError, match=cause):
        TeamDefaults.read()


@pytest.mark.slow
def test_a_run_follows_them_unless_it_is_told_otherwise(probe):
    probe.write("pyproject.toml", "[tool.ttprobe]\ndevice = 'host-check'\ndispatch = 'eth'")
    probe.write("a.py", source())
    assert probe("run", "a.py", "n=1").statuses == ["skip"]
    assert probe("run", "a.py", "n=1", "worker").statuses == ["compiled"]
    assert probe("run", "a.py", "n=1", "worker", "--device", "HOST").statuses == ["pass"]
