"""Reads the examples out of the project's Markdown."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

_COMMAND = re.compile(r"^ *(?:\$ |(?:- )?run: )?(?:\w+=\S* )*(?:\S*scripts/)?probe (\w.*|-.*)$", re.MULTILINE)
_VARIABLE = re.compile(r"\$\{\{.*?\}\}|\$\{?\w+\}?")
_SHELL_OPERATOR = re.compile(r"\d?>>?.*|\|\|?|&&?|;")


def page(name):
    return (ROOT / "docs" / name).read_text()


def section(text, heading):
    """From a `## ` heading to the next."""
    return text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def python_files(text):
    """File name -> source, of the Python blocks. Each names its file in a comment on its first line."""
    return dict(named(body) for language, body in FENCE.findall(text) if language == "python")


def named(block):
    comment, _, source = block.partition("\n")
    return comment.removeprefix("# "), source


def block_commands(text):
    """The words after `probe` of each command line in a shell or YAML block. A variable stands for 1."""
    for language, body in FENCE.findall(text):
        if language in ("sh", "bash", "shell", "console", "yaml"):
            yield from map(_words, _COMMAND.findall(body.replace("\\\n", " ")))


def inline_commands(text):
    spans = re.findall(r"`([^`]+)`", FENCE.sub("", text))
    return [_words(found[1]) for span in spans if (found := _COMMAND.match(" ".join(span.split())))]


def _words(line):
    words = shlex.split(_VARIABLE.sub("1", line), comments=True)
    end = next((index for index, word in enumerate(words) if _SHELL_OPERATOR.fullmatch(word)), None)
    return words[:end]
