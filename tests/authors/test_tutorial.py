"""Follows docs/tutorial.md from top to bottom, as a reader would."""

import ast
import shlex

import pytest

from authors.pages import FENCE, named, page

# A script cannot open the simulator itself, so it gets the device of a worker that the page starts anyway.
RUN_SCRIPT_FIRST = """
import runpy, unittest.mock
replaced = [setup_tensors]

@hookimpl
def setup_tensors(device):
    with unittest.mock.patch.multiple(ttnn, open_device=lambda device_id: device, close_device=id):
        runpy.run_path("script.py")
    return replaced[0](device)
"""

READER = "dot_kernels/reader.cpp"
SHOWN = {
    "probe run add.py": ["1 pass", "cycles"],
    "probe show add.py": ["rows", "32, 64"],
    "probe check add.py rows=1024..4096:x2 columns=1280": ["3 compiled"],
    "probe run add.py rows=32,48 --out add.jsonl": ["2 pass, 1 skip", "vs dram", "multiple of 32", "fastest"],
    "probe report add.jsonl --out add.html": ["Wrote add.html"],
    "probe run add.py rows=32 --variants l1 --live": ["l1 begins with tensor(", "largest=", "1 pass"],
    "probe run add.py rows=32 --variants l1 --debug": ["(Pdb) 'L1'", "1 pass"],
    "python sweep.py": ["64 pass {'value': "],
    "probe new dot --kernel": ["dot_kernels/compute.cpp"],
    "probe profile dot.py tiles=8 depth=8": ["The reader limits this", "reader.cpp:19", "6,406"],
    "probe run dot.py tiles=8 depth=8": ["1 pass", "2,954"],
    "probe new team.add --package": ["team.add/ttprobe_team_add/add.py"],
    "python -m pip install -e ./team.add": [],
    "probe list": ["team.add"],
    "pytest team.add": ["1 passed"],
}


def steps():
    """(File name, source) for each Python block, and (None, line) for each command."""
    for language, body in FENCE.findall(page("tutorial.md")):
        if language == "sh":
            yield from [(None, line) for line in body.splitlines()]
        elif language:
            yield named(body) if language == "python" else (READER, body)


def test_every_step_parses_or_has_an_expectation():
    assert [line for file, line in steps() if file is None] == list(SHOWN)
    assert all(ast.parse(source).body for file, source in steps() if file not in (None, READER))


@pytest.mark.device
def test_the_tutorial(probe, python, install):
    probe.environment["TTPROBE_DEVICE"] = "sim:2x2"
    files = {}

    def enter(line):
        program, *words = shlex.split(line)
        if line == "probe run add.py":
            probe.write("add.py", files["add.py"] + RUN_SCRIPT_FIRST)
        if "--debug" in words:
            probe.write("add.py", files["add.py"].replace("    print(", "    breakpoint()\n    print("))
            return probe(*words, input="variant.upper()\ncontinue\n", timeout=600)
        if program == "probe":
            return probe(*words, timeout=600)
        return python(*words) if program == "python" else python("-m", program, *words)

    for file, text in steps():
        if file == READER:
            source = (probe.folder / file).read_text()
            probe.write(file, source[: source.index("    for (")] + text + "}\n")
        elif file:
            files[file] = files.get(file, "") + text
        elif "pip install" in text:  # pip would change the environment that the tests run in
            install(text.split()[-1])
        else:
            for name, source in files.items():
                probe.write(name, source)
            outcome = enter(text)
            shown = f"$ {text}\n{outcome.stderr}{outcome.stdout}"
            assert outcome.code == 0, shown
            assert [phrase for phrase in SHOWN[text] if phrase not in shown] == [], shown
    assert any("right: True" in log.read_text() for log in probe.state.glob("runs/*/ttnn.log"))
