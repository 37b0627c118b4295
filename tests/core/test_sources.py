"""What a case used is known even if it ends its worker."""

import pytest

from support.probes import source
from ttprobe._results.reading import ResultFile
from ttprobe._system.source_files import SourceFiles, headers_of

CALL = """
    def call():
        if case.n == 1:
            import before_crash
            open("read.cpp").read()
            os._exit(1)
        import hangs
    return call
"""


@pytest.mark.slow
def test_what_only_a_crashed_or_hung_case_used_is_checked_on_resume(probe):
    files = {
        "a.py": source(build_op=CALL),
        "before_crash.py": "",
        "hangs.py": "import signal\nsignal.pause()",
        "read.cpp": '#include "read.h"',
        "read.h": "",
    }
    for name, text in files.items():
        probe.write(name, text)
    words = "a.py", "n=1,2", "--timeout", "1", "--out", "r.jsonl", "--resume"
    assert probe.run(*words).statuses == ["crash", "hang"]
    noted = [name for record in ResultFile(probe.folder / "r.jsonl").sources for name in record["files"]]
    assert sorted(noted) == sorted(files)
    probe.write("hangs.py", "")
    outcome = probe.run(*words)
    assert outcome.code == 2
    assert "hangs.py has changed since" in outcome.stderr


@pytest.mark.parametrize("text", [b'\xef\xbb\xbf#include "a.h"\r\n', b'// \xe9\r # include"a.h"\r'])
def test_an_include_is_found_however_the_kernel_was_saved(tmp_path, text):
    (tmp_path / "k.cpp").write_bytes(text)
    (tmp_path / "a.h").touch()
    assert SourceFiles(tmp_path).new_digests([tmp_path / "k.cpp"]).keys() == {"k.cpp", "a.h"}


def test_headers_are_followed_through_every_include_path(tmp_path):
    files = {
        "one/a.h": '#include <deep/b.h>\n#include "a.h"\n#include <cstdint>',
        "two/deep/b.h": '#include "c.h"\n#include "d.h"\n#include "../deep/b.h"',
        "two/deep/c.h": "",
        "one/d.h": "",
    }
    for name, text in {**files, "two/unused.h": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = headers_of('#include "a.h"', [tmp_path / "one", tmp_path / "two"])
    assert found == {tmp_path / name for name in files}
